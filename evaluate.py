"""`python evaluate.py` in a checkout is `ohhell evaluate`."""

import sys

from ohhell_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
