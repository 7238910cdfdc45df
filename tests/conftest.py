import os
import signal

import pytest

# The tests run in two processes, which more threads each would only slow down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A job that a shell starts in the background ignores Ctrl-C, and so would the tests' children.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def short_closing_matches(monkeypatch):
    """`ohhell train` ends with two matches, which would take longer than the tests' runs."""
    monkeypatch.setattr("ohhell_agents.cli.train.MATCH_DECISIONS", 1000)
