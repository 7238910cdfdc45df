"""Moved to `raw.py`."""

from ohhell_agents.models.raw import drawing_from

__all__ = ["drawing_from"]
