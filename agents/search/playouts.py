"""Moved to `hidden/views.py`."""

from ohhell_agents.hidden.views import seed_for

__all__ = ["seed_for"]
