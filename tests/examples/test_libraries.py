"""Each example trains briefly, and what its library stored is checked against the games."""

import importlib
import re

import numpy as np
import pytest

from ohhell_agents import play_match
from ohhell_agents.learner import LearnerVectorEnv
from ohhell_env import Rules

TABLES, STEPS, UPDATES = 8, 256, 2


def spy(monkeypatch, owner, method, note):
    """Calls `note(result, *arguments)` after each call of a method."""
    original = getattr(owner, method)

    def watched(*arguments, **keywords):
        result = original(*arguments, **keywords)
        note(result, *arguments)
        return result

    monkeypatch.setattr(owner, method, watched)


def sb3_ppo(monkeypatch, stored):
    buffers = pytest.importorskip("sb3_contrib.common.maskable.buffers")

    def note(_, buffer, observation, actions, rewards, *rest):
        stored.append((observation["action_mask"].copy(), actions.ravel(), rewards.copy()))

    spy(monkeypatch, buffers.MaskableDictRolloutBuffer, "add", note)


def tianshou_ppo(monkeypatch, stored):
    data = pytest.importorskip("tianshou.data")

    def note(_, buffer, batch):
        stored.append((batch.obs.action_mask.copy(), batch.act.copy(), batch.rew.copy()))

    spy(monkeypatch, data.VectorReplayBuffer, "add", note)


def torchrl_ppo(monkeypatch, stored):
    value = pytest.importorskip("torchrl.objectives.value")

    def note(_, estimator, rollout):
        for step in rollout.clone().unbind(1):
            tensors = (step["action_mask"], step["action"], step["next", "reward"].ravel())
            stored.append(tuple(tensor.numpy() for tensor in tensors))

    spy(monkeypatch, value.GAE, "forward", note)


@pytest.fixture
def played(monkeypatch):
    """For each step of the tables: the masks before it, the gains in score, and which ended."""
    steps, last = [], {"score": np.zeros(TABLES)}

    def note_reset(result, *_):
        seen, info = result
        last["score"] = np.where(info["_score"], info["score"], last["score"])
        last["mask"] = seen["action_mask"].copy()

    def note_step(result, *_):
        seen, _, over, _, info = result
        score = np.where(over, info.get("final_info", info)["score"], info["score"])
        steps.append((last["mask"], score - last["score"], over.copy()))
        note_reset((seen, info))

    spy(monkeypatch, LearnerVectorEnv, "reset", note_reset)
    spy(monkeypatch, LearnerVectorEnv, "step", note_step)
    # Plain points, so that they can be compared with the score.
    start = LearnerVectorEnv.__init__
    monkeypatch.setattr(LearnerVectorEnv, "__init__", lambda *a, reward, **k: start(*a, **k))
    return steps


@pytest.mark.slow
# TorchRL gives this warning about its own classes as it is imported.
@pytest.mark.filterwarnings("ignore:.*inherits from WeightUpdaterBase:DeprecationWarning")
@pytest.mark.parametrize("library", [sb3_ppo, tianshou_ppo, torchrl_ppo])
def test_masks_are_obeyed_and_every_reward_arrives(library, played, monkeypatch, capsys, tmp_path):
    stored = []
    library(monkeypatch, stored)
    example = importlib.import_module(f"examples.{library.__name__}")
    # Under `penalty` every round pays something, so no lost reward can pass as a zero.
    monkeypatch.setattr(example, "RULES", Rules(hand_sizes=(3, 1, 2), scoring="penalty"))
    monkeypatch.setattr(example, "TABLES", TABLES)
    monkeypatch.setattr(example, "STEPS_AN_UPDATE", STEPS)
    monkeypatch.setattr(example, "WEIGHTS", tmp_path / "weights.safetensors")
    example.main(steps=UPDATES * STEPS, games=8)

    masks, actions, rewards = map(np.array, zip(*stored, strict=True))
    assert actions.shape == (UPDATES * STEPS // TABLES, TABLES)
    assert np.take_along_axis(masks, actions[..., None], axis=2).all()
    assert not masks.all()

    true_masks, gains, over = map(np.array, zip(*played, strict=True))
    assert np.array_equal(masks, true_masks)
    assert np.array_equal(rewards, gains)
    assert np.array_equal(rewards != 0, over)  # each episode is one round
    assert over.sum(axis=0).min() >= 15

    printed = capsys.readouterr().out
    assert re.search(r"margin against random: [+-][\d.]+ ± [\d.]+", printed)
    assert library is not sb3_ppo or "ep_rew_mean" in printed
    assert play_match(f"{example.__name__}:agent", "random", example.RULES, games=2).games == 2
