"""Duplicate matches and their statistics."""
