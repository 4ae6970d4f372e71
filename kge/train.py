"""`python -m kge.train` is `kge train`."""

import sys

from kge.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
