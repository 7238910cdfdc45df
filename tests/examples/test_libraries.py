"""Each example trains briefly, and what its library stored is checked against the games."""

import importlib
import re

import numpy as np
import pytest

from ohhell_agents import play_match
from ohhell_agents.learner import LearnerEnv, LearnerVectorEnv
from ohhell_env import Rules

TABLES, STEPS = 8, 256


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

    from ohhell_agents.learner import for_sb3

    def note(_, buffer, observation, actions, rewards, *rest):
        stored.append((observation["action_mask"].copy(), actions.ravel(), rewards.copy()))

    spy(monkeypatch, buffers.MaskableDictRolloutBuffer, "add", note)
    # Unscaled points, so that they can be added up.
    example = importlib.import_module("examples.sb3_ppo")
    monkeypatch.setattr(example, "POINTS_A_BID", 1)
    monkeypatch.setattr(example, "for_sb3", lambda *a, reward, **k: for_sb3(*a, **k))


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
def scores(monkeypatch):
    """After each step of any environment: the learner's score, and whether it starts again at 0."""
    steps = []

    def note(result, *_):
        *_, over, _, info = result
        score = np.where(over, info.get("final_info", info)["score"], info["score"])
        if "final_info" in info:  # SB3's episodes are rounds, after which a game may go on
            over = over & (info["score"] == 0)
        steps.append((score, over))

    for env in (LearnerEnv, LearnerVectorEnv):
        spy(monkeypatch, env, "step", note)
    return steps


@pytest.mark.slow
@pytest.mark.parametrize("library", [sb3_ppo, tianshou_ppo, torchrl_ppo])
def test_masks_are_obeyed_and_every_reward_arrives(library, scores, monkeypatch, capsys, tmp_path):
    stored = []
    library(monkeypatch, stored)
    example = importlib.import_module(f"examples.{library.__name__}")
    # Under `penalty` every round pays something, so no lost reward can pass as a zero.
    monkeypatch.setattr(example, "RULES", Rules(hand_sizes=(3, 1, 2), scoring="penalty"))
    monkeypatch.setattr(example, "TABLES", TABLES)
    monkeypatch.setattr(example, "STEPS_AN_UPDATE", STEPS)
    monkeypatch.setattr(example, "WEIGHTS", tmp_path / "weights.safetensors")
    example.main(steps=2 * STEPS, games=8)

    masks, actions, rewards = map(np.array, zip(*stored, strict=True))
    assert actions.shape == (2 * STEPS // TABLES, TABLES)
    assert np.take_along_axis(masks, actions[..., None], axis=2).all()
    assert not masks.all()

    score, over = (np.reshape(column, actions.shape) for column in zip(*scores, strict=True))
    assert over.sum(axis=0).min() >= 5
    returns = np.zeros(TABLES)
    for step in range(len(rewards)):
        returns += rewards[step]
        assert np.array_equal(returns, score[step])
        returns[over[step]] = 0
    assert re.search(r"margin against random: [+-][\d.]+ ± [\d.]+", capsys.readouterr().out)

    assert play_match(f"{example.__name__}:agent", "random", example.RULES, games=2).games == 2
