"""Builds the manual, and its reference from the docstrings and from each command's `--help`."""

import contextlib
import inspect
import io
import os
import pkgutil
import re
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
autodoc_inherit_docstrings = False
toc_object_entries_show_parents = "hide"

ROOT = Path(__file__).parents[1]
FROM_ROOT = {"index": "README.md", "changelog": "CHANGELOG.md"}


def help_of(command: str) -> str:
    os.environ |= {"COLUMNS": "88", "NO_COLOR": "1"}
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        cli.main([command, "--help"])
    return printed.getvalue()


def complete_page(app: Sphinx, page: str, source: list[str]) -> None:
    """Adds what Markdown on GitHub cannot include, and points links at the site's pages."""
    if page in FROM_ROOT:
        text = (ROOT / FROM_ROOT[page]).read_text("utf-8")
        source[0] = re.sub(r"\]\(docs/", "](", text) + source[0]
    if page == "commands":
        source[0] += "".join(
            f"\n## ohhell {name}\n\n```text\n{help_of(name)}```\n" for name in cli.COMMANDS
        )
    source[0] = re.sub(r"\]\((\.\./)?CHANGELOG\.md", "](changelog.md", source[0])


def describe_field(app: Sphinx, kind: str, name: str, _: Any, __: Any, lines: list[str]) -> None:
    """A field's description is the comment at the end of its line."""
    owner, _, field = name.rpartition(".")
    if kind != "attribute" or not inspect.isclass(cls := pkgutil.resolve_name(owner)):
        return
    if lines and lines[0].startswith("Alias for field"):  # of a named tuple
        lines.clear()
    for base in cls.__mro__:
        ours = base.__module__.startswith("ohhell")
        if ours and (
            found := re.search(rf"^    {field}:.*  # (.*)", inspect.getsource(base), re.M)
        ):
            lines[:] = [found[1]]
            return


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete_page)
    app.connect("autodoc-process-docstring", describe_field)
