"""Stored games must replay for ever: the same deals, actions, observations, masks and scores.

If this fails, old records and policies have broken. Never rewrite a stored game to make it pass.
"""

import hashlib
import json
from pathlib import Path

import pytest

from ohhell_env import PRESETS, Game
from ohhell_env.observation import OBSERVATION_VERSION
from tests.env.playing import sights

STORED = Path(__file__).parents[1] / "stored"


def replay_round(game, moves):
    """A round as it is stored. Digests cover each seat's observation and mask at every move."""
    digest, start = hashlib.sha256(), game.round
    for move in moves.split(","):
        for observation, mask in sights(game):
            digest.update(observation + mask)
        digest.update(game.state().tobytes())
        last_seen = game.observe()["observation"]
        game.step(game.actions.id(move))
    summary = {
        "dealer": start.dealer,
        "shown": start.shown,
        "moves": moves,
        "scores": list(game.scores),
        "digest": digest.hexdigest()[:16],
    }
    return summary, last_seen


def readable(game, observation):
    """The values that are not zero, by part and place, so that a failure shows what changed."""
    return {
        name: " ".join(f"{place}:{value:.4g}" for place, value in enumerate(part.flat) if value)
        for name, part in game.layout.split(observation).items()
    }


@pytest.mark.parametrize("preset", PRESETS)
def test_a_golden_game_replays(preset):
    stored = json.loads((STORED / f"golden-{preset}.json").read_text())
    game = Game(preset, stored["seed"])
    assert stored["observation_version"] == OBSERVATION_VERSION
    for index, expected in enumerate(stored["rounds"]):
        summary, last_seen = replay_round(game, expected["moves"])
        if index == stored["sample_round"]:
            assert readable(game, last_seen) == stored["sample_observation"]
        assert summary == expected
    assert game.over
