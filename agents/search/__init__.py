"""Search on top of another agent: `champion`, and what such a search gains against anyone."""
