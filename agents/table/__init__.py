"""A person at the table, in the terminal or the browser."""

import importlib.util

from ohhell_env.errors import missing_extra

DEFAULT_PORT = 8642


def require_web() -> None:
    """Call this before importing `server`, `web_play` or `web_replay`."""
    if not all(map(importlib.util.find_spec, ("starlette", "uvicorn"))):
        raise missing_extra("web", "the browser table")
