import json
import re
import shlex

import pytest

from ohhell_agents.table.sitting import Sitting
from ohhell_agents.table.terminal import read_move
from ohhell_agents.table.words import Cost
from ohhell_agents.training import train
from ohhell_env import PRESETS, Game, OhHellError, Rules
from ohhell_env.record import Record
from tests.agents.table.players import (
    BRAGGART,
    LOWEST,
    POLICY,
    REVOKER,
    SEARCHER,
    SHORT,
    STAND_IN,
    play_out,
    program,
)
from tests.agents.training.test_own_code import Awkward, own


def finished(rules=SHORT, opponent=LOWEST):
    sitting = Sitting(rules, [opponent], POLICY, seed=1)
    return sitting, play_out(sitting)


def game_after(moves, **rules):
    hands = [["QS", "10H", "2C"], ["3H", "4H", "5D"]]
    deal = {"hands": hands, "turned": None if rules else "9D"}
    game = Game(Rules(2, (3,), **rules), dealer=0, deals=[deal])
    for move in moves:
        game.step(game.actions.id(move))
    return game


@pytest.mark.parametrize("preset", PRESETS)
def test_a_piped_game_is_played_to_the_end_and_recorded(ohhell, tmp_path, preset):
    rules = Rules() if preset == "river" else Rules.preset(preset, hand_sizes=(1, 6))
    (tmp_path / "rules.json").write_text(json.dumps(rules.to_dict()))
    sitting, moves = finished(rules, "random")
    entries = [move.lower().split()[-1] for move in moves]
    output = ohhell("play --rules rules.json --opponents random --seed 1 --record g.json", entries)
    assert "No:" not in output
    assert "Score sheet" in output
    assert f"with {max(sitting.game.scores)} points" in output
    assert Record.load("g.json") == sitting.record()


@pytest.mark.parametrize("entry", ["10h", "th", "10♥", "♥10", "10 H"])
def test_a_card_is_read_in_any_usual_spelling(entry):
    game = game_after(["bid 1", "bid 1", "3H"])
    assert game.actions.name(read_move(game, entry)) == "10H"


@pytest.mark.parametrize("entry", ["h", "hearts", "♥", "trump hearts"])
def test_a_trump_is_read_in_any_usual_spelling(entry):
    game = game_after(["bid 1", "bid 2"], trump="auction")
    assert game.actions.name(read_move(game, entry)) == "trump H"


@pytest.mark.parametrize(
    ("moves", "entry", "reason"),
    [
        (["bid 1"], "2", "the bids may not total 3"),
        (["bid 1"], "9", "a bid is a number from 0 to 3"),
        (["bid 1"], "-1", "a bid is a number from 0 to 3"),
        (["bid 1"], "qs", "you must bid"),
        (["bid 1", "bid 1", "3H"], "qs", "you must follow hearts"),
        (["bid 1", "bid 1", "3H"], "ah", "you do not hold AH"),
        (["bid 1", "bid 1", "3H"], "1", "you must play a card"),
        (["bid 1", "bid 1", "3H"], "10", "you must play a card"),
        (["bid 1", "bid 1", "3H"], "zz", "'zz' is not a card"),
    ],
)
def test_a_wrong_entry_says_why(moves, entry, reason):
    with pytest.raises(OhHellError, match=reason):
        read_move(game_after(moves), entry)


def test_wrong_entries_are_asked_again_and_never_echoed_raw(ohhell):
    output = ohhell("play --opponents random --seed 1", b"\xff\xfe\n\x1b[2J\n\nhelp\nscore\n0\n")
    assert output.count("No: a bid is a number from 0 to 7.") == 2
    assert "\x1b" not in output
    assert "You bid 0." in output


def test_a_crowded_score_sheet_keeps_each_figure_whole(ohhell):
    finished(Rules(12, (1,)))[0].record().save("g.json")
    sheet = ohhell("replay g.json").split("Score sheet")[1]
    assert len(re.findall(r"\d/\d +\d+", sheet)) == 12


def test_only_the_persons_hand_is_shown(ohhell):
    words = ohhell("play --opponents random --seed 1").split()
    own, *others = Game("river", 1).round.hands
    assert " ".join(own) in " ".join(words)
    assert not {card for hand in others for card in hand} & set(words)


def test_hints_come_from_policies_and_from_other_agents(ohhell):
    command = "play --rules short.json --opponents random --seed 1 --hints"
    with_odds = ohhell(f"{command} {POLICY}", ["hint"])
    assert "would bid 0.\n   5" in with_odds
    without = ohhell(f"{command} heuristic", ["hint"])
    assert "Hint: heuristic would bid" in without
    assert "%" not in without


def test_an_adviser_whose_probabilities_are_wrong_is_named_and_the_game_goes_on(ohhell):
    output = ohhell(f"play --opponents random --seed 1 --hints {BRAGGART}", ["hint", "0"])
    assert re.search("No: agent .*Braggart' .* must add up to 1", output)
    assert "You bid 0." in output


def test_a_hint_does_not_change_the_game():
    sitting = Sitting(SHORT, ["random"], "random", seed=1)
    sitting.hint()
    play_out(sitting)
    assert sitting.record() == finished(opponent="random")[0].record()


def test_the_default_opponents_and_hints_are_the_expert(ohhell):
    output = ohhell("play --seed 1", ["hint", "0", "1"])
    assert all(f"expert {seat} bid" in output for seat in (1, 2, 3))
    assert "Hint: expert would bid" in output
    assert "%  bid" in output
    assert "Note:" not in output


def test_seats_and_hints_are_named_for_who_really_plays(ohhell):
    output = ohhell("play --rules five-hundred --seed 1", ["hint"])
    assert "generalist 9" in output
    assert "Hint: generalist would bid" in output
    assert "expert" not in output


def test_a_warning_from_an_agent_is_shown_once(ohhell):
    output = ohhell(f"play --opponents {STAND_IN} --hints {STAND_IN}", ["hint"])
    assert output.count("Note: another policy stands in") == 1


@pytest.mark.parametrize("ending", [EOFError, KeyboardInterrupt, "quit"])
def test_leaving_early_is_clean_and_keeps_the_record(ohhell, monkeypatch, ending):
    sitting, moves = finished()
    entries = [*moves[:5], ending]

    def typed(prompt):
        if isinstance(entry := entries.pop(0), str):
            return entry
        raise entry

    monkeypatch.setattr("builtins.input", typed)
    output = ohhell(f"play --rules short.json --opponents {LOWEST} --seed 1 --record g.json")
    assert "You left the table in round 2.\nRecorded in g.json" in output
    game = Record.load("g.json").replay()
    assert game.finished_rounds == sitting.game.finished_rounds[:1]
    assert game.round.bids[0] is not None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--opponents random random", "3 other seats"),
        ("--opponents", "3 other seats"),
        ("--opponents heuristik", "did you mean 'heuristic'"),
        ("--opponents random --hints nobody", "unknown agent 'nobody'"),
        ("--opponents random --players 13", "players must be from 2 to 12"),
        ("--opponents random --seed -1", "seed must be at least 0"),
        ("--opponents nobody --record short.json", "exists already"),
        ("--opponents nobody --record ~/short.json", "exists already"),
        ("--opponents nobody --record nowhere/g.json", "cannot write"),
    ],
)
def test_mistakes_are_reported_before_the_game(ohhell, flags, message):
    assert message in ohhell(f"play {flags}", status=2)


def test_an_opponents_illegal_move_names_it_and_leaves_the_game_as_it_was():
    sitting = Sitting(SHORT, [REVOKER], LOWEST, seed=1)
    with pytest.raises(OhHellError, match="Revoker' chose an illegal action"):
        while True:
            before = sitting.record()
            sitting.play(sitting.game.legal_actions()[0])
    assert sitting.record() == before


def test_piped_suits_are_read_as_utf_8_whatever_the_code_page(ohhell):
    _, moves = finished()
    lines = [move.translate(str.maketrans("CDHS", "♣♦♥♠")) for move in moves]
    command = f"play --rules short.json --opponents {LOWEST} --seed 1"
    assert "Game over" in ohhell(command, ["\ufeffhelp", *lines])


@pytest.mark.parametrize(
    ("points", "chance", "words"),
    [
        (7, -0.0004, "loses 7.0 points"),
        (7, -0.012, "loses 7.0 points but gains 1.2% in the chance of winning"),
        (-2, 0.1, "gains 2.0 points but loses 10.0% in the chance of winning"),
        (0.04, 0.012, "loses 1.2% in the chance of winning"),
        (-0.04, 0, "does as well"),
    ],
)
def test_a_cost_is_put_in_words_with_no_sign_and_no_zero(points, chance, words):
    assert str(Cost(points, chance, clear=True)) == words


def test_replay_points_at_the_player_whose_move_is_judged(ohhell):
    finished()[0].record().save("g.json")
    output = ohhell(f"replay g.json --agent {POLICY}", ["d", "q"])
    assert re.findall(r"^> (\w+) +D? +\d", output, re.MULTILINE) == ["You"]
    assert re.search(r"have bid 0. It gives 5\d% to bidding 0, and \d+% to bidding 3.", output)


def test_replay_prints_the_whole_game_with_open_hands(ohhell):
    record = finished()[0].record()
    record.save("g.json")
    output = ohhell("replay g.json")
    assert all(" ".join(hand) in output for entry in record.rounds for hand in entry.hands)
    assert output.count(" played ") == 15
    assert "Game over" in output


def test_replay_steps_as_told(ohhell):
    finished()[0].record().save("g.json")
    output = ohhell("replay g.json", ["", "", "b", "r", "r 1", "r 9", "d", "what", "q"])
    prompts = [line.split("/")[0] for line in output.splitlines() if line.startswith("[")]
    assert prompts == ["[0", "[1", "[2", "[1", "[13", "[0", "[0", "[0", "[0"]
    assert "the round must be from 1 to 2" in output
    assert "that needs --agent" in output


def test_replay_marks_exactly_the_moves_where_the_agent_differs(ohhell):
    record = finished()[0].record()
    record.save("g.json")
    differing = sum(action != game.legal_actions()[0] for game, action in record.positions())
    lines = ohhell(f"replay g.json --agent {POLICY}").splitlines()
    marks = [number for number, line in enumerate(lines) if line.startswith("  * ")]
    assert len(marks) == differing > 0
    assert all(lines[mark - 1].startswith("You ") and "%" in lines[mark] for mark in marks)
    assert f"otherwise in {differing} of" in lines[-1]


def test_a_search_marks_only_the_clearly_worse_moves_with_their_costs(ohhell):
    record = finished()[0].record()
    record.save("g.json")
    costs = [game.legal_actions().index(action) for game, action in record.positions()]
    output = ohhell(f"replay g.json --agent {SEARCHER}")
    marks = [line.split(" instead loses ")[1] for line in output.splitlines() if "  * " in line]
    assert 1 in costs
    assert marks == [
        f"{cost}.0 points and {cost}.0% in the chance of winning." for cost in costs if cost > 1
    ]
    assert f"clearly better move in {len(marks)} of" in output
    steps = ohhell(f"replay g.json --agent {POLICY}", ["d", "d", "p", "p", "q"])
    _, first, second, again, _ = (line for line in steps.splitlines() if line.startswith("["))
    assert first.split()[0] == again.split()[0] != second.split()[0]


def test_the_champion_plays_hints_and_reviews(ohhell):
    command = "play --rules short.json --opponents champion:32 --hints champion:32 --seed 1"
    output = ohhell(f"{command} --record g.json", ["hint", "3"])
    assert re.search(r"bid 3 instead loses \d+\.\d points and .*% in the chance of", output)
    review = ohhell("replay g.json --agent champion")
    assert re.search(r"bid 3.\n  \* champion would have bid \d. Bidding 3 instead loses", review)


def test_a_users_own_network_plays_advises_and_enters_a_tournament(ohhell):
    model = f"{Awkward.__module__}:Awkward"
    train(own("a", model, rules=SHORT, steps=1000))
    assert "--model" in ohhell("play --rules short.json --opponents a", status=2)
    command = f"play --rules short.json --opponents a --hints a --model {model} --record g.json"
    assert "Hint: a would bid" in ohhell(command, ["new", "a", "hint", "0", "1"])
    assert "a would have chosen" in ohhell(f"replay g.json --agent a --model {model}")
    assert "Mixed tables" in ohhell(f"tournament a random --games 2 --model {model}")


def test_a_program_plays_hints_and_reviews_but_no_record_starts_one(ohhell, tmp_path):
    first = shlex.quote(program('position["legal"][0]'))
    command = f"play --rules short.json --opponents {first} random --hints {first} --record g.json"
    assert "would bid 0." in ohhell(f"{command} --seed 1", ["hint", "3"])
    assert "would have bid 0." in ohhell(f"replay g.json --agent {first}")
    Record.of(Game(SHORT, 1), ["run:touch started", "b", "c"]).save("g.json")
    assert "run:touch started" in ohhell("replay g.json")
    assert not (tmp_path / "started").exists()


def test_the_menu_starts_a_new_game_against_a_level(ohhell):
    entries = ["new", "", "new", "nobody", "2", "new", "Casual", "2"]
    output = ohhell("play --opponents random --seed 1 --record g.json", entries)
    listed = re.findall(r"^  (\w+): ", output, re.MULTILINE)[:6]
    assert listed == ["beginner", "casual", "strong", "expert", "champion", "random"]
    assert "expert: our best policy" in output
    assert "No: unknown agent 'nobody'" in output
    first, second = map(Record.load, ("g.json", "g-2.json"))
    assert (first.players[1], second.players[1], second.seed) == ("random 1", "casual 1", 2)


def test_replay_shows_unfinished_games_and_keeps_names_as_text(ohhell):
    game = Game(SHORT, 1)
    while not game.step(game.legal_actions()[0]):
        pass
    Record.of(game, ["[red]a[/x]", "\x1b[2Jb", "c" * 500]).save("g.json")
    output = ohhell("replay g.json")
    assert "[red]a[/x]" in output.split("Score sheet")[1]
    assert "\x1b" not in output
    assert "c" * 30 not in output
    assert output.endswith("The record ends in round 2 of 2: this game is unfinished.\n")


def test_replay_refuses_a_damaged_record(ohhell, tmp_path):
    document = json.loads(finished()[0].record().to_json())
    document["rounds"][1]["moves"][4] = "bid 0"
    (tmp_path / "g.json").write_text(json.dumps(document))
    assert "round 2, move 5" in ohhell("replay g.json", status=2)
    assert "cannot read" in ohhell("replay missing.json", status=2)
