"""`python train.py` in a checkout is `ohhell train`."""

import sys

from ohhell_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
