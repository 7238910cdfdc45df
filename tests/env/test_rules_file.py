import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ohhell_env import OhHellError, Rules, load_rules
from ohhell_env.rules import FIELDS
from ohhell_env.rules_file import MAX_BYTES, rules_from_fields
from tests.env.playing import any_rules, house_scoring, seeded

HOUSE = Rules.preset("five-hundred", players=5, hand_sizes=[3, 2], hook=False, full_deal="none")
TOML = """\
# Zoë's rules
preset = "five-hundred"
players = 5
hand_sizes = [3, 2]
hook = false
full_deal = "none"
deck = "500"
"""
JSON = json.dumps(HOUSE.to_dict(), indent=2)


def load(folder, text, name="house.toml", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return load_rules(str(folder / name))


@pytest.mark.parametrize("text", [TOML, JSON], ids=["toml", "json"])
@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        str.title,
        lambda text: text.replace("\n", "  \r\n\t"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("_", "-"),
        lambda text: text.replace("_", " "),
        lambda text: text.replace('"none"', '" none "').replace("five-", "five_"),
        lambda text: text.replace(" 5", ' "5"').replace("3,", '"3",'),
        lambda text: text.replace(" 5", " 5.0").replace("3,", "3.0,"),
        lambda text: text.replace('"500"', "500"),
        lambda text: text.replace("false", '"No"'),
        lambda text: text.replace("false", "0"),
    ],
)
def test_files_as_people_write_them(tmp_path, text, change):
    name = "house.toml" if text == TOML else "house.json"
    assert load(tmp_path, change(text), name) == HOUSE


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert load(tmp_path, TOML, encoding=encoding) == HOUSE


@pytest.mark.parametrize("name", ["règles à Zoë.TOML", "house.Json", "house.json.txt", "house"])
@pytest.mark.parametrize("text", [TOML, JSON], ids=["toml", "json"])
def test_the_content_decides_the_format(tmp_path, name, text):
    assert load(tmp_path, text, name) == HOUSE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("playres = 5", "unknown key 'playres' .did you mean 'players'"),
        ("players = 5\nPlayers = 6", "'players' appears twice"),
        ("players = 5\nplayers = 6", "line 2"),
        ("players = 5\nscoring = basic\nhook = true", "not valid TOML.*line 2"),
        ("players = 5\nhand_sizes = [1, 2\n", "not valid TOML.*line 2"),
        ('{\n"players": 5,\n}', "not valid JSON.*line [23]"),
        ("players = 5.5", "players must be an integer, not 5.5"),
        ("players = 20", "players must be from 2 to 12"),
        ("players = nan", "players must be an integer"),
        ("hook = 2", "hook must be true or false"),
        ('preset = "clasic"', "did you mean 'classic'"),
        ("# nothing yet", "is empty"),
        ("hand_sizes = " + "[" * 100_000, "limit of 16 levels"),
        ("a." * 100_000 + "b = 1", "limit of 16 levels"),
        ('{"a":' * 100_000, "limit of 16 levels"),
        ("#" * (MAX_BYTES + 1), "limit of 1,000,000 bytes"),
        ("players = " + "9" * 10_000, "not valid TOML"),
        ("deck = 0x" + "f" * 10_000, "unknown deck"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(OhHellError, match=f"house.toml.*{message}"):
        load(tmp_path, text)


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name in ("house.toml", "~house.toml"):
        (tmp_path / name).write_text(TOML, "utf-8")
    assert load_rules("~/house.toml") == load_rules(Path("~/house.toml")) == HOUSE
    assert load_rules("~house.toml") == HOUSE


def test_a_presets_name_wins_over_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("river", "house"):
        (tmp_path / name).write_text(TOML, "utf-8")
    assert load_rules("river") == load_rules(" River ") == Rules()
    assert load_rules("./river") == load_rules(tmp_path / "river") == load_rules("house") == HOUSE


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("rivr", "unknown preset 'rivr' .did you mean 'river'"),
        ("", "unknown preset"),
        ("missing.toml", "cannot read the rules file 'missing.toml': No such file"),
        ("nul\0.toml", "cannot read the rules file"),
        (".", "it is a folder"),
        (None, "rules must be a Rules, a preset's name or the path of a file"),
        ({"players": 5}, "rules must be a Rules"),
    ],
)
def test_what_is_not_rules(rules, message):
    with pytest.raises(OhHellError, match=message):
        load_rules(rules)


def test_changes_apply_on_top_of_a_file(tmp_path):
    (tmp_path / "a.toml").write_text('preset = "classic"\nhook = false')
    expected = Rules.preset("classic", players=5, hook=False)
    assert load_rules(tmp_path / "a.toml", players=5) == expected


def test_the_largest_rules_fit_well_within_the_limits(tmp_path):
    rules = Rules(2, [26] * 200, scoring=house_scoring)
    text = json.dumps(rules.to_dict(), indent=2)
    assert len(text) * 5 < MAX_BYTES
    assert load(tmp_path, text, "largest.json") == rules


@seeded(30)
@given(any_rules)
def test_any_rules_come_back_from_their_fields(rules):
    assert rules_from_fields(json.loads(json.dumps(rules.to_dict()))) == rules


WORDS = st.sampled_from(["classic", "500", "5", "none", "auction", "basic", "true"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS
VALUES = SCALARS | st.lists(SCALARS | st.lists(SCALARS, max_size=2), max_size=3)
SYNTAX = st.sampled_from([*(bytes([byte]) for byte in b"[]{}\"'\\=,.#:\n\0\xff -e0"), b"", b'"""'])


@seeded(200)
@given(st.dictionaries(st.sampled_from(["preset", "other", *FIELDS]), VALUES, max_size=2) | VALUES)
def test_any_fields_are_rules_or_our_error(fields):
    with contextlib.suppress(OhHellError):
        assert isinstance(rules_from_fields(fields), Rules)


@seeded(300)
@given(
    text=st.sampled_from([TOML, JSON]),
    edits=st.lists(st.tuples(st.integers(0, 300), st.integers(0, 9), SYNTAX), max_size=3),
)
def test_any_damaged_file_is_rules_or_our_error(tmp_path, text, edits):
    data = bytearray(text.encode())
    for place, length, replacement in edits:
        data[place % len(text) : place % len(text) + length] = replacement
    (tmp_path / "damaged").write_bytes(data)
    with contextlib.suppress(OhHellError):
        assert isinstance(load_rules(tmp_path / "damaged"), Rules)


def test_broken_json_is_not_mistaken_for_toml(tmp_path):
    with pytest.raises(OhHellError, match=r"not valid JSON.*line 1"):
        load(tmp_path, "// ours\n" + JSON, "house.json")


def test_a_schedule_that_is_written_out_is_kept_at_another_table(tmp_path):
    sizes = [*range(1, 10), *range(10, 0, -1)]
    (tmp_path / "ours.toml").write_text(f"players = 5\nhand_sizes = {sizes}")
    assert list(load_rules(tmp_path / "ours.toml", players=4).hand_sizes) == sizes
    with pytest.raises(OhHellError, match="up to 8 with 6 players"):
        load_rules(tmp_path / "ours.toml", players=6)
    (tmp_path / "ours.toml").write_text('players = 5\npreset = "classic"')
    assert len(load_rules(tmp_path / "ours.toml", players=4).hand_sizes) == 25
