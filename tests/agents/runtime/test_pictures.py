import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ohhell_agents.cli import main
from ohhell_agents.runtime.pictures import FORMATS, Chart, Curve, curves_picture, label, picture
from ohhell_agents.training.curves import mean_curve

STEPS = np.r_[0, 16_000 * 2 ** np.arange(5), 500_000 * np.arange(1, 13)]


def titled(text, path):
    return picture(lambda figure: figure.suptitle(label(text)), (2, 1), path, [text])


def texts(svg):
    """matplotlib writes each text as a comment beside its outlines."""
    return re.findall("<!-- (.*) -->", svg.decode())


def rising(name, top):
    return Curve(name, STEPS, top - (top + 50) * np.exp(-STEPS / 60_000), np.full(len(STEPS), 0.3))


@pytest.mark.parametrize("extension", FORMATS)
def test_the_extension_names_the_format(extension):
    content = titled("a", f"a.{extension.upper()}")
    if extension in ("svg", "pdf"):
        assert content.startswith({"svg": b"<?xml", "pdf": b"%PDF"}[extension])
    else:
        assert (
            Image.open(io.BytesIO(content)).format == Image.registered_extensions()[f".{extension}"]
        )


def test_a_pdf_has_no_type_3_font():
    content = titled("margin", "a.pdf")
    assert b"/FontFile2" in content
    assert b"/Type3" not in content


def test_a_name_is_plain_text():
    assert texts(titled("$\\nonsense$\x1b", "a.svg")) == ["$\\nonsense$\\x1b"]


@pytest.mark.filterwarnings("error::UserWarning")  # matplotlib warns of each box that it draws
def test_chinese_and_japanese_names_are_drawn():
    from matplotlib.font_manager import fontManager, get_font

    fonts = (font for font in fontManager.ttflist if "Resort" not in font.name)
    if not any(get_font(font.fname).get_char_index(ord("专")) for font in fonts):
        pytest.skip("no Chinese font is installed")
    assert titled("专家", "a.png") != titled("名人", "a.png")


DRAW = """
import os, sys
from ohhell_agents.runtime.pictures import picture
assert picture(lambda figure: figure.subplots(), (1, 1), "a.png")
import matplotlib
print(os.environ["MPLBACKEND"], matplotlib.rcParams["text.parse_math"], matplotlib.get_backend())
"""


@pytest.mark.parametrize("backend", ["no-such-backend", "svg"])
def test_an_inherited_backend_crashes_nothing_and_stays_the_users(backend):
    env = os.environ | {"MPLBACKEND": backend}
    done = subprocess.run([sys.executable, "-c", DRAW], env=env, capture_output=True, text=True)
    variable, parses_math, in_use = done.stdout.split()
    assert (variable, parses_math, in_use == backend) == (backend, "True", backend == "svg")


def test_no_other_module_imports_matplotlib_as_it_loads():
    for path in (Path(__file__).parents[3] / "agents").rglob("*.py"):
        assert not re.search("^(from|import) matplotlib", path.read_text("utf-8"), re.MULTILINE), (
            path
        )


def test_a_close_up_shows_what_the_early_rise_would_flatten():
    chart = Chart("title", "steps", "margin", [rising("worse", 5.0), rising("better", 5.4)])
    shown = texts(curves_picture([chart], "a.svg"))
    assert {"\N{MINUS SIGN}50", "10k", "close-up", "5.2"} <= set(shown)
    assert shown.index("better") < shown.index("worse")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_error", [False, True])
@pytest.mark.parametrize("values", [[0.0], [0.0, 0.0], [3.0, 0.0, 0.0]])
def test_curves_with_nothing_to_scale_by_are_drawn_without_a_warning(values, is_error):
    y = np.array(values)
    curve = Curve("flat", np.arange(len(y)), y, np.full(len(y), np.inf))
    chart = Chart("title", "steps", "y", [curve], {"uniform": 0}, is_error)
    assert "flat" in texts(curves_picture([chart], "a.svg"))


@pytest.mark.filterwarnings("error")
def test_a_reference_far_below_the_curves_does_not_upset_the_layout():
    curve = Curve("a", STEPS, np.linspace(10, 0.5, len(STEPS)), np.zeros(len(STEPS)))
    chart = Chart("title", "steps", "error", [curve], {"uniform": 16, "solved": 1e-4}, True)
    assert "0.001" not in texts(curves_picture([chart, chart], "a.svg"))


def test_thirty_curves_are_all_named_in_rank_order():
    curves = [rising(f"run {number}", number / 10) for number in range(31)]
    shown = texts(curves_picture([Chart("title", "steps", "margin", curves)], "a.svg"))
    assert [text for text in shown if "run " in text] == [f"run {n}" for n in range(30, 0, -1)]
    assert "last point, best 30 of 31" in shown


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [Path("runs", name, "training") for name in ("first", "second")]
    for folder in folders:
        folder.mkdir(parents=True)
        line = {"steps": 9, "seconds": 1, "margin": 1, "margin_ci95": 1}
        (folder / "metrics.jsonl").write_text(json.dumps(line))
    return list(map(str, folders))


def test_plot_names_runs_briefly_or_by_the_users_labels(runs):
    assert main(["plot", *runs, "--out", "a.svg"]) == 0
    assert {"first", "second"} <= set(texts(Path("a.svg").read_bytes()))
    assert main(["plot", *runs, "--out", "a.svg", "--labels", "_ours", "$theirs$"]) == 0
    assert {"_ours", "$theirs$"} <= set(texts(Path("a.svg").read_bytes()))


def test_plot_draws_runs_that_differ_only_in_their_seed_as_one_line(tmp_path):
    stored = Path(__file__).parents[2] / "stored" / "benchmark-v3" / "three"
    for name, folder in (("ours", "ppo*"), ("theirs", "mine-Mine*")):
        for seed in (0, 1):
            shutil.copytree(
                next(stored.glob(f"{folder}/seed-{seed}/training")), tmp_path / f"{name}-{seed}"
            )
    folders, out = sorted(map(str, tmp_path.iterdir())), tmp_path / "a.svg"

    def names(*labels):
        assert main(["plot", *folders, "--out", str(out), "--labels", *labels]) == 0
        return {text for text in texts(out.read_bytes()) if re.search("ours|theirs|^[A-D]$", text)}

    assert names() == {"ours (2 seeds)", "theirs (2 seeds)"}
    assert names("A", "B") == names("A", "B", "B", "B") == {"A", "B"}
    assert names(*"ABCD") == set("ABCD")


def test_a_mean_curve_covers_only_what_every_seed_does():
    def line(x, rise):
        return Curve("a", np.array(x), np.array(x) + rise, np.full(len(x), 3.0))

    mean = mean_curve([line([0, 200], 0), line([5, 60, 100], 2)])
    assert list(mean.x) == pytest.approx(range(5, 101, 5))
    assert mean.y == pytest.approx(mean.x + 1)
    assert mean.ci95 == pytest.approx(np.hypot(12.7062, 3), rel=1e-4)
    assert not len(mean_curve([line([10], 0), line([20], 0)]).x)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--labels", "one"], "one label"),
        (["--out", "a.txt"], "must end in one of"),
        (["--out", "paper.pdf"], "would replace something other than a chart"),
    ],
)
def test_plot_refuses(runs, capsys, more, message):
    Path("paper.pdf").write_text("%PDF mine")
    assert main(["plot", *runs, *more]) == 2
    assert message in capsys.readouterr().err
    assert Path("paper.pdf").read_text() == "%PDF mine"
