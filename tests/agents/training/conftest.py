import pytest

from ohhell_agents.training import trainer


@pytest.fixture(autouse=True)
def quick_ending(request, monkeypatch):
    """The picture would take longer than these runs do."""
    if "pictures" not in request.fixturenames:
        monkeypatch.setattr(trainer, "curves_picture", lambda *_: b"")


@pytest.fixture
def pictures():
    """Has runs draw their curves."""
