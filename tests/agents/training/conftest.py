import pytest

from ohhell_agents.training import reports


@pytest.fixture(autouse=True)
def short_reports(monkeypatch):
    monkeypatch.setattr(reports, "MATCH_DECISIONS", 1000)
