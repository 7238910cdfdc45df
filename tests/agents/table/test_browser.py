"""The page itself, in headless Chromium."""

import contextlib
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from ohhell_agents.table.review import Review
from ohhell_agents.table.server import listen, server_of
from ohhell_agents.table.sitting import Sitting
from ohhell_agents.table.web_play import WebPlay
from ohhell_agents.table.web_replay import replay_app
from ohhell_env import PRESETS, Rules
from ohhell_env.record import Record
from tests.agents.table.players import LOWEST, POLICY, play_out

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
# Skips the page's pauses, and notes how long each finished trick would have stayed in view.
NO_PAUSES = """
    const later = setTimeout;
    window.trickPauses = [];
    window.setTimeout = (resume, delay) => {
        if (document.querySelector("#trick:not(.swept) .won")) trickPauses.push(delay);
        return later(resume, 0);
    };
"""
LEGAL = "main button[data-move]:enabled"
PHONE = {"width": 375, "height": 667}

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the browser tests need chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Serves an app and opens it. Any console error or outside request fails the test."""
    problems = []
    with contextlib.ExitStack() as stack:

        def visit(app, viewport=None):
            listener, server = stack.enter_context(listen(0)), server_of(app)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            page = browser.new_page(viewport=viewport, reduced_motion="reduce")
            stack.callback(page.close)
            page.on("console", lambda line: line.type == "error" and problems.append(line.text))
            page.on("pageerror", problems.append)
            page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
            page.add_init_script(NO_PAUSES)
            page.goto(url)
            return page

        yield visit
    assert not problems


def offered(page):
    return set(page.locator(LEGAL).evaluate_all("(all) => all.map((one) => one.dataset.move)"))


def test_a_game_is_played_to_the_final_score_by_mouse(visit, tmp_path):
    rules = Rules.preset("auction", hand_sizes=(3, 1))
    sitting = Sitting(rules, [LOWEST], POLICY, seed=4)
    page, reasons = visit(WebPlay(sitting).app()), set()
    while not sitting.game.over:
        page.wait_for_selector(f"{LEGAL}, .results")
        if page.locator(".results").count():
            page.get_by_role("button", name="Next round").click()
            continue
        game = sitting.game
        assert offered(page) == {game.actions.name(action) for action in game.legal_actions()}
        reasons.add(page.inner_text("#status"))
        # A bid of 1 wins the first auction, and a bid of 0 meets the hook in the second.
        move = game.actions.name(game.legal_actions()[:2][0 if game.round.index else -1])
        with page.expect_response("**/api/move"):
            page.click(f'button[data-move="{move}"]')

    assert all(any(text in said for said in reasons) for text in ("follow", "total", "Name trump"))
    totals = [str(score) for score in sorted(sitting.game.scores, reverse=True)]
    expect(page.locator(".final td:last-child")).to_have_text(totals)
    assert sum(pause >= 1000 for pause in page.evaluate("trickPauses")) == sum(rules.hand_sizes)
    with page.expect_download() as download:
        page.locator(".final a").click()
    download.value.save_as(tmp_path / "game.json")
    assert Record.load(tmp_path / "game.json") == sitting.record()
    page.reload()
    expect(page.locator(".final td:last-child")).to_have_text(totals)


def test_the_keyboard_hints_and_a_reload(visit):
    sitting = Sitting(Rules(), [LOWEST], POLICY, seed=1)
    page = visit(WebPlay(sitting).app())
    page.wait_for_selector(LEGAL)
    page.keyboard.press("h")
    expect(page.locator(".advised")).to_have_text("050%")
    page.keyboard.press("3")
    page.keyboard.press("Enter")
    page.wait_for_selector(f"#hand {LEGAL.removeprefix('main ')}")
    assert sitting.game.round.bids[0] == 3

    choices = offered(page)
    page.reload()
    page.wait_for_selector(LEGAL)
    assert offered(page) == choices
    page.keyboard.press("ArrowLeft")
    card = page.locator(LEGAL).last.get_attribute("data-move")
    with page.expect_response("**/api/move"):
        page.keyboard.press("Enter")
    assert card not in sitting.game.round.hands[0]


def test_every_preset_starts_from_the_form_and_fits_a_phone(visit):
    web = WebPlay(Sitting(Rules(players=2), ["random"], LOWEST), seed=1)
    page = visit(web.app(), PHONE)
    page.wait_for_selector(LEGAL)
    for preset in PRESETS:
        page.get_by_role("button", name="New game").click()
        page.select_option("[name=rules]", preset)
        page.get_by_role("button", name="Deal").click()
        page.wait_for_selector("dialog", state="hidden")
        page.wait_for_selector(LEGAL)
        assert web.sitting.rules == Rules.preset(preset)
        boxes = page.locator(".plate, #panel, #hand .card").evaluate_all(
            "(all) => all.map((one) => one.getBoundingClientRect().toJSON())"
        )
        assert len(boxes) == web.sitting.rules.players + 1 + web.sitting.rules.hand_sizes[0]
        for number, box in enumerate(boxes):
            assert 0 <= box["left"] < box["right"] <= PHONE["width"]
            assert box["bottom"] <= PHONE["height"]
            if number < web.sitting.rules.players:
                assert not any(overlap(box, other) for other in boxes[number + 1 :])


def overlap(one, other):
    sides = (("left", "right"), ("top", "bottom"))
    return all(one[low] < other[high] and other[low] < one[high] for low, high in sides)


def test_replay_steps_marks_and_keeps_names_as_text(visit):
    sitting = Sitting(Rules(players=3, hand_sizes=(3, 2)), [LOWEST], LOWEST, seed=1)
    play_out(sitting)
    page = visit(replay_app(Review(Record.of(sitting.game, ["a", "<b id=x>b</b>", "c"]), POLICY)))
    expect(page.locator(".plate .name")).to_have_text(["a", "<b id=x>b</b>", "c"])
    expect(page.locator("main [data-move]")).to_have_count(9)
    page.get_by_role("button", name="Next difference").click()
    expect(page.locator("mark")).to_contain_text("would have bid 0")
    page.keyboard.press("PageDown")
    expect(page.locator("#heading")).to_have_text("Round 2 of 2, 2 cards")
    page.reload()
    expect(page.locator("#heading")).to_have_text("Round 2 of 2, 2 cards")
    page.keyboard.press("End")
    expect(page.locator("#status")).to_contain_text("Game over")
    assert page.locator("#x").count() == 0
