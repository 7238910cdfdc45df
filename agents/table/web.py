"""The routes of a game and of a replay in the browser, and what the page is told."""

import contextlib
import dataclasses
import functools
import secrets
from collections.abc import Collection, Iterable, Sequence

from ohhell_agents.table.saving import Recorder
from ohhell_agents.table.server import App, Fields, StalePageError, application
from ohhell_agents.table.sitting import PERSON, Review, Sitting
from ohhell_agents.table.words import tell, with_symbol
from ohhell_env import PRESETS, OhHellError, Record, Rules, text
from ohhell_env.errors import in_range, one_of, printable
from ohhell_env.files import whole_number
from ohhell_env.rounds import Round
from ohhell_env.rules import MAX_PLAYERS
from ohhell_env.text import guide


class WebPlay:
    """The game lives here, so a reload finds it as it was."""

    def __init__(self, sitting: Sitting, recorder: Recorder | None = None) -> None:
        self.sitting, self._recorder, self._chosen_rules = sitting, recorder, sitting.rules.name
        self._rules = {self._chosen_rules: sitting.rules} | {n: Rules.preset(n) for n in PRESETS}
        self._ticket = secrets.token_hex(8)
        self._round_end: Round | None = None  # kept until the next move, for a page that reloads

    def app(self) -> App:
        return application(
            {
                "GET /table": lambda _: self._reply([self.sitting.now()]),
                "GET /menu": lambda _: {name: self._offer(name) for name in self._rules},
                "GET /record": self._record,
                "POST /move": self._move,
                "POST /hint": self._hint,
                "POST /new": self._new_game,
            }
        )

    def _move(self, body: Fields) -> Fields:
        self._check_ticket(body)
        return self._advance(self.sitting.play(self.sitting.game.actions.id(body.get("move"))))

    def _hint(self, body: Fields) -> Fields:
        self._check_ticket(body)
        advice = self.sitting.hint()
        costs = {move: cost.points for move, cost in advice.costs.items()}
        return advice._asdict() | {"costs": costs, "told": advice.told(with_symbol)}

    def _new_game(self, body: Fields) -> Fields:
        self._check_ticket(body)
        name = one_of("rules", body.get("rules"), self._rules)
        rules = self._rules[name].replace(players=body.get("players"))
        if not isinstance(body.get("opponents"), list):
            raise OhHellError("opponents must be a list of agents' names")
        self.sitting = self.sitting.successor(rules, body["opponents"])
        self._chosen_rules = name
        return self._advance(self.sitting.opening)

    def _record(self, _: Fields) -> Record:
        record = self.sitting.record()
        if self.sitting.game.over:
            return record
        if len(record.rounds) == 1:
            raise OhHellError("there is no record to download until a round is finished")
        # The round in play holds hidden cards, and the seed gives them all away.
        return dataclasses.replace(record, seed=None, rounds=record.rounds[:-1])

    def _check_ticket(self, body: Fields) -> None:
        """A ticket is good for one move or deal, so no double click or old tab makes another."""
        if body.get("ticket") != self._ticket:
            raise StalePageError("the game has moved on since this page was drawn")

    def _offer(self, name: str) -> Fields:
        """Rules in brief, with the opponents for each number of players that they can seat."""
        rules, agents = self._rules[name], {}
        for players in range(2, MAX_PLAYERS + 1):
            with contextlib.suppress(OhHellError):
                agents[players] = self.sitting.menu(rules.replace(players=players))
        scoring = rules.scoring if isinstance(rules.scoring, str) else "house"
        deck = f"{rules.cards} cards" + (f" ({rules.decks} decks)" if rules.decks > 1 else "")
        about = f"{deck}, {scoring} scoring, trump: {' / '.join(rules.trump_rotation)}"
        return {"players": rules.players, "about": about, "agents": agents}

    def _advance(self, moments: Sequence[Round]) -> Fields:
        self._ticket = secrets.token_hex(8)
        self._round_end = next((m for m in moments[:-1] if m.phase == "over"), None)
        return self._reply(moments)

    def _reply(self, moments: Sequence[Round]) -> Fields:
        sitting = self.sitting
        seen = functools.partial(scene, sitting.rules, names=sitting.names, open_seats=[PERSON])
        return _facts(sitting, sitting.game.finished_rounds) | {
            "mode": "play",
            "rules": self._chosen_rules,
            "ticket": self._ticket,
            "scenes": list(map(seen, moments)),
            "lastRound": self._round_end and seen(self._round_end),
            "underway": sitting.moves_made > 0 and not sitting.game.over,
            "choices": sitting.choices(),
            "opponents": [printable(str(agent)) for agent in sitting.opponents],
            "resume": self._recorder and self._recorder.resume_command(),
        }


def replay_app(review: Review) -> App:
    table = _facts(review, review.sheet) | {
        "mode": "replay",
        "steps": len(review),
        "roundStarts": review.round_starts,
        "differences": list(review.differences),
        "verdict": review.verdict(),
        "unfinished": review.unfinished,
    }

    def step(path: Fields) -> Fields:
        number = in_range("step", whole_number(path["number"]), 0, len(review) - 1)
        moment = review.moment(number)
        reply = scene(review.rules, moment, review.names, range(review.rules.players))
        if advice := review.differences.get(number):
            told = advice.told(with_symbol, instead_of=moment.moves[-1].name)
            reply["difference"] = {"move": advice.move, "told": told}
        return reply

    record = review.record
    return application(
        {"GET /table": lambda _: table, "GET /record": lambda _: record, "GET /step/{number}": step}
    )


def _facts(table: Sitting | Review, finished_rounds: Iterable[Round]) -> Fields:
    columns = ("bids", "tricks", "points", "scores")
    return {
        "names": table.names,
        "handSizes": table.rules.hand_sizes,
        "guide": guide(table.rules),
        "notes": table.notes,
        "sheet": [{key: getattr(past, key) for key in columns} for past in finished_rounds],
    }


def scene(rules: Rules, moment: Round, names: Sequence[str], open_seats: Collection[int]) -> Fields:
    """A moment as JSON, with the hands of `open_seats` alone."""
    mover, move = moment.moves[-1] if moment.moves else (None, None)
    last = moment.finished_tricks[-1] if moment.finished_tricks else None
    laid = dict(moment.trick)
    public = ("phase", "dealer", "declarer", "turn", "shown", "trump", "carried")
    return {key: getattr(moment, key) for key in public} | {
        "heading": text.heading(rules, moment),
        "told": tell(rules, moment, names, with_symbol),
        "status": text.status(rules, moment, names),
        "round": moment.index,
        "handSize": moment.hand_size,
        "mover": mover,
        "move": move,
        "trumpWords": text.TRUMP_WORDS[moment.trump],
        "trick": text.cards_on_table(moment),
        "cancelled": text.cancelled(rules, text.cards_on_table(moment)),
        "trickOver": last is not None and not moment.trick,
        "lastTrick": last and last._asdict() | {"cancelled": text.cancelled(rules, last.plays)},
        "leaders": text.leaders(moment) if text.ends_game(rules, moment) else None,
        "seats": [
            {
                "bid": moment.bids[seat],
                "tricks": moment.tricks[seat],
                "score": moment.scores[seat],
                "sealed": seat in moment.sealed,
                "held": moment.hand_size - len(moment.finished_tricks) - (seat in laid),
                "hand": hand if seat in open_seats else None,
            }
            for seat, hand in enumerate(moment.hands)
        ],
    }
