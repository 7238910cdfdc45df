"""Moved to `montecarlo.py`."""

from ohhell_agents.search.montecarlo import ODDS_DEALS as DEALS
from ohhell_agents.search.montecarlo import chances_of_making

__all__ = ["DEALS", "chances_of_making"]
