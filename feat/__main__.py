"""`python -m feat` is the `feat` command."""

from feat.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
