"""Moved to `cards`."""
