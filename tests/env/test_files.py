import errno
import os
import sys
from pathlib import Path

import psutil
import pytest

from ohhell_env import OhHellError, load_rules
from ohhell_env.files import parse_json, read_text, whole_number, write_atomically
from ohhell_env.ram import free_ram

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX pipes, links and modes")
TEXT = "# José’s rules\nplayers = 5\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding",
    [
        "utf-8",
        "utf-8-sig",
        "cp1252",
        *(f"utf-{n}{e}" for n in (16, 32) for e in ("", "-le", "-be")),
    ],
)
def test_text_is_read_in_any_usual_encoding(tmp_path, encoding, line_end):
    (tmp_path / "text").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "text", "note", 1000) == TEXT


@pytest.mark.parametrize("text", ["# Иван\nplayers = 5 \n", "players=5#ÉÀÈÇ", "# ★♠♥♦♣ 李雷\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_a_short_file_of_rare_letters_is_not_taken_for_another_encoding(tmp_path, text, encoding):
    (tmp_path / "text").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "text", "note", 1000) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_at_the_end_of_a_long_file(tmp_path, encoding):
    text = "x = 1\n" * 100_000 + "# José\n"
    (tmp_path / "text").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "text", "note", 10**6) == text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file|cannot find"),
        (os.mkdir, "it is a folder"),
        pytest.param(lambda path: os.mkfifo(path), "not a regular file", marks=POSIX),
        (lambda path: path.write_bytes(b"x" * 101), "limit of 100 bytes"),
        (lambda path: path.write_bytes(b"PK\3\4\0\0\x81"), "is not text"),
        (lambda path: path.write_bytes(TEXT.encode("utf-16")[:-1]), "is not text"),
    ],
)
def test_what_is_not_a_text_file_is_refused(tmp_path, make, message):
    make(tmp_path / "odd")
    with pytest.raises(OhHellError, match=f"the note '.*odd'.*{message}"):
        read_text(tmp_path / "odd", "note", 100)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ('{\n"a": 1\n"b": 2}', "line 3"),
        ('{"a": 1, "a": 2}', "'a' appears twice"),
        ("[[[[1]]]]", "limit of 3 levels"),
        ("[" * 100_000, "limit of 3 levels"),
        ('"' + '\\"' * 100_000, "Unterminated string"),
        ("NaN", "not a finite number"),
        ("1e999", "not a finite number"),
        ("9" * 5000, "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_in_json(text, message):
    with pytest.raises(OhHellError, match=message):
        parse_json(text, "note", 3)


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("players = 5\nscoring = “penalty”", 2, "straight double quotes"),
        ('scoring = "penalty”\nhook = true', 1, "straight double quotes"),
        ("{“players”: 5}", 1, "straight double quotes"),
        ("# Zoë’s\nscoring = penalty", 2, "double quotes round a word"),
        ("deck = 500-73", 1, "double quotes round a word"),
        ("trump = [spades, none]", 1, "double quotes round a word"),
        ('trump = ["spades",\n  none]', 2, "double quotes round a word"),
        ("[scoring]\nmade = 5 + bid", 2, "or a formula"),
        ('{"scoring": penalty}', 1, "double quotes round each key and word"),
        ("{'players': 5}", 1, "double quotes round each key and word"),
        ("hook = no", 1, "true or false"),
        ('{"hook": no}', 1, "true or false"),
        ("players = 5,", 1, "one `key = value` a line"),
        ("players = 5, # Zoë’s\nhook = true", 1, "one `key = value` a line"),
        ("players = 5, hook = true", 1, "one `key = value` a line"),
        ("hand_sizes = 3, 2, 1", 1, "square brackets"),
        ("players: 5", 1, "Expected '='"),
        ("// ours\nplayers = 5", 1, "# before a comment"),
        ('{"players": 5,}', 1, "no comma before a closing bracket"),
        ('{"hand_sizes": [1,]}', 1, "no comma before a closing bracket"),
        ('{\n"players": 5 // us\n}', 2, "no comments"),
        ('# 5 = us\n{"players": 5}', 1, "no comments"),
    ],
)
def test_a_slip_is_shown_with_its_line_and_the_right_form(tmp_path, text, line, advice):
    (tmp_path / "house").write_text(text, "utf-8")
    with pytest.raises(OhHellError, match=advice) as caught:
        load_rules(tmp_path / "house")
    assert f"line {line}, at {text.splitlines()[line - 1].strip()!r}" in str(caught.value)


def test_brackets_in_strings_are_not_nesting():
    assert parse_json('[["\\"[[[["]]', "note", 2) == [['"[[[[']]


def test_whole_numbers():
    assert repr([whole_number(five) for five in (5, 5.0, "5", " +5 ", "5.0", "５")]) == repr(
        [5] * 6
    )
    assert whole_number("−3") == -3
    for other in (5.5, "5.5", "1,000", "1.000", "five", "", True, None, 1e300):
        assert whole_number(other) is other


@POSIX
def test_writing_replaces_the_content_and_nothing_else(tmp_path):
    target, link = tmp_path / "file", tmp_path / "link"
    write_atomically(target, b"old")
    target.chmod(0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [target, link]


def test_a_full_disk_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OhHellError, match=r"cannot write .*file.*No space left"):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@POSIX
def test_only_regular_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "no folder" / "file"):
        with pytest.raises(OhHellError, match="cannot write"):
            write_atomically(path, b"new")
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]


def test_a_read_only_file_is_not_replaced(tmp_path):
    write_atomically(path := tmp_path / "file", b"old")
    path.chmod(0o444)
    with pytest.raises(OhHellError, match="it is read-only"):
        write_atomically(path, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def refuse(*_):
    raise PermissionError(errno.EACCES, "Access is denied")


def test_a_file_that_windows_will_not_replace_is_written_into(tmp_path, monkeypatch):
    write_atomically(path := tmp_path / "file", b"old and long")
    monkeypatch.setattr(Path, "replace", refuse)
    write_atomically(path, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


def test_what_a_locked_file_should_hold_is_kept_beside_it(tmp_path, monkeypatch):
    write_atomically(path := tmp_path / "file", b"old")
    opened = Path.open
    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr(Path, "open", lambda at, mode: (refuse if at == path else opened)(at, mode))
    with pytest.raises(OhHellError, match=r"what it should hold is in .*\.tmp"):
        write_atomically(path, b"new")
    monkeypatch.undo()
    assert [each.read_bytes() for each in sorted(tmp_path.iterdir())] == [b"new", b"old"]


def test_memory_is_measured_where_swap_cannot_be(monkeypatch):
    def broken():
        raise RuntimeError("PdhAddEnglishCounterW failed. Performance counters may be disabled.")

    monkeypatch.setattr(psutil, "swap_memory", broken)
    assert free_ram() > 0
