"""Takes the manual's picture of the browser table. It needs `chromium` on the PATH.

python -m benchmarks.table [--picture docs/table.png]
"""

import shutil
from pathlib import Path

import tyro
from playwright.sync_api import sync_playwright

from ohhell_agents.table.server import listen, serving
from ohhell_agents.table.sitting import Sitting
from ohhell_agents.table.web import WebPlay
from ohhell_env import Rules


def late_choice(seed: int) -> Sitting | None:
    """Follows the hints to a real choice of card in the last round, if the game has one."""
    sitting = Sitting(Rules(), ["expert"], "expert", seed)
    while not sitting.game.over:
        now, advice = sitting.now(), sitting.hint()
        is_late = now.index == len(sitting.rules.hand_sizes) - 1 and len(now.trick) >= 2
        if is_late and len(advice.chances) >= 3 and max(advice.chances.values()) < 0.8:
            return sitting
        sitting.play(sitting.game.actions.id(advice.move))
    return None


def main(picture: Path = Path("docs/table.png")) -> None:
    app = WebPlay(next(filter(None, map(late_choice, range(100))))).app()
    with listen(0) as listener, serving(app, listener) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(address)
        page.get_by_role("button", name="Hint").click()
        page.wait_for_selector(".advised")
        page.mouse.move(0, 0)
        page.screenshot(path=picture, animations="disabled")


if __name__ == "__main__":
    tyro.cli(main)
