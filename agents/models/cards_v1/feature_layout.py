"""Moved to `cards/features.py`."""

from ohhell_agents.models.cards.features import CARD_WIDTH, MOVE, TABLE

__all__ = ["CARD_WIDTH", "MOVE", "TABLE"]
