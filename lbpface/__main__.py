"""`python -m lbpface`."""

from lbpface.cli.main import main

if __name__ == "__main__":
    main()
