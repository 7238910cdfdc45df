"""The page itself, in headless Chromium and Firefox."""

import contextlib
import itertools
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from ohhell_agents.table.sitting import Review, Sitting
from ohhell_agents.table.web import WebPlay, replay_app
from ohhell_env import PRESETS, Game, Rules
from ohhell_env.record import Record
from tests.agents.table.players import LOWEST, POLICY, SEARCHER, play_out
from tests.agents.table.serving import running, served

LEGAL, CARDS = "main button[data-move]:enabled", "#hand button:enabled"
MISFITS = Path(__file__).with_name("misfits.js").read_text()
ON_TOP = """(node) => {
    const { x, y, width, height } = node.getBoundingClientRect();
    return node === document.elementFromPoint(x + width / 2, y + height / 2);
}"""
BROKEN_WORDS = """(names) => names.filter((name) => {
    const word = new Range();
    const who = name.firstChild;
    word.setStart(who.firstChild, 0);
    word.setEnd(who.firstChild, who.textContent.split(" ")[0].length);
    // An inline element clips nothing, and Firefox gives it a scrollWidth but no clientWidth.
    const boxes = [name, who].filter((node) => getComputedStyle(node).display !== "inline");
    const cut = boxes.some((node) => node.scrollWidth > node.clientWidth);
    return word.getClientRects().length > 1 || cut;
}).map((name) => name.textContent)"""
WITHIN_A_FRAME = """(keys) => keys.forEach((key) =>
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })))"""
PHONE, SIDEWAYS = (360, 640), (844, 390)
SIZES = [PHONE, (390, 664), (640, 360), SIDEWAYS, (768, 1024), (1366, 650), (1280, 800)]


def slow(case):
    return pytest.param(case, marks=pytest.mark.slow)


def as_dealer(rules, hints=POLICY):
    """The person bids last, and plays last to the first trick."""
    seed = next(seed for seed in itertools.count() if Game(rules, seed).round.dealer == 0)
    return Sitting(rules, [LOWEST], hints, seed)


def seated(visit, sitting, size=(1280, 800)):
    page = visit(WebPlay(sitting).app(), size)
    page.wait_for_selector(LEGAL)
    return page


def replay_of(rules, names=None):
    sitting = Sitting(rules, [LOWEST], LOWEST, seed=1)
    play_out(sitting)
    return Review(Record.of(sitting.game, names), POLICY)


def resize(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.evaluate(
        """async ([width, height]) => {
            const frame = () => new Promise(requestAnimationFrame);
            while (innerWidth !== width || innerHeight !== height) await frame();
            await frame();  // the resize event comes just before it
        }""",
        size,
    )


def choose(page, move):
    """Makes a move, and waits for what the table asks next."""
    page.click(f'button[data-move="{move}"]:enabled')
    page.wait_for_selector(f"{LEGAL}, .results")


def finish_round(page):
    while not page.locator(".results").count():
        choose(page, page.locator(LEGAL).first.get_attribute("data-move"))


def focused(page):
    return page.evaluate("document.activeElement.dataset.move ?? document.activeElement.innerText")


def thaw(page):
    """Lets the guard on a new question run out. It must outlast a double click."""
    lengths = page.evaluate("""() => document.getAnimations()
        .filter(({ playState }) => playState === "paused")
        .map((guard) => (guard.finish(), guard.effect.getTiming().duration))""")
    assert min(lengths) >= 500


def press_on(page, selector):
    """A click that, unlike Playwright's own, does not wait until it would be taken."""
    box = page.locator(selector).first.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def moves_made(page, sitting):
    """The page takes its choices away as it sends a move, so wait until it has some."""
    page.wait_for_selector(f"{LEGAL}, .results")
    return sitting.moves_made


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
    expect(page.locator(".final caption")).to_contain_text("last round")


def test_the_keyboard_hints_and_a_reload(visit):
    sitting = Sitting(Rules(), [LOWEST], POLICY, seed=1)
    page = visit(WebPlay(sitting).app())
    page.wait_for_selector(LEGAL)
    page.keyboard.press("h")
    expect(page.locator(".advised")).to_have_text("050%")
    page.keyboard.press("3")
    page.keyboard.press("Enter")
    page.wait_for_selector(CARDS)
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


def test_a_new_question_takes_no_answer_by_mouse_or_key(visit):
    sitting = as_dealer(Rules.preset("auction", hand_sizes=(1, 2)))
    page = seated(visit, sitting)
    page.evaluate("window.frozen = true")
    page.keyboard.press("1")
    for question in (".trump button", CARDS, ".results button", ".bid button"):
        page.keyboard.press("Enter")
        page.wait_for_selector(question)
        page.keyboard.press("ArrowRight")
        made, selected = sitting.moves_made, focused(page)
        page.keyboard.press("Enter")
        page.keyboard.press("Space")
        assert (moves_made(page, sitting), focused(page)) == (made, selected)
        press_on(page, question)
        assert moves_made(page, sitting) == made
        assert page.locator(question).count()
        thaw(page)
        page.locator(question).first.focus()
    assert sitting.moves_made == 3


def test_what_a_cover_hid_takes_no_answer_while_hidden_or_just_after(visit):
    sitting = as_dealer(Rules())
    page = seated(visit, sitting, PHONE)
    page.evaluate("window.frozen = true")
    page.keyboard.press("3")
    page.keyboard.press("s")
    for key in ("Enter", "2", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#sheet")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    assert (moves_made(page, sitting), focused(page)) == (0, "bid 3")
    thaw(page)

    page.keyboard.press("?")
    page.get_by_role("button", name="Close").click()
    page.wait_for_function("() => document.getAnimations().some((a) => a.playState === 'paused')")
    press_on(page, LEGAL)
    assert moves_made(page, sitting) == 0


def test_a_hint_selects_no_move_and_undoes_no_selection(visit):
    sitting = as_dealer(Rules())
    page = seated(visit, sitting)
    page.evaluate("""() => {
        for (const key of "h3") document.body.dispatchEvent(new KeyboardEvent("keydown", {
            key, bubbles: true,
        }));
    }""")
    page.wait_for_selector(".advised")
    assert focused(page) == "bid 3"
    page.get_by_role("button", name="Hint").press("Enter")
    expect(page.locator("mark")).to_contain_text("Hint:")
    assert focused(page) == "Hint"
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("h")
    expect(page.locator("mark")).to_contain_text("Hint:")
    page.keyboard.press("Enter")
    assert moves_made(page, sitting) == 0


def test_a_digit_selects_its_own_bid_or_none(visit):
    sitting = Sitting(Rules(2, (13,)), [LOWEST], POLICY)
    sitting.game = Game(sitting.rules, dealer=0)
    sitting.game.step(sitting.game.actions.id("bid 8"))
    page = seated(visit, sitting)
    page.keyboard.type("12")
    assert focused(page) == "bid 2"
    page.keyboard.type("5")  # the bids may not total 13
    expect(page.locator("button:focus")).to_have_count(0)
    page.keyboard.type("9")
    page.keyboard.press("ArrowRight")
    assert focused(page) == "bid 10"


@contextlib.contextmanager
def opponents_playing(page):
    """Presses Enter, and holds the move back until the block ends."""
    page.evaluate("""() => {
        const send = fetch, held = new Promise((go) => { window.release = go; });
        window.fetch = (...request) => held.then(() => send(...request));
    }""")
    page.keyboard.press("Enter")
    expect(page.locator(LEGAL)).to_have_count(0)
    yield
    page.evaluate("release()")
    page.wait_for_selector(f"{LEGAL}, .results")


def test_no_question_selects_a_move_or_takes_the_focus(visit):
    sitting = as_dealer(Rules.preset("auction", hand_sizes=(1, 1)))
    page = seated(visit, sitting)
    page.keyboard.press("1")
    for made, question in enumerate((".trump button", CARDS), start=1):
        with opponents_playing(page):
            page.keyboard.type("0")
        page.wait_for_selector(question)
        page.keyboard.press("Enter")
        expect(page.locator("main :focus")).to_have_count(0)
        assert moves_made(page, sitting) == made
        page.keyboard.press("ArrowRight")
    with opponents_playing(page):
        page.focus("#help-button")
    page.wait_for_selector(".results")
    assert focused(page) == "Help"
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    page.wait_for_selector(".bid button")
    expect(page.locator("main :focus")).to_have_count(0)
    page.keyboard.press("ArrowRight")
    with opponents_playing(page):
        page.focus("#help-button")
    page.keyboard.type("7")
    assert focused(page) == "Help"


def test_closing_a_cover_brings_back_no_selection_that_was_dropped(visit):
    sitting = as_dealer(Rules())
    page = seated(visit, sitting, PHONE)
    for key, cover in (("s", "#side"), ("?", "#help"), ("n", "#new-game")):
        page.keyboard.press("3")
        assert focused(page) == "bid 3"
        press_on(page, "#heading")
        page.keyboard.press(key)
        expect(page.locator(cover)).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator(f"{cover}:visible, main :focus, dialog :focus")).to_have_count(0)


def lose(page, route, how):
    """Makes the next request to `route` fail, before or after the server has acted on it."""
    page.evaluate(
        """([route, how]) => {
            const send = fetch;
            let lost = false;
            window.fetch = async (url, options) => {
                if (lost || !url.includes(route)) return send(url, options);
                lost = true;
                if (how !== "request") await send(url, options);
                if (how === "gateway") return new Response("Bad Gateway", { status: 502 });
                throw new TypeError("Failed to fetch");
            };
        }""",
        [route, how],
    )


def test_the_page_comes_back_from_a_failed_request_and_sends_nothing_twice(visit):
    web = WebPlay(as_dealer(Rules(2, (5,))))
    seed = web.sitting.game.seed
    page = visit(web.app())
    page.wait_for_selector(LEGAL)
    page.evaluate("""() => {
        const send = fetch;
        window.sent = [];
        window.fetch = (url, options) => {
            if (!url.endsWith("open")) sent.push(url);
            return send(url, options);
        };
    }""")

    def recovers(route, how, button):
        lose(page, route, how)
        lose(page, "table", "request")
        page.evaluate("sent = []; document.querySelector('mark')?.remove()")
        page.locator(button).first.click()
        expect(page.locator("mark")).to_contain_text("the game as it stands")
        game = web.sitting.game
        assert offered(page) == set(map(game.actions.name, game.legal_actions()))
        assert page.evaluate("sent") == [f"api/{route}"] * (how != "request") + ["api/table"]

    for made, how in enumerate(("request", "reply", "gateway")):
        recovers("move", how, LEGAL)
        assert web.sitting.moves_made == made
    recovers("hint", "request", "#hint-button")
    page.keyboard.press("n")
    page.wait_for_selector("dialog[open]")
    recovers("new", "reply", "[name=deal]")
    assert web.sitting.game.seed == seed + 1
    page.route("**/api/table", lambda request: request.abort(), times=1)
    page.reload()
    page.wait_for_selector(LEGAL)


def test_the_page_outlasts_a_dropped_tunnel(tab):
    sitting = as_dealer(Rules())
    app = WebPlay(sitting).app()
    with served(app) as url:
        tab.goto(url)
        tab.wait_for_selector(LEGAL)
    expect(tab.locator("#notice")).to_contain_text("goes on by itself")
    with served(app, urlsplit(url).port):
        assert moves_made(tab, sitting) == 0
        expect(tab.locator("#notice")).to_be_empty()
        tab.goto("about:blank")


def test_a_table_that_is_stopped_under_an_open_page_says_so_and_is_resumed(tab, tmp_path):
    (rules := tmp_path / "rules.json").write_text('{"hand_sizes": [1, 3]}')
    notice = tab.locator("#notice")
    tab.set_viewport_size({"width": 1280, "height": 800})
    with running("play", "--web", "--port=0", "--opponents=random", "--rules", rules) as first:
        tab.goto(first.url)
        tab.wait_for_selector(LEGAL)
        finish_round(tab)
        tab.get_by_role("button", name="Next round").click()
        choose(tab, tab.locator(LEGAL).first.get_attribute("data-move"))
        before = offered(tab), tab.inner_text("#table"), tab.inner_text("#side")
    expect(notice).to_contain_text("The table is closed. Your game is saved.")
    expect(tab.locator(LEGAL)).to_have_count(0)
    command = notice.locator("code").inner_text()
    assert first.farewell.endswith(f"To go on with it: {command}\n")
    assert command.endswith("play --web --port 0 --resume")
    tab.click("#download")
    expect(notice).to_contain_text("The record was not downloaded")
    tab.click("#help-button")
    expect(tab.locator("#help")).to_contain_text("10 plus the bid")

    with running("play", "--web", "--resume", "--port", urlsplit(first.url).port) as second:
        expect(notice).to_contain_text("open the new address")
        tab.reload()
        expect(tab.get_by_role("heading")).to_have_text("This table is closed")
        tab.goto(second.url)
        tab.wait_for_selector(LEGAL)
        assert (offered(tab), tab.inner_text("#table"), tab.inner_text("#side")) == before
        finish_round(tab)
        expect(tab.locator(".final")).to_be_visible()
        tab.goto("about:blank")
    assert (first.returncode, second.returncode) == (0, 0)
    assert "--resume" not in second.farewell


def test_a_stalled_move_shows_that_the_page_is_waiting(visit):
    page = seated(visit, as_dealer(Rules()))
    page.keyboard.press("3")
    with opponents_playing(page):
        expect(page.locator("#notice")).to_have_text("Waiting for the table…")
        expect(page.locator("#hand")).not_to_have_css("filter", "none")
    expect(page.locator("#notice")).to_be_empty()
    expect(page.locator("#hand")).to_have_css("filter", "none")


@pytest.mark.parametrize("hints", [POLICY, SEARCHER], ids=["policy", "search"])
def test_with_a_hint_every_card_on_a_phone_is_readable_and_takes_its_own_tap(visit, hints):
    rules = Rules(4, (13,))
    seed = next(seed for seed in itertools.count() if Game(rules, seed).turn == 0)
    page = seated(visit, Sitting(rules, [LOWEST], hints, seed), (390, 720))
    choose(page, "bid 1")
    page.keyboard.press("h")
    page.wait_for_selector("#hand .chance")
    for size in ((390, 720), *SIZES):
        resize(page, size)
        assert not page.evaluate(MISFITS), size
        page.locator(CARDS).last.focus()
        assert not page.evaluate(MISFITS), size


def test_keys_go_back_to_the_game_after_the_pace_is_chosen(visit):
    page = seated(visit, as_dealer(Rules()))
    page.dispatch_event("#pace", "pointerdown")
    page.focus("#pace")
    page.select_option("#pace", label="Fast")
    page.keyboard.press("ArrowUp")
    page.focus("#pace")  # as after choosing the same pace again, which changes nothing
    page.keyboard.press("s")
    page.keyboard.press("ArrowRight")
    assert (focused(page), page.input_value("#pace")) == ("bid 0", "0.45")


def test_a_replay_asks_again_for_a_step_that_was_lost(visit):
    page = visit(replay_app(replay_of(Rules(2, (1, 2)))))
    page.wait_for_selector(".plate")
    lose(page, "step", "request")
    page.keyboard.press("PageDown")
    expect(page.locator("#heading")).to_contain_text("Round 2")


@pytest.mark.parametrize("players", [4, slow(12)])
def test_the_latest_totals_whole_names_and_the_results_are_in_view(visit, players):
    sitting = Sitting(Rules(players, (1,) * 26), [LOWEST], LOWEST, seed=1)
    sitting.names = ("You", "generalist 1", *(f"montecarlo {seat}" for seat in range(2, players)))
    while sitting.game.round.index < 24:
        sitting.play(sitting.game.legal_actions()[-1])
    page = seated(visit, sitting, PHONE)
    latest = "#sheet tbody tr:nth-child(24) b"
    for size in (PHONE, PHONE, (640, 360), SIDEWAYS, (1280, 800)):
        page.evaluate(WITHIN_A_FRAME, ["Escape", "s"])
        resize(page, size)
        assert page.locator(latest).first.evaluate(ON_TOP), size
        assert page.locator("#sheet .name").evaluate_all(BROKEN_WORDS) == [], size
        page.evaluate("sheet.scrollTop = 0")
    for results in (".results", ".final"):
        finish_round(page)
        page.wait_for_selector(results)
        resize(page, SIDEWAYS)
        page.reload()
        assert page.locator(".own .name").evaluate(ON_TOP)
        for size in SIZES:
            resize(page, size)
            assert not page.evaluate(MISFITS), size
            assert page.locator(".standings .name").evaluate_all(BROKEN_WORDS) == [], size
        page.click(".results button")
        page.wait_for_selector(f"{LEGAL}, dialog[open]")


def test_the_form_keeps_the_number_of_players_where_it_fits_and_says_who_will_sit(visit):
    page = seated(visit, as_dealer(Rules(4, (10,))))
    players, who = page.locator("[name=players]"), page.locator("#who-sits")
    page.keyboard.press("n")
    expect(players.locator("option")).to_have_text(["2", "3", "4", "5"])
    page.select_option("[name=rules]", "river")
    page.select_option("[name=everyone]", "expert")
    expect(who).to_contain_text("3 × expert.")
    players.select_option("6")
    for rules, seats in (("classic", "6"), ("custom", "4"), ("five-hundred", "6")):
        page.select_option("[name=rules]", rules)
        expect(players).to_have_value(seats)
    expect(who).to_contain_text("5 × generalist.")
    page.click("[name=deal]")
    expect(page.locator(".plate .name").last).to_have_text("generalist 5")


@pytest.mark.parametrize("players", [8, 12])
def test_a_crowded_table_keeps_its_names_and_its_boxes_apart(visit, players):
    rules = Rules(players, (17,), decks=4, duplicates="cancel")
    sitting = as_dealer(rules)
    sitting.names = ("You", *(f"generalist {seat}" for seat in range(1, players)))
    page = seated(visit, sitting)
    page.evaluate("""() => {
        tally.querySelector("p").lastChild.data = "104 for 17";
        tally.insertAdjacentHTML("beforeend", "<p><small>Carried</small>2</p>");
    }""")
    for size in SIZES:
        resize(page, size)
        assert not page.evaluate(MISFITS), size
        assert page.locator(".plate .name").evaluate_all(BROKEN_WORDS) == [], size


@pytest.mark.parametrize(
    "rules",
    [
        Rules(),
        slow(Rules.preset("auction", hand_sizes=(13,))),
        slow(Rules.preset("cancellation", hand_sizes=(13,))),
        slow(Rules(5, (10,))),
        slow(Rules(8, (26,), decks=4)),
        Rules(12, (17,), decks=4),
    ],
    ids=lambda rules: f"{rules.players}x{rules.peak}",
)
def test_the_hand_the_question_and_the_trick_fit_together(visit, rules):
    page, found = seated(visit, as_dealer(rules)), []
    for move in ("bid 1", "trump S", None) if rules.trump == "auction" else ("bid 1", None):
        page.keyboard.press("h")
        page.wait_for_selector(".advised")
        expect(page.locator("#hand .card")).to_have_count(rules.peak)
        for size in SIZES:
            resize(page, size)
            found += (f"{size}, before {move}: {bad}" for bad in page.evaluate(MISFITS))
        if move:
            choose(page, move)
    expect(page.locator(".played")).to_have_count(rules.players - 1)
    assert not found, "\n".join(found)


def test_a_hint_keeps_the_reason_and_outlasts_resizing_with_the_selection(visit):
    page = seated(visit, as_dealer(Rules()))
    page.keyboard.press("h")
    page.wait_for_selector(".advised")
    page.keyboard.press("3")
    resize(page, PHONE)
    expect(page.locator("#status")).to_contain_text("the bids may not total 7")
    expect(page.locator("#status")).to_contain_text("would bid 0.")
    expect(page.locator(".advised .chance")).to_be_visible()
    assert focused(page) == "bid 3"


def test_a_rounds_result_keeps_its_focus_and_outlasts_a_reload(visit):
    page = seated(visit, as_dealer(Rules(hand_sizes=(1, 2), scoring=lambda *outcome: 1)))
    finish_round(page)
    expect(page.locator(".score").first).to_have_text("1 pt")
    page.reload()
    page.wait_for_selector(".results")
    for key in ("5", "ArrowLeft"):
        page.keyboard.press(key)
    assert focused(page) == "Next round"
    page.keyboard.press("Enter")
    page.wait_for_selector(LEGAL)
    page.reload()
    page.wait_for_selector(LEGAL)


def test_help_tells_the_rules_in_force_and_cancelled_cards_are_marked(visit):
    rules = Rules(4, (1,), decks=2, duplicates="cancel", trump="none")
    sitting = as_dealer(rules)
    hands = [["2D"], ["JC"], ["7C"], ["JC"]]
    sitting.game = Game(rules, dealer=0, deals=[{"hands": hands, "turned": None}])
    for _ in range(3):
        sitting.game.step(sitting.game.legal_actions()[0])
    page = seated(visit, sitting)
    page.get_by_role("button", name="Help").click()
    for text in ("identical cards in a trick cancel", "no trump suit", "10 plus the bid", "Enter"):
        expect(page.locator("#help")).to_contain_text(text)
    page.keyboard.press("Escape")
    choose(page, "bid 0")
    expect(page.locator("#trick .cancelled")).to_have_count(2)
    expect(page.locator("#trick").get_by_label("jack of clubs, cancelled")).to_have_count(2)
    choose(page, "2D")
    expect(page.locator("#last-trick .cancelled")).to_have_count(2)


def test_hidden_bids_show_as_questions_and_a_search_hints_with_costs(visit):
    page = seated(visit, as_dealer(Rules(hand_sizes=(2,), bidding="simultaneous"), SEARCHER))
    expect(page.locator(".count")).to_have_text(["–", "bid ?", "bid ?", "bid ?"])
    expect(page.locator("#tally")).to_contain_text("? for 2")
    expect(page.locator(".backs i")).to_have_count(6)
    page.keyboard.press("h")
    expect(page.locator(".chance")).to_have_text(["−1.0", "−2.0"])
    choose(page, "bid 2")
    expect(page.locator(".count")).to_have_text(["0 of 2", "0 of 0", "0 of 0", "0 of 0"])
    expect(page.locator(".backs i")).to_have_count(3)


def test_seats_are_named_for_who_plays_with_no_note(visit):
    page = seated(visit, Sitting(Rules(2, (1,)), ["expert"], "expert", seed=1))
    page.keyboard.press("h")
    expect(page.locator("mark")).to_contain_text("Hint: generalist would bid")
    expect(page.locator(".plate .name")).to_have_text(["You", "generalist 1"])
    assert "expert" not in page.inner_text("body")


def test_every_preset_starts_from_the_form_which_asks_before_discarding_a_game(visit):
    web = WebPlay(Sitting(Rules(players=2), ["random"], LOWEST, seed=1))
    page = visit(web.app(), PHONE)
    for preset in PRESETS:
        page.wait_for_selector(LEGAL)
        page.get_by_role("button", name="New game").click()
        page.select_option("[name=rules]", preset)
        page.select_option("[name=players]", str(Rules.preset(preset).players))
        expect(page.locator("#underway")).to_be_hidden()
        page.get_by_role("button", name="Deal", exact=True).click()
        page.wait_for_selector("#new-game", state="hidden")
        assert web.sitting.rules == Rules.preset(preset)
    page.wait_for_selector(LEGAL)
    finish_round(page)
    page.keyboard.press("n")
    expect(page.locator("#underway")).to_be_visible()
    expect(page.get_by_role("button", name="Discard and deal")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    assert web.sitting.moves_made == 2

    page.keyboard.press("s")
    sizes = "(all) => all.map((one) => parseFloat(getComputedStyle(one).fontSize))"
    assert min(page.locator("#sheet *").evaluate_all(sizes)) >= 12


def test_replay_steps_marks_and_keeps_names_as_text(visit):
    review = replay_of(Rules(players=3, hand_sizes=(3, 2)), ["a", "<b id=x>b</b>", "c"])
    first, second, *_ = review.differences
    page = visit(replay_app(review))
    expect(page.locator(".plate .name")).to_have_text(["a", "<b id=x>b</b>", "c"])
    expect(page.locator("main [data-move]")).to_have_count(9)
    expect(page.locator("#ticks i")).to_have_count(len(review.differences))
    page.get_by_role("button", name="Next difference").click()
    expect(page.locator("mark")).to_contain_text("would have bid 0")
    expect(page.locator(".seat.acting")).to_have_attribute("aria-label", "a, just moved")
    page.keyboard.press("?")
    for text in ("A difference is", "tick under the slider", "gold outline", "chance of winning"):
        expect(page.locator("#help p:visible", has_text=text)).to_have_count(1)
    page.keyboard.press("Escape")
    page.keyboard.press("d")
    expect(page.locator("#slider")).to_have_value(str(second))
    page.get_by_role("button", name="Previous difference").click()
    expect(page.locator("#slider")).to_have_value(str(first))
    page.keyboard.press("PageDown")
    expect(page.locator("#heading")).to_have_text("Round 2 of 2, 2 cards")
    page.reload()
    expect(page.locator("#heading")).to_have_text("Round 2 of 2, 2 cards")
    page.keyboard.press("End")
    expect(page.locator("#status")).to_contain_text("Game over")
    assert page.locator("#x").count() == 0


def test_the_replay_of_an_unfinished_game_says_so(visit):
    page = visit(replay_app(Review(as_dealer(Rules()).record())))
    expect(page.locator("#verdict")).to_have_text("An unfinished game.")
    page.keyboard.press("End")
    expect(page.locator("#status")).to_contain_text("round 1 of 13: this game is unfinished.")


def test_a_replays_controls_stay_in_place_from_round_to_round(visit):
    page = visit(replay_app(replay_of(Rules(10, (1, 13), decks=3))))
    page.wait_for_selector(".plate")
    for size in (PHONE, SIDEWAYS, (1280, 800)):
        resize(page, size)
        places = []
        for key, heading in (("Home", "Round 1"), ("PageDown", "Round 2")):
            page.keyboard.press(key)
            expect(page.locator("#heading")).to_contain_text(heading)
            assert not page.evaluate(MISFITS)
            places.append(page.locator("#step-on").bounding_box())
        assert places[0] == places[1]


@pytest.mark.slow
@pytest.mark.parametrize("tab", ["chromium"], indirect=True)  # the markup is the same in both
def test_an_accessibility_audit_finds_nothing(visit):
    def audit(page):
        page.evaluate("document.adoptedStyleSheets = []")  # it reads the colours
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()

    page = seated(visit, as_dealer(Rules.preset("auction", hand_sizes=(1, 1))))
    expect(page.get_by_role("status")).to_have_text("Your bid.")
    expect(page.get_by_role("group", name="You, to move")).to_be_visible()
    audit(page)
    page.get_by_role("button", name="Bid 1").click()
    page.get_by_role("button", name="hearts", exact=True).click()
    page.wait_for_selector(CARDS)
    expect(page.get_by_role("status")).to_have_text("Your card.")
    expect(page.locator("[aria-live]")).to_contain_text("played")
    audit(page)
    finish_round(page)
    audit(page)
    for key in "?n":
        page.keyboard.press(key)
        page.wait_for_selector("dialog[open]")
        audit(page)
        page.keyboard.press("Escape")
    page = visit(replay_app(replay_of(Rules(3, (2,)))), PHONE)
    page.wait_for_selector(".plate")
    audit(page)
