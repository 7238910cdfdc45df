"""The manual's Python runs, its example files open, and its links lead somewhere."""

import re
import shlex
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
import tyro

from ohhell_agents.benchmark.tasks import load_task
from ohhell_agents.training.trainer import algorithm_class
from ohhell_env import Record, load_rules

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if SNIPPET.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_a_pages_snippets_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for snippet in SNIPPET.finditer(text):
        lines_before = "\n" * text.count("\n", 0, snippet.start(1))
        if "sb3_contrib" in snippet[1] and not find_spec("sb3_contrib"):
            continue  # it needs the `libraries` extra, which CI installs
        exec(compile(lines_before + snippet[1], page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_picture_is_shown():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [each.name for each in ROOT.glob("docs/*.png") if f"{each.name})" not in text] == []


def example(page, language, folder):
    text = (ROOT / "docs" / page).read_text("utf-8")
    path = folder / f"example.{language}"
    path.write_text(re.search(f"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)[1])
    return path


def test_the_example_files_open(tmp_path):
    assert load_rules(example("rules.md", "toml", tmp_path)).points(2, 2, 5) == 7
    assert Record.load(example("play.md", "json", tmp_path)).replay().scores == (0, 12)
    assert load_task(example("benchmark.md", "toml", tmp_path)).rules.players == 3


@pytest.mark.parametrize("name", ["PPO", "MMD", "DMC", "NFSP", "Lookahead"])
def test_an_algorithms_section_names_all_its_options(name):
    text = (ROOT / "docs" / "training.md").read_text("utf-8")
    section = text.partition(f"### {name}\n")[2].partition("\n##")[0]
    options = algorithm_class(name.lower()).defaults
    assert [option for option in options if f"`{option}" not in section] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_take_the_flags_that_a_page_gives_them(page):
    for line in re.findall(r"^(?:\$ )?ohhell (\w.*)", page.read_text("utf-8"), re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        tyro.cli(import_module(f"ohhell_agents.cli.{name}").Options, args=words)
