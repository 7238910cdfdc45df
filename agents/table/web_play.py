"""The routes of a game in the browser. The game lives here, so a reload finds it as it was."""

import contextlib
import dataclasses
import functools
import secrets
from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ohhell_agents.table.guide import guide
from ohhell_agents.table.moments import with_symbol
from ohhell_agents.table.recorder import Recorder
from ohhell_agents.table.scenes import scene, score_sheet
from ohhell_agents.table.server import application, download, read_body, refusal
from ohhell_agents.table.sitting import PERSON, Sitting
from ohhell_env.errors import OhHellError, in_range, one_of, printable
from ohhell_env.rounds import Round
from ohhell_env.rules import MAX_PLAYERS, PRESETS, Rules


class WebPlay:
    """`seed` is the first game's, if it was given. Each new game takes the next number."""

    def __init__(
        self, sitting: Sitting, seed: int | None = None, recorder: Recorder | None = None
    ) -> None:
        self.sitting, self._seed, self._recorder = sitting, seed, recorder
        self._rules = {name: Rules.preset(name) for name in PRESETS}
        self._rules[sitting.rules.name] = sitting.rules
        self._chosen_rules = sitting.rules.name
        self._agents = sitting.agents_on_offer()
        self._ticket = secrets.token_hex(8)
        self._round_end: Round | None = None  # kept until the next move, for a page that reloads

    def app(self) -> Starlette:
        return application(
            [
                Route("/table", self._table),
                Route("/move", self._move, methods=["POST"]),
                Route("/hint", self._hint, methods=["POST"]),
                Route("/new", self._new_game, methods=["POST"]),
                Route("/record", self._record),
            ]
        )

    async def _table(self, request: Request) -> Response:
        return self._reply([self.sitting.now()])

    async def _move(self, request: Request) -> Response:
        body = await read_body(request)
        if body.get("ticket") != self._ticket:
            return _out_of_date()
        return self._advance(self.sitting.play(self.sitting.game.actions.id(body.get("move"))))

    async def _hint(self, request: Request) -> Response:
        if (await read_body(request)).get("ticket") != self._ticket:
            return _out_of_date()
        advice = self.sitting.hint()
        told = advice.told(with_symbol)
        costs = {move: cost.points for move, cost in advice.costs.items()}
        return JSONResponse(advice._asdict() | {"costs": costs, "told": told})

    async def _new_game(self, request: Request) -> Response:
        body = await read_body(request)
        if body.get("ticket") != self._ticket:
            return _out_of_date()
        name = one_of("rules", body.get("rules"), self._rules)
        players = in_range("players", body.get("players"), 2, MAX_PLAYERS)
        rules = _seating(self._rules[name], players)
        if not isinstance(body.get("opponents"), list):
            raise OhHellError("opponents must be a list of agents' names")
        opponents = [
            self._agents[one_of("agent", agent, self._agents)] for agent in body["opponents"]
        ]
        seed = None if self._seed is None else self._seed + 1
        self.sitting = self.sitting.successor(rules, opponents, seed)
        self._seed, self._chosen_rules = seed, name
        return self._advance(self.sitting.opening)

    async def _record(self, request: Request) -> Response:
        record = self.sitting.record()
        if self.sitting.game.over:
            return download(record)
        if len(record.rounds) == 1:
            raise OhHellError("there is no record to download until a round is finished")
        # The round in play holds hidden cards, and the seed gives them all away.
        return download(dataclasses.replace(record, seed=None, rounds=record.rounds[:-1]))

    def _advance(self, moments: Sequence[Round]) -> Response:
        # A ticket is good for one move or deal, so no double click or old tab makes another.
        self._ticket = secrets.token_hex(8)
        self._round_end = next((m for m in moments[:-1] if m.phase == "over"), None)
        if self._recorder:
            self._recorder.save(self.sitting)
        return self._reply(moments)

    def _reply(self, moments: Sequence[Round]) -> Response:
        sitting, rules = self.sitting, self.sitting.rules
        seen = functools.partial(scene, rules, names=sitting.names, open_seats=[PERSON])
        return JSONResponse(
            {
                "names": sitting.names,
                "handSizes": rules.hand_sizes,
                "mode": "play",
                "rules": self._chosen_rules,
                "ticket": self._ticket,
                "scenes": list(map(seen, moments)),
                "lastRound": self._round_end and seen(self._round_end),
                "underway": sitting.moves_made > 0 and not sitting.game.over,
                "guide": guide(rules),
                "choices": sitting.choices(),
                "sheet": score_sheet(sitting.game.finished_rounds),
                "notes": sitting.notes,
                "opponents": list(map(printable, sitting.opponents)),
                "menu": {
                    "rules": {name: _summary(offer) for name, offer in self._rules.items()},
                    "agents": list(self._agents),
                    "maxPlayers": MAX_PLAYERS,
                },
            }
        )


def _seating(rules: Rules, players: int) -> Rules:
    """`rules` for that many players, or a refusal for someone who has never seen a rules file."""
    with contextlib.suppress(OhHellError):
        return rules.replace(players=players)
    possible = []
    for count in range(2, MAX_PLAYERS + 1):
        with contextlib.suppress(OhHellError):
            possible.append(rules.replace(players=count).players)
    if players > max(possible) and players * rules.peak > rules.cards:
        raise OhHellError(
            f"there are too few cards for {players} players: "
            f"these rules seat at most {max(possible)}"
        )
    raise OhHellError(
        f"the scoring of these rules does not work for {players} players, "
        f"only for {', '.join(map(str, possible))}"
    )


def _summary(rules: Rules) -> dict[str, object]:
    scoring = rules.scoring if isinstance(rules.scoring, str) else "house"
    deck = f"{rules.cards} cards" + (f" ({rules.decks} decks)" if rules.decks > 1 else "")
    trump = " / ".join(rules.trump_rotation)
    return {"players": rules.players, "about": f"{deck}, {scoring} scoring, trump: {trump}"}


def _out_of_date() -> Response:
    return refusal(409, "the game has moved on since this page was drawn", stale=True)
