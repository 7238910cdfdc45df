import contextlib
import decimal
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ohhell_env import OhHellError, Record, Rules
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
        ("10 # a bonus\n + bid", 13),
        ("# ours\r\n10 # a bonus (Zoë's)\r + bid # and the bid", 13),
        ("64**(1/3)//1", 4),
        ("1000^(1/3) * bid", 30),
        ("(bid^3)^(1/3) == bid", 1),
        ("(1/27)^(1/3) * 3", 1),
        ("8^(-2/3) * 4", 1),
        ("3^0.5 * 3^0.5 // 1", 3),
        ("(tricks^0.5)^2", 5),
        ("8^0.5 == 2 * 2^0.5", 1),
        ("18^0.5 // 2^0.5 + 18^0.5 % 2^0.5", 3),
        ("1 if 2^0.5 * 8^0.5 - 4 else 2", 2),
        ("(1000 * tricks^0.5 + 0.5) // 1", 2236),
        ("-100 * abs(min(-2^0.5, -1.4, 0)) // 1", -142),
        ("max(2^0.5, 3^(1/3))^3", 3),
        ("(2^0.5)^(2^0.5) * 100 // 1", 163),
        ("100 * (1 - 0.5^150.5) // 1", 99),
        ("(10^20 - 1)^0.5 // 1 % 10", 9),
        ("0.99999999999999999999 // 1", 0),
        ("1e-400 > 0", 1),
        ("1_0.5e1", 105),
        ("(2^200 * 2^200 + 1) % 2", 1),
        ("-7 // 2 + -7 % 2 + 7.5 % -2 * 2", -4),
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
        ("9^9^9^9", "bid 0, 1 tricks.*too large"),
        ("(1/3)**3999999", "too large"),
        ("100^3", "1000000, which is not within ±10,000"),
        ("(-1)^0.5", "root of a negative number"),
        ("0^-0.5", "divides by zero"),
        ("2^0.5", "a root, which is not a whole number"),
        ("(10^60 - 1)^0.5 // 1 % 10", "too large to be worked out exactly"),
        ("1e999", "not within"),
        ("1e999999999", "limit of 3,000 digits"),
        ("0 * (" + "+".join(f"1/(off+{n})^40" for n in range(10, 29)) + ")", "3,000 digits"),
        ("(off + 2)" + "^(.9" * 40 + ")" * 40 + "//1", "3,000 digits"),
        ("min(bid)", "two or more"),
        ("abs(bid, 1)", "abs takes one number"),
        ("bid²2", "cannot be read"),
        ("# 10 + bid", "cannot be read"),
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


def test_the_callers_decimal_settings_change_nothing():
    with decimal.localcontext(prec=2, traps=[decimal.Inexact]):
        assert missing("1000 * 7^0.5 // 1").points(0, 1, 1) == 2645


PIECES = [
    *"0129.+-*/%^(),<e#\n\0",
    "bid",
    "off",
    "**",
    "==",
    "max",
    "abs",
    " if ",
    " else ",
    "not ",
]


@pytest.mark.filterwarnings("ignore:invalid decimal literal")
@seeded(300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_a_formula_or_our_error(formula):
    with contextlib.suppress(OhHellError):
        assert type(missing(formula, hand_sizes=[2]).points(0, 2, 2)) is int


@pytest.mark.parametrize(("formula", "then"), [("10 # a bonus\n + bid", 10), ("64**(1/3)//1", 3)])
def test_a_record_keeps_the_scores_that_an_earlier_release_gave_it(tmp_path, formula, then):
    path = tmp_path / "game.json"

    def load(score):
        rules = {"players": 2, "hand_sizes": [2], "scoring": {"made": formula, "missed": 0}}
        moves = "bid 2, bid 1, AS 2S KS 3S"
        played = {"hands": ["AS KS", "2S 3S"], "turned": "4S", "moves": moves, "scores": [score, 0]}
        header = {"format": "ohhell-record", "version": 1, "dealer": 1}
        path.write_text(json.dumps(header | {"rules": rules, "rounds": [played]}))
        return Record.load(path)

    load(then).save(path)
    assert Record.load(path).replay().scores == (then, 0)
    assert load({10: 12, 3: 4}[then]).rules.scoring.made == formula
    with pytest.raises(OhHellError, match=r"give the scores .(12|4), 0"):
        load(99)
