"""Stored games must replay for ever: the same deals, actions, observations, masks and scores.

If this fails, old records and policies have broken. Never rewrite a stored game to make it pass.
"""

import hashlib
import json
from pathlib import Path

import pytest

from ohhell_env import PRESETS, Game, Rules, layout_of
from ohhell_env.observation import OBSERVATION_VERSION
from tests.env.playing import sights

STORED = Path(__file__).parents[1] / "stored"

pytestmark = pytest.mark.stored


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


def golden(preset):
    return json.loads((STORED / f"golden-{preset}.json").read_text())


def replay(preset, stored):
    """The whole file, made again from its seed and moves."""
    game = Game(preset, stored["seed"])
    rounds, seen = zip(*(replay_round(game, r["moves"]) for r in stored["rounds"]), strict=True)
    assert game.over
    return stored | {
        "observation_version": OBSERVATION_VERSION,
        "rounds": list(rounds),
        "sample_observation": readable(game, seen[stored["sample_round"]]),
    }


@pytest.mark.parametrize("preset", PRESETS)
def test_a_golden_game_replays(preset):
    stored = golden(preset)
    assert replay(preset, stored) == stored


@pytest.mark.parametrize("part", layout_of(Rules()).parts)
def test_a_change_to_any_part_of_a_waiting_seats_observation_is_noticed(part, monkeypatch):
    stored, observe, layout = golden("river"), Game.observe, layout_of(Rules())

    def changed(game, seat=None):
        seen = observe(game, seat)
        if seat not in (None, game.turn) and game.legal_actions()[0] < 52:
            seen["observation"][layout.slices[part]] += 1e-3
        return seen

    monkeypatch.setattr(Game, "observe", changed)
    first = stored["rounds"][0]
    summary, _ = replay_round(Game("river", stored["seed"]), first["moves"])
    assert (summary == first) == (0 in layout.parts[part].shape)
