"""Headless browsers, and servers for them to visit."""

import contextlib
import shutil

import pytest

from tests.agents.table.serving import served

# For each browser: the names of its program, and what keeps it quiet and still.
BROWSERS = {
    "chromium": (
        ["chromium", "chromium-browser"],
        {"args": ["--disable-gpu", "--disable-quic", "--force-prefers-reduced-motion"]},
    ),
    "firefox": (
        ["firefox-esr", "firefox"],
        {"channel": "moz-firefox", "firefox_user_prefs": {"ui.prefersReducedMotion": 1}},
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


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request):
    from playwright.sync_api import expect, sync_playwright

    names, options = BROWSERS[request.param]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"{request.param} is not on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        launched = getattr(playwright, request.param).launch(executable_path=program, **options)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Serves an app and opens it. Any console error or outside request fails the test."""
    problems = []

    def logged(line):
        if line.type == "error" and "Failed to load resource" not in line.text:
            problems.append(line.text)

    with contextlib.ExitStack() as stack:

        def visit(app, size=(1280, 800)):
            url = stack.enter_context(served(app))
            page = browser.new_page(viewport={"width": size[0], "height": size[1]})
            stack.callback(page.close)
            page.on("console", logged)
            page.on("pageerror", lambda error: problems.append(error))
            page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
            page.add_init_script(NO_PAUSES)
            page.goto(url)
            return page

        yield visit
    assert not problems
