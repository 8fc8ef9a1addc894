"""`python -m streams` is the `driftgraph` command."""

from streams.cli import main

if __name__ == "__main__":
    main()
