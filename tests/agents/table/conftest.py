"""A piped terminal, headless browsers, and servers for them to visit."""

import contextlib
import io
import json
import shlex
import shutil
import sys

import pytest

from ohhell_agents.cli import main
from tests.agents.table.players import SHORT
from tests.agents.table.serving import served

# For each browser: the names of its program, and what keeps it quiet and still.
BROWSERS = {
    "chromium": (
        ["chromium", "chromium-browser"],
        {"args": ["--disable-gpu", "--disable-quic", "--force-prefers-reduced-motion"]},
    ),
    "firefox": (
        ["firefox-esr", "firefox"],
        {
            "channel": "moz-firefox",
            "firefox_user_prefs": {
                "ui.prefersReducedMotion": 1,
                "browser.download.alwaysOpenPanel": False,  # it would take the keys
                "browser.download.panel.shown": True,
            },
        },
    ),
}

# The tests own the page's time, so a slow machine changes nothing. Pauses are skipped, noting how
# long each finished trick would have stayed. The guard on a new question is skipped too, unless
# `window.frozen` is set: then it lasts until the test finishes it.
NO_PAUSES = """
    const later = setTimeout, animate = Element.prototype.animate;
    window.trickPauses = [];
    window.setTimeout = (resume, delay) => {
        if (window.axe) return later(resume, delay);
        if (document.querySelector("#trick:not(.swept) .won")) trickPauses.push(delay);
        return later(resume, 0);
    };
    Element.prototype.animate = function (...how) {
        const animation = animate.apply(this, how);
        window.frozen ? animation.pause() : animation.finish();
        return animation;
    };
"""

# Painting without a GPU is most of these tests' work. Layout and the pointer do not need it.
NO_PAINT = """
    document.adoptedStyleSheets = [new CSSStyleSheet()];
    document.adoptedStyleSheets[0].replaceSync("body, dialog, ::backdrop { opacity: 0 }");
"""


@pytest.fixture(autouse=True)
def games(tmp_path_factory, monkeypatch):
    """The folder of saved games, which is never the user's."""
    folder = tmp_path_factory.mktemp("state") / "games"
    monkeypatch.setenv("OHHELL_GAMES", str(folder))
    return folder


@pytest.fixture
def ohhell(monkeypatch, capsys, tmp_path):
    """Runs a command on piped lines in an empty folder, and returns its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "short.json").write_text(json.dumps(SHORT.to_dict()))

    def run(command, lines=(), status=0):
        data = lines if isinstance(lines, bytes) else "\n".join(lines).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data), "cp1252"))
        assert main(shlex.split(command)) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def tab(request):
    """One for all the tests, since a new one costs more than most of them do."""
    from playwright.sync_api import expect, sync_playwright

    names, options = BROWSERS[request.param]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"{request.param} is not on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = getattr(playwright, request.param).launch(executable_path=program, **options)
        page = browser.new_page()
        page.add_init_script(NO_PAUSES + NO_PAINT)
        yield page
        browser.close()


@pytest.fixture
def visit(tab):
    """Serves an app and opens it. Any console error or outside request fails the test."""
    problems, homes = [], []

    def logged(line):
        if line.type == "error" and "Failed to load resource" not in line.text:
            problems.append(line.text)

    listeners = {
        "console": logged,
        "pageerror": lambda error: problems.append(error),
        "request": lambda sent: sent.url.startswith(tuple(homes)) or problems.append(sent.url),
    }
    with contextlib.ExitStack() as stack:
        for event, listener in listeners.items():
            tab.on(event, listener)
            stack.callback(tab.remove_listener, event, listener)

        def visit(app, size=(1280, 800)):
            homes.append(stack.enter_context(served(app)))
            tab.set_viewport_size({"width": size[0], "height": size[1]})
            tab.goto(homes[-1])
            return tab

        yield visit
        tab.goto("about:blank")  # or the page may go on asking a server that has stopped
    assert not problems
