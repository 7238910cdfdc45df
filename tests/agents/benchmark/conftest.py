import pytest

from tests.agents.benchmark import trainers
from tests.agents.benchmark.helpers import TOY_FILE


@pytest.fixture
def out(tmp_path):
    (tmp_path / "toy.toml").write_text(TOY_FILE)
    trainers.trials.clear()
    return tmp_path / "out"


@pytest.fixture
def pictures():
    """Pictures would take most of these tests' time, so only a test that asks gets them."""


@pytest.fixture(autouse=True)
def no_pictures(request, monkeypatch):
    if "pictures" not in request.fixturenames:
        monkeypatch.setattr("ohhell_agents.runtime.pictures.picture", lambda *_: b"")
