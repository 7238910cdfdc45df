import multiprocessing
import signal
import sys

import psutil
import pytest
import torch

from ohhell_agents import load
from ohhell_agents.training import PPO, Settings, train
from ohhell_agents.training.mailboxes import Mailboxes
from ohhell_agents.training.rollout import LAST
from ohhell_env import OhHellError
from tests.agents.training.runs import SMALL, interrupt, metrics, policy_bytes, tiny

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="actors need Linux")


def test_a_box_gives_back_what_was_last_put_there():
    boxes, grid = Mailboxes(), torch.arange(15.0).view(3, 5)
    sent = [grid[:, :2], torch.tensor([True]), torch.tensor(7), torch.empty(4, 0), grid.double()]
    boxes.put(3, torch.ones(1000))
    boxes.put(3, {"tensors": sent, "text": "ace"})
    boxes.put(4, torch.zeros(1000))
    got = boxes.get(3, torch.device("cpu"))
    boxes.close()
    torch.testing.assert_close(got.pop("tensors"), sent, rtol=0, atol=0)
    assert got == {"text": "ace"}


def test_each_batch_holds_whole_episodes_played_by_the_weights_of_one_update_before(
    tmp_path, monkeypatch
):
    earlier, learn = [], PPO.learn

    def checked(self, rollout):
        earlier.append({name: each.clone() for name, each in self.model.state_dict().items()})
        self.model.load_state_dict(earlier[-2:][0])
        torch.testing.assert_close(self.model(rollout.inputs).values, rollout.extras["values"])
        self.model.load_state_dict(earlier[-1])
        goes_on = rollout.next_steps != LAST
        following = rollout.next_steps[goes_on]
        assert torch.equal(rollout.rewards[following], rollout.rewards[goes_on])
        assert len(following.unique()) == len(following) > 100
        return learn(self, rollout)

    monkeypatch.setattr(PPO, "learn", checked)
    train(tiny(tmp_path, actors=2))
    assert len(earlier) in (6, 7)  # of about 1,024 decisions
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    "changes",
    [
        {"algo": "nfsp", "opponents": ("past",)},
        {"model": "memory", "episode": "game", "opponents": ("heuristic",)},
    ],
    ids=["nfsp", "games"],
)
def test_a_run_with_actors_resumes_exactly_or_without_them(tmp_path, changes):
    whole = train(tiny(tmp_path / "whole", actors=2, **changes))
    for name, counts in (("same", (2, 2)), ("other", (2, 0, 3))):
        for actors in counts[:-1]:
            interrupt(tiny(tmp_path / name, resume=True, actors=actors, **changes))
        train(tiny(tmp_path / name, resume=True, actors=counts[-1], **changes))
    assert policy_bytes(tmp_path / "same") == policy_bytes(whole)
    last = metrics(tmp_path / "other")[-1]
    assert last["steps"] >= 6000
    assert ("margin_against_heuristic-v1" in last) == ("episode" in changes)


def test_a_killed_actor_stops_the_run_and_leaves_it_to_resume(tmp_path):
    def kill(status):
        if status.counts.batches == 2:
            psutil.Process(multiprocessing.active_children()[0].pid).send_signal(signal.SIGKILL)

    with pytest.raises(OhHellError, match=r"killed by signal 9.*is kept"):
        train(tiny(tmp_path, actors=2, steps=20_000), on_status=kill)
    assert not multiprocessing.active_children()
    train(tiny(tmp_path, resume=True, steps=20_000))
    assert metrics(tmp_path)[-1]["steps"] >= 20_000


def test_a_gpu_gets_the_spare_cores_as_actors_unless_they_could_go_wrong(monkeypatch):
    monkeypatch.setattr("ohhell_agents.training.config.worker_count", lambda n, *_: n or 16)

    def actors(**changes):
        return Settings(**{"workers": None, "device": "cuda"} | changes).checked().actor_count()

    class Own(PPO):
        pass

    assert (actors(), actors(actors=3), actors(opponents=("past", "amateur"))) == (15, 3, 15)
    assert actors(device="cpu") == actors(workers=1) == actors(actors=0) == actors(steps=5000) == 0
    for changes in ({"algo": Own}, {"opponents": (load("random", SMALL),)}, {"workers": 2}):
        assert actors(**changes) == 0
        with pytest.raises(OhHellError, match="leave out --actors"):
            actors(actors=2, **changes)
