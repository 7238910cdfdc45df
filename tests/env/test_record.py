import dataclasses
import json
import random
from pathlib import Path

import numpy as np
import pytest

import ohhell_env
from ohhell_env import PRESETS, Game, OhHellError, Rules
from ohhell_env.record import Record

STORED = Path(__file__).parents[1] / "stored" / "record-v1.json"
AUCTION = Rules.preset("auction", players=3, hand_sizes=(2, 1, 3))


def play(game, moves=10**6):
    chooser, made = random.Random(0), []
    while not game.over and len(made) < moves:
        made.append(chooser.choice(game.legal_actions()))
        game.step(made[-1])
    return made


def reloaded(record, folder):
    record.save(folder / "game.json")
    return Record.load(folder / "game.json")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_saved_game_replays_move_for_move(preset, tmp_path):
    game = Game(preset, seed=1)
    made = play(game)
    record = reloaded(Record.of(game), tmp_path)
    assert record == Record.of(game)
    assert [action for _, action in record.positions()] == made
    assert record.replay().over
    assert record.replay().finished_rounds == game.finished_rounds


def test_a_game_can_be_recorded_at_every_moment_of_an_auction():
    game, made = Game(AUCTION, seed=2), []
    while not game.over:
        record = Record.of(game)
        assert [action for _, action in record.positions()] == made
        assert record.replay().round == game.round
        made.append(random.Random(len(made)).choice(game.legal_actions()))
        game.step(made[-1])


@pytest.mark.parametrize("seed", [3, 2**64 - 1])
def test_an_unfinished_game_carries_on_with_the_same_deals(seed, tmp_path):
    game = Game("river", seed)
    play(game, moves=40)
    twin = reloaded(Record.of(game), tmp_path).replay()
    assert play(twin) == play(game)
    assert twin.finished_rounds == game.finished_rounds


def test_a_large_seed_is_written_as_text_so_that_no_tool_rounds_it():
    assert json.loads(Record.of(Game(seed=2**60 + 1)).to_json())["seed"] == str(2**60 + 1)


def test_forced_moves_that_the_environment_skipped_are_recorded():
    env = ohhell_env.env(hand_sizes=(3, 1), skip_forced=True)
    env.reset(seed=0)
    game = env.unwrapped.game
    steps = len(play(game))
    record = Record.of(game)
    assert [len(entry.moves) for entry in record.rounds] == [4 + 12, 4 + 4]
    assert steps < 24
    assert record.replay().finished_rounds == game.finished_rounds


def test_house_scoring_given_deals_and_odd_names_survive(tmp_path):
    rules = Rules(2, (1, 2), scoring=lambda bid, tricks, size: 7 * tricks - bid)
    game = Game(rules, 0, dealer=1, deals=[{"hands": [["AS"], ["2C"]], "turned": "7H"}])
    play(game)
    record = reloaded(Record.of(game, ['Zoë "\n', "caf\udce9"]), tmp_path)
    assert record.players == ('Zoë "\n', "caf\udce9")
    assert record.rounds[0].hands == (("AS",), ("2C",))
    assert (record.rules, record.replay().scores) == (rules, game.scores)


def test_positions_are_the_games_that_the_moves_were_made_in():
    game = Game(AUCTION, seed=4)
    play(game)
    twin = Game(AUCTION, seed=4)
    for position, action in list(Record.of(game).positions()):
        assert np.array_equal(position.state(), twin.state())
        twin.step(action)
    assert twin.over


def test_a_game_taken_up_in_a_later_round_is_refused():
    with pytest.raises(OhHellError, match="taken up in round 3"):
        Record.of(Game(first_round=2))


def test_wrong_arguments_are_named(tmp_path):
    with pytest.raises(OhHellError, match=r"env\.unwrapped\.game"):
        Record.of(ohhell_env.env())
    for players in (["a"], "abcd", [1, 2, 3, 4]):
        with pytest.raises(OhHellError, match="list of 4 names"):
            Record.of(Game(), players)
    with pytest.raises(OhHellError, match="cannot write"):
        Record.of(Game()).save(tmp_path / "missing" / "game.json")


def test_a_record_without_a_seed_still_replays_alike_every_time():
    game = Game(AUCTION, seed=5)
    play(game, moves=12)
    record = dataclasses.replace(Record.of(game), seed=None, rounds=Record.of(game).rounds[:1])
    assert record.replay().round.index == 1
    assert record.replay().round == record.replay().round


def test_the_stored_record_still_opens_and_replays():
    record = Record.load(STORED)
    game = record.replay()
    assert record.players == ("North", "East", "Zoë")
    assert game.over
    assert game.scores == (27, 0, 10)
    assert [past.trump for past in game.finished_rounds] == ["none", "inversion", "none"]
