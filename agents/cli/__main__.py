"""`python -m ohhell_agents.cli` is the `ohhell` command."""

import sys

from ohhell_agents.cli import main

if __name__ == "__main__":
    sys.exit(main())
