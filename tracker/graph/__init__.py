"""Node index, CSR snapshots and the memory graph."""
