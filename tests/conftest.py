import os

import pytest

# The tests run in two processes, which more threads each would only slow down.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def short_closing_matches(monkeypatch):
    """`ohhell train` ends with two matches, which would take longer than the tests' runs."""
    monkeypatch.setattr("ohhell_agents.cli.train.MATCH_DECISIONS", 1000)
