"""Builds the manual, and its reference from the docstrings and from each command's `--help`."""

import contextlib
import dataclasses
import inspect
import io
import os
import re
import textwrap
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from ohhell_agents import cli

project = html_title = "ohhell"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3  # as on GitHub
smartquotes = False  # which would turn --flags into dashes
default_role = "literal"  # docstrings write `code` as Markdown does
autodoc_default_options = {"undoc-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # most are private aliases
autodoc_mock_imports = ["stable_baselines3"]
add_module_names = False  # each section names its module
autodoc_inherit_docstrings = False
toc_object_entries_show_parents = "hide"

ROOT = Path(__file__).parents[1]
WIDTH = 80
FIELD = re.compile(r"^    ([a-z]\w*): .*?(?:  # (.*))?$", re.MULTILINE)
FROM_ROOT = {"index": "README.md", "changelog": "CHANGELOG.md"}


def help_of(command: str) -> str:
    """A command's `--help`, with each flag's text wrapped under it to suit the page."""
    os.environ |= {"COLUMNS": "1000", "NO_COLOR": "1"}
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        cli.main([command, "--help"])
    lines = []
    for line in re.sub(r" *\n {10,}", "  ", printed.getvalue()).splitlines():
        head, _, text = line.strip().partition("  ")
        lines += textwrap.wrap(head, WIDTH) if head.strip("-") else [""]
        lines += (f"    {each}" for each in textwrap.wrap(" ".join(text.split()), WIDTH - 4))
    return "\n".join(lines).strip()


def complete_page(app: Sphinx, page: str, source: list[str]) -> None:
    """Adds what Markdown on GitHub cannot include, and points links at the site's pages."""
    if page in FROM_ROOT:
        text = (ROOT / FROM_ROOT[page]).read_text("utf-8")
        source[0] = re.sub(r"\]\(docs/", "](", text) + source[0]
    if page == "commands":
        source[0] += "".join(
            f"\n## ohhell {name}\n\n```text\n{help_of(name)}\n```\n" for name in cli.COMMANDS
        )
    source[0] = re.sub(r"\]\((\.\./)?CHANGELOG\.md", "](changelog.md", source[0])


def list_fields(app: Sphinx, kind: str, _: str, cls: Any, options: Any, lines: list[str]) -> None:
    """Adds a record's fields to its docstring, each with the comment at the end of its line."""
    is_record = kind == "class" and (dataclasses.is_dataclass(cls) or hasattr(cls, "_fields"))
    if not is_record or cls.__name__ in ("Rules", "Settings"):  # which are described otherwise
        return
    if lines and lines[0].startswith(f"{cls.__name__}("):  # Python's stand-in for a docstring
        lines.clear()
    ours = (base for base in reversed(cls.__mro__) if base.__module__.startswith("ohhell"))
    lines.append("")
    for name, comment in FIELD.findall("".join(map(inspect.getsource, ours))):
        if name not in (options.exclude_members or ()):
            lines.append(f"- `{name}`: {comment}" if comment else f"- `{name}`")
    lines.append("")


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete_page)
    app.connect("autodoc-process-docstring", list_fields)
