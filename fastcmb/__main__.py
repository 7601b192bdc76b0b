"""Run the command line with ``python -m fastcmb``."""

from fastcmb.cli.main import main

if __name__ == "__main__":
    main()
