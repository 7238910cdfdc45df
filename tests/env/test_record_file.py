import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ohhell_env import OhHellError
from ohhell_env.record import MAX_BYTES, Record

GAME = {
    "format": "ohhell-record",
    "version": 1,
    "rules": {"players": 2, "hand_sizes": [1, 2]},
    "dealer": 1,
    "rounds": [
        {
            "hands": [["AS"], ["2C"]],
            "turned": "7H",
            "moves": ["bid 1", "bid 1", "AS", "2C"],
            "scores": [11, 0],
        },
        {
            "hands": [["3D", "10H"], ["KD", "QS"]],
            "turned": "2S",
            "moves": ["bid 2", "bid 1", "KD", "3D", "QS", "10H"],
            "scores": [11, 12],
        },
    ],
}
FUZZ = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "partie é.JSON"

    def load(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return Record.load(path)

    return load


def changed(place, value):
    document = parent = copy.deepcopy(GAME)
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    return document


def places(value, place=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*place, key)
            yield from places(value[key], (*place, key))


def test_a_short_record_written_by_hand_replays(load):
    record = load(GAME)
    assert record.replay().scores == (11, 12)
    assert record.players == ("player_0", "player_1")


def test_records_are_written_with_a_line_for_each_trick(load):
    lines = [line.strip() for line in load(GAME).to_json().splitlines()]
    start = lines.index('"bid 2", "bid 1",')
    assert lines[start + 1 : start + 3] == ['"KD", "3D",', '"QS", "10H"']


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_and_line_ends_make_no_difference(load, encoding):
    record = load(GAME | {"players": ["Zoë", "André"]})
    assert load(record.to_json().replace("\n", "\r\n").encode(encoding)) == record


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("format",), " OhHell Record"),
        (("version",), "1"),
        (("dealer",), 1.0),
        (("seed",), None),
        (("seed",), ""),
        (("rules",), {"Players": "2", "Hand-Sizes": [1.0, "2"]}),
        (("rounds", 1, "hands"), ["3d th", "K♦, Q♠"]),
        (("rounds", 1, "turned"), " 2s "),
        (("rounds", 1, "moves"), [2, "1", "kd", "3♦", "qs", "TH"]),
        (("rounds", 1, "moves"), "Bid 2, bid 1; KD 3D QS 10H"),
        (("rounds", 1, "scores"), ["11", 12.0]),
    ],
)
def test_other_spellings_give_the_same_record(load, place, value):
    assert load(changed(place, value)) == load(GAME)


def test_keys_may_be_in_any_case(load):
    assert load(json.dumps(GAME).upper().encode()) == load(GAME)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("rounds", 1, "moves", 3), "10H", "round 2, move 4: 10H is illegal.*follow diamonds"),
        (("rounds", 1, "moves", 1), "bid 0", "round 2, move 2: .*may not total 2"),
        (("rounds", 0, "moves", 2), "2C", "round 1, move 3: .*do not hold 2C"),
        (("rounds", 1, "moves", 2), "KX", "round 2, move 3: 'KX' is not a card"),
        (("rounds", 1, "moves", 0), True, "round 2, move 1: True is not"),
        (("rounds", 0, "moves"), "1 1 AS", "round 1, move 4: the move is missing"),
        (("rounds", 1, "moves"), "2 1 KD", "round 2, move 4: the move is missing"),
        (("rounds", 0, "moves"), "1 1 AS 2C 2", "round 1, move 5: bid 2 comes after"),
        (("rounds", 0, "moves"), ["AS"] * 1000, "round 1: 'moves' has 1,000 entries"),
        (("rounds", 0, "scores"), [0, 11], r"round 1: the moves give the scores \[11, 0\]"),
        (("rounds", 1, "hands", 0, 0), "KD", "round 2: KD appears 2 times"),
        (("rounds", 1, "hands", 0), ["3D"], "round 2: the hand of seat 0"),
        (("rounds", 1, "turned"), None, "round 2: .*'turned' is needed"),
        (("rounds", 1, "move"), [], "round 2: unknown key 'move' .did you mean 'moves'"),
        (("rounds",), GAME["rounds"] * 2, "4 rounds, but its rules have 2"),
        (("rounds",), [], "at least one round"),
        (("dealer",), 2, "dealer must be from 0 to 1"),
        (("dealer",), None, "'dealer' is missing"),
        (("rules",), "house.toml", "unknown preset"),
        (("format",), "pbn", "not a game record"),
    ],
)
def test_damage_is_refused_with_its_place(load, place, value, message):
    with pytest.raises(OhHellError, match=f"the record .*JSON': .*{message}"):
        load(changed(place, value))


def test_a_newer_version_is_refused_before_its_new_keys_are(load):
    with pytest.raises(OhHellError, match=r"format version 2.*upgrade ohhell"):
        load({"clock": []} | GAME | {"version": 2})


def test_the_limits_hold(load):
    with pytest.raises(OhHellError, match="larger than the limit of 16,000,000 bytes"):
        load(b" " * (MAX_BYTES + 1))
    with pytest.raises(OhHellError, match="deeper than the limit of 16 levels"):
        load(b"[" * 100_000)


def test_a_cut_file_names_the_line(load):
    with pytest.raises(OhHellError, match=r"not valid JSON.* line \d+"):
        load(load(GAME).to_json()[:-40].encode())


def loads_or_is_refused(load, content):
    try:
        record = load(content)
    except OhHellError as error:
        assert "the record" in str(error)
        assert str(error).isprintable()
    else:
        assert load(record.to_json().encode()) == record


WORDS = st.sampled_from(["AS", "3d", "JK", "bid 0", "bid 2", "trump S", "river", "moves", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@FUZZ
@given(place=st.sampled_from([("seed",), ("players",), *places(GAME)]), value=VALUES)
def test_any_value_anywhere_gives_a_record_or_our_error(load, place, value):
    loads_or_is_refused(load, changed(place, value))


@FUZZ
@given(start=st.integers(0, 400), cut=st.integers(0, 8), junk=st.binary(max_size=4))
def test_any_damaged_bytes_give_a_record_or_our_error(load, start, cut, junk):
    data = json.dumps(GAME).encode()
    loads_or_is_refused(load, data[:start] + junk + data[start + cut :])
