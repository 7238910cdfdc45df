import csv
import errno
import io
import json
from pathlib import Path

import pytest
from PIL import Image

from ohhell_agents.runtime import outputs
from ohhell_agents.runtime.outputs import (
    check_outputs,
    claim_folder,
    csv_bytes,
    csv_kind,
    write_output,
)
from ohhell_agents.runtime.pictures import FORMATS, picture
from ohhell_env import OhHellError

STORED = Path(__file__).parents[2] / "stored"
TABLE = csv_kind("a table", ["name", "points"])


def encoded(*keys):
    return json.dumps(dict.fromkeys(keys, 1)).encode()


def screenshot():
    Image.new("RGB", (4, 4)).save(content := io.BytesIO(), "png")
    return content.getvalue()


OWN = {
    outputs.EVALUATION: encoded("version", "agent", "rules", "seed", "results"),
    outputs.TOURNAMENT: encoded("version", "rules", "seed", "standings", "matches"),
    outputs.EXPLOIT: encoded("version", "agent", "rules", "gain"),
    outputs.RECORD: (STORED / "record-v1.json").read_bytes(),
    outputs.PICTURE: picture(lambda figure: None, (1, 1), Path("chart.png"), []),
    TABLE: csv_bytes(["name", "points"], [["专家", 1]]),
}
FOREIGN = [
    *((STORED / name).read_bytes() for name in ("run-v1/run.json", "benchmark-v1/results.json")),
    *(b"import matplotlib\n", b"[" * 100_000, b"%PDF-1.5 a paper", b"name,points,notes\n"),
    screenshot(),
]


@pytest.mark.parametrize("kind", OWN, ids=lambda kind: kind.name)
def test_only_a_file_of_the_same_kind_or_an_empty_one_is_replaced(kind, tmp_path):
    path = tmp_path / "file"
    for content in (b"", *OWN.values(), *FOREIGN):
        path.write_bytes(content)
        if content in (b"", OWN[kind]):
            write_output(path, kind, b"new")
            assert path.read_bytes() == b"new"
        else:
            with pytest.raises(OhHellError, match=f"something other than {kind.name}"):
                write_output(path, kind, b"new")
            assert path.read_bytes() == content


@pytest.mark.parametrize("ending", FORMATS)
def test_a_chart_in_any_format_can_be_drawn_again(ending):
    chart = picture(lambda figure: None, (1, 1), Path(f"chart.{ending.lstrip('.')}"), [])
    assert outputs.PICTURE.fits(chart)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF", "PDF"])
def test_a_photograph_is_not_a_chart(kind):
    Image.new("RGB", (8, 8)).save(photograph := io.BytesIO(), kind)
    assert not outputs.PICTURE.fits(photograph.getvalue())


def test_two_names_for_one_file_are_refused(tmp_path):
    (tmp_path / "link").symlink_to("file")
    with pytest.raises(OhHellError, match="another output"):
        check_outputs((tmp_path / "file", TABLE), (None, TABLE), (tmp_path / "link", TABLE))


def test_names_stay_text_in_a_spreadsheet():
    risky = ["=1+1", "+x", "-x", "@SUM(A1)", " =1", "\t1", "007", "1e5", "2026-01-02"]
    plain = ["expert@2", 'a,"b";=c', "7H", "专家", "runs/1"]
    content = csv_bytes(["name", "points"], ([name, -1.5] for name in risky + plain))
    _, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    assert rows == [[name, "-1.5"] for name in (*(f"'{name}" for name in risky), *plain)]


def test_a_read_only_file_is_refused_before_the_work(tmp_path):
    (path := tmp_path / "file").write_bytes(OWN[TABLE])
    path.chmod(0o444)
    with pytest.raises(OhHellError, match="read-only"):
        check_outputs((path, TABLE))


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_folder_is_held_where_flock_is_missing(number, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(number, "no locks here")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    for _ in range(2):
        with claim_folder(tmp_path, "run", "*"), pytest.raises(OhHellError, match="another"):
            claim_folder(tmp_path, "run", "*").__enter__()
