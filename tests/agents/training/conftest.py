import pytest

from ohhell_agents.training import loop


@pytest.fixture(autouse=True)
def quick_ending(request, monkeypatch):
    """The picture and the closing matches would take longer than these runs do."""
    if "pictures" not in request.fixturenames:
        monkeypatch.setattr(loop, "curves_picture", lambda runs: b"")


@pytest.fixture
def pictures():
    """Has runs draw their curves."""
