"""Teaches a policy what lookahead finds."""
