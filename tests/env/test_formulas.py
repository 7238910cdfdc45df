import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ohhell_env import OhHellError, Rules
from tests.env.playing import seeded


def missing(formula, **fields):
    return Rules(scoring={"made": 1, "missed": formula}, **fields)


@pytest.mark.parametrize(
    ("formula", "points"),
    [
        (-3, -3),
        (2.0, 2),
        ("7", 7),
        ("bid + 10 * tricks + 100 * off + 1000 * hand_size - players", 7249),
        ("10 + bid^2", 19),
        ("-2^2 + 2**3", 4),
        ("10 + Bid² − 5 × off", 9),
        ("off / 3 * 3", 2),
        ("0.1 * 30 * bid", 9),
        ("hand_size // 2 + hand_size % 2", 4),
        ("(bid^2)^0.5", 3),
        ("(-1)^(1000 * off)", 1),
        ("1 if bid < tricks <= hand_size and not bid == 0 else 2", 1),
        ("10 * (tricks > bid)", 10),
        ("max(abs(bid - tricks), min(1, bid, 9))", 2),
        ("  bid\n + 1", 4),
    ],
)
def test_what_a_formula_pays_for_five_tricks_on_a_bid_of_three(formula, points):
    rules = missing(formula, players=4, hand_sizes=[7])
    paid = rules.points(bid=3, tricks=5, hand_size=7)
    assert (paid, type(paid)) == (points, int)
    assert rules.to_dict()["scoring"] == {"made": 1, "missed": formula}


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("-of", "'-of': unknown name 'of' .did you mean 'off'"),
        ("0 if players < 9 else trick", "unknown name 'trick'"),
        ("round(off)", "unknown name 'round'; choose from abs, min, max"),
        ("-5(off + 1)", r"write \* to multiply"),
        ("off (off + 1)", r"write \* to multiply"),
        ("max", "unknown name 'max'"),
        ("off / 2", "'off / 2' fails for bid 0, 1 tricks and hand size 1: it gives 1/2"),
        (0.5, "0.5 fails for bid 0.*not a whole number"),
        ("1 // tricks", "bid 1, 0 tricks and hand size 1: it divides by zero"),
        ("0^-1", "divides by zero"),
        ("9^9^9^9", "bid 0, 1 tricks.*power in it is too large"),
        ("(1/3)**3999999", "too large"),
        ("100^3", "1000000, which is not within ±10,000"),
        ("(-1)^0.5", "cannot be worked out"),
        ("1e999", "cannot be worked out"),
        ("min(bid)", "cannot be worked out"),
        ("5 if bid = 0 else 1", "cannot be read.*=="),
        ("", "cannot be read"),
        ("1; 2", "cannot be read"),
        ("1" + "+1" * 150, "limit of 300 characters"),
        ("'a' * 9", "not plain arithmetic"),
        ("bid.real", "not plain arithmetic"),
        ("1 << 99", "not plain arithmetic"),
        (True, "text or a number"),
        (["bid"], "text or a number"),
    ],
)
def test_a_faulty_formula_is_named_with_its_outcome(formula, message):
    with pytest.raises(OhHellError, match=f"formula missed = .*{message}"):
        missing(formula)


@pytest.mark.parametrize(
    ("scoring", "message"),
    [({"made": 1}, "needs two formulas"), ({"made": 1, "mised": 0}, "did you mean 'missed'")],
)
def test_both_formulas_are_needed(scoring, message):
    with pytest.raises(OhHellError, match=message):
        Rules(scoring=scoring)


def test_formulas_follow_the_table_and_are_checked_on_its_hand_sizes():
    rules = missing("players * 6 / hand_size", hand_sizes=[2, 3])
    assert rules.replace(players=5).points(0, 1, 3) == 10
    with pytest.raises(OhHellError, match="hand size 5"):
        rules.replace(hand_sizes=[5])


PIECES = [*"0129.+-*/%^(),<e\0", "bid", "off", "**", "==", "max", "abs", " if ", " else ", "not "]


@pytest.mark.filterwarnings("ignore:invalid decimal literal")
@seeded(300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_a_formula_or_our_error(formula):
    with contextlib.suppress(OhHellError):
        assert type(missing(formula, hand_sizes=[2]).points(0, 2, 2)) is int
