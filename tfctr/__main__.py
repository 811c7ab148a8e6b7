"""`python -m tfctr`."""

import sys

from tfctr import _cli

if __name__ == "__main__":
    sys.exit(_cli.main())
