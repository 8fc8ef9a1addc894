"""Short uses of the MinCutPool layer. Run one with `python -m examples.NAME`."""
