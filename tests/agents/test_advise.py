import json
import shlex

import pytest

from ohhell_agents import load
from ohhell_agents.cli import main
from ohhell_env import Rules, actions_of, layout_of, observation_from


@pytest.fixture
def advise(capsys, tmp_path):
    def advise(line, agent="heuristic", status=0, **rules):
        (tmp_path / "rules.json").write_text(json.dumps(rules))
        flags = ["--rules", str(tmp_path / "rules.json"), *(["--agent", agent] if agent else [])]
        assert main(["advise", *shlex.split(line), *flags]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return advise


def rows(text):
    """Each move's percentages, in the order of the ranking."""
    lines = (line.replace("%", "").split("  ") for line in text.splitlines() if "%" in line)
    return {move: [int(cell) for cell in cells if cell] for move, *cells in lines}


def test_moves_are_ranked_by_the_agents_probabilities(advise):
    text = advise("--hand 'as kh 10d' --turned 2h --bids 1 0", "expert")
    assert "Round 5 or 9 of 13, 3 cards. Trump: hearts. You are bidder 3 of 4." in text
    seen = observation_from("river", 2, 3, 4, ["AS", "KH", "10D"], "2H", ["bid 1", "bid 0"])
    probabilities, actions = load("expert").probabilities(seen), actions_of(Rules())
    ranked = sorted((f"bid {n}" for n in range(4)), key=lambda m: -probabilities[actions.id(m)])
    assert list(rows(text)) == ranked
    for move, (percent, _) in rows(text).items():
        assert percent == round(100 * probabilities[actions.id(move)])


def test_cards_may_be_typed_in_any_usual_way(advise):
    spellings = ["'as kh 10d'", "A♠,K♥,T♦", "AS KH 10D", "'10d, ♠A; kh'"]
    assert len({advise(f"--hand {hand} --turned 2♣ --bids 1,0") for hand in spellings}) == 1


def test_the_chance_of_making_a_bid(advise):
    sure = rows(advise("--hand as --turned 2s"))
    assert sure == {"bid 1": [100, 100], "bid 0": [0, 0]}
    # A led queen of trumps wins unless one of the other three cards is the king or the ace.
    chances = rows(advise("--hand qs --turned 2s"))
    assert chances["bid 1"][1] == pytest.approx(100 * (47 * 46) / (50 * 49), abs=2)


def test_the_dealer_is_not_offered_the_hooked_bid(advise):
    text = advise("--hand as 7h --turned 2c --bids 1 0 0 --round 8 --scores 10 -3 21 11")
    assert "Round 8 of 13" in text and "bidder 4 of 4, the dealer" in text
    assert set(rows(text)) == {"bid 0", "bid 2"}


def test_the_hand_may_be_as_dealt_or_what_is_left(advise):
    rest = "--turned 2c --bids 1 0 1 0 --played 3s 4s as 5s"
    text = advise(f"--hand as 7h 2d {rest}")
    assert advise(f"--hand 7h 2d {rest}") == text
    assert "3 cards" in text and "bidder 3 of 4; you bid 1 and have taken 1" in text
    assert set(rows(text)) == {"7H", "2D"} and "chance" not in text


def test_auctions_and_hidden_bids(advise):
    assert "trump H" in rows(advise("--hand ah kh --bids 0 2 1 0", trump="auction"))
    text = advise("--hand ah kh --bids 0 2 1 0 hearts", trump="auction")
    assert "Trump: hearts. You are bidder 1" in text and rows(text)["bid 2"] == [100, 100]
    text = advise("--hand ah --turned none --bids x ? x", trump="hearts", bidding="simultaneous")
    assert "the dealer" in text and rows(text)["bid 1"] == [100, 100]


class Lowest:
    def __init__(self, rules, seed):
        pass

    def act(self, observation):
        return observation["action_mask"].argmax()

    def act_batch(self, observations, masks):
        return masks.argmax(axis=1)


def test_an_agent_without_probabilities_puts_its_move_first(advise):
    text = advise("--hand as --turned 2s", f"{__name__}:Lowest")
    assert list(rows(text).items()) == [("bid 0", [100, 0]), ("bid 1", [0, 100])]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--hand as zz --turned 2c", "'zz' is not a card"),
        ("--hand as --turned 2c --bids one", "'bid one' is not a bid"),
        ("--hand as", "'turned' is needed"),
        ("--hand as as --turned 2c", "AS appears 2 times"),
        ("--hand 2s 3s 4s 5s 6s 7s 8s 9s --turned 2c", "no round of these rules"),
        ("--hand as --turned 2c --round 1", "round 1 has a hand size of 7, but yours is 1"),
        ("--hand as --turned 2c --bids 1 0 0 0", "move 4 ('bid 0') is impossible"),
        ("--hand as --turned 2c --bids 1 0 --played 3s", "move 3 ('3S') is impossible"),
        ("--hand as --turned 2c --bids 0 0 0 0 --played 2s 3s 4s as", "the round is over"),
        ("--hand as --turned 2c --scores 1 2", "list of 4 totals"),
    ],
)
def test_mistakes_are_named(advise, line, message):
    assert message in advise(line, status=2)


ROTATION = {"trump": ["spades", "hearts", "clubs", "diamonds"]}


def test_it_asks_for_the_round_where_trump_depends_on_it(advise):
    refusal = advise("--hand as 7h", status=2, **ROTATION)
    assert "round 6 or 8" in refusal and "--round" in refusal
    assert "Trump: diamonds" in advise("--hand as 7h --round 8", **ROTATION)
    assert "Round 5 or 9 of 13, 3 cards. Trump: spades" in advise("--hand as 7h 2c", **ROTATION)
    either = {"hand_sizes": [1, 1], "trump": ["hearts", "turn-up"]}
    assert "Round 2 of 2" in advise("--hand as --turned 2c", **either)


def test_it_asks_for_the_round_where_a_copy_leaves_the_hand_size_open(advise):
    line = "--hand as 7h --turned 2c --bids 0 0 0 0 --played as 3s 4s 5s"
    assert "round 5 or 6 or 8 or 9" in advise(line, status=2, decks=2)
    assert "3 cards" in advise(f"{line} --round 5", decks=2)
    assert set(rows(advise(f"{line} --round 6", decks=2))) == {"7H"}


class Late(Lowest):
    def act_batch(self, observations, masks):
        is_late = observations[:, layout_of(Rules()).slices["round"]][:, 0] > 0.5
        return masks.argmax(axis=1) + is_late


def test_it_asks_for_the_round_where_the_advice_depends_on_it(advise):
    line = "--hand as 7h --turned 2c"
    assert "advice differs" in advise(line, f"{__name__}:Late", status=2)
    assert "--round" in advise(f"{line} --scores 0 9 20 4", "champion:2", status=2)


def test_json_is_the_bots_reply(advise):
    reply = json.loads(advise("--hand as --turned 2s --json", "expert"))
    assert reply["move"] == "bid 1" and reply["probabilities"]["bid 1"] > 0.99
    assert reply["chances"] == {"bid 0": 0, "bid 1": 1}


def test_by_default_a_search_says_what_each_move_costs_and_how_sure_it_is(advise):
    line = "--hand qh 2h --turned 2s --bids 0 0 0 0 --played 5h 6h 7h"
    text, reply = advise(line, None), json.loads(advise(f"{line} --json", None))
    assert "The advice is 2H, and every other move is clearly worse." in text
    assert (reply["move"], reply["sure"], list(reply["estimates"])) == ("2H", True, ["2H", "QH"])
    assert "clearly worse {cost:.1f} ± {cost_ci95:.1f}".format(**reply["estimates"]["QH"]) in (
        " ".join(text.split())
    )


def test_it_is_not_sure_between_cards_that_do_equally_well(advise):
    line = "--hand 3h 2h --turned 2s --bids 0 0 0 0 --played 5h 6h 7h"
    assert "may be as good" in advise(line, None)
    assert not json.loads(advise(f"{line} --json", None))["sure"]
