"""Division, beliefs, merges and self-tuning."""
