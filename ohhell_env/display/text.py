"""A round or a position as text, for `render()`, notebooks, prompts and the terminal."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from rich.cells import cell_len, set_cell_size

from ohhell_env.cards import SUIT_NAMES, SUITS
from ohhell_env.engine.rewards import win_shares
from ohhell_env.rounds import Play, Position, Round
from ohhell_env.rules import Rules, default_names

TRUMP_WORDS: dict[str | None, str] = dict(zip(SUITS, SUIT_NAMES, strict=True)) | {
    "none": "none",
    "inversion": "inversion (twos high)",
    None: "to be named",
}
TASKS = {"bid": "bid", "trump": "name trump", "rebid": "bid again", "play": "play"}


class Shown(Protocol):
    """A game, or a snapshot of one."""

    @property
    def rules(self) -> Rules: ...
    @property
    def round(self) -> Round: ...


def render_text(game: Shown) -> str:
    """The table in plain ASCII."""
    names = default_names(game.rules)
    now = game.round
    return f"{table_text(game.rules, now, names)}\n{status(game.rules, now, names)}"


def position_text(position: Position) -> str:
    """A position for a person, a log or a language model. `actions.id` reads its legal moves."""
    seat, turn, scores = position["seat"], position["turn"], position["scores"]
    turned = f" ({position['turned']} was turned up)" if position["turned"] else ""
    made = [f"seat {s} {m}" for s, m in zip(position["movers"], position["moves"], strict=True)]
    lines = [
        *map(_earlier_round, position.get("finished") or ()),
        f"Oh Hell, round {position['round'] + 1}, {counted(len(position['hand']), 'card')} each.",
        f"You are seat {seat}, and seat {position['dealer']} dealt.",
        f"Trump: {TRUMP_WORDS[position['trump']]}{turned}",
        *(
            f"Seat {each}: bid {'-' if bid is None else bid}, took {tricks}, score {scores[each]}"
            for each, (bid, tricks) in enumerate(
                zip(position["bids"], position["tricks"], strict=True)
            )
        ),
        f"Moves so far: {', '.join(made) or 'none'}",
        *([f"This trick: {' '.join(position['trick'])}"] if position["trick"] else []),
        f"Your cards: {' '.join(position['held']) or 'none'}",
    ]
    if turn is None:
        lines.append("The round is over.")
    elif turn != seat:
        lines.append(f"Seat {turn} is to {TASKS[position['phase']]}.")
    else:
        lines.append(f"You are to {TASKS[position['phase']]}.")
        lines.append(f"Answer with one of: {', '.join(position['legal'])}")
    return "\n".join(lines)


def _earlier_round(past: Position) -> str:
    turned = f", and {past['turned']} was turned up" if past["turned"] else ""
    bids, tricks, scores = (" ".join(map(str, past[key])) for key in ("bids", "tricks", "scores"))
    return (
        f"Earlier, in round {past['round'] + 1}, seat {past['dealer']} dealt{turned}. "
        f"Your cards: {' '.join(past['hand'])}. Moves: {', '.join(past['moves'])}. "
        f"From seat 0 on, bids {bids}; tricks {tricks}; scores {scores}."
    )


def table_text(
    rules: Rules,
    now: Round,
    names: Sequence[str],
    *,
    open_hands: bool = True,
    face: Callable[[str], str] = str,
) -> str:
    """A heading and a line a seat. `face` restyles a card's name without changing its width."""
    shown = f" ({face(now.shown)} shown)" if now.shown else ""
    lines = [f"{heading(rules, now)}. Trump: {TRUMP_WORDS[now.trump]}{shown}"]
    width = max(map(cell_len, names))
    trick = "trick" if now.trick or not now.finished_tricks else "last"
    lines.append(f"  {'':{width}}    bid  took  score  {trick:5}  {'hand' if open_hands else ''}")
    played = dict(cards_on_table(now))
    for seat, name in enumerate(names):
        bid, card = now.bids[seat], played.get(seat, "")
        blank = "?" if seat in now.sealed else "-"
        lines.append(
            f"{'>' if seat == now.turn else ' '} {set_cell_size(name, width)} "
            f"{'D' if seat == now.dealer else ' '}  {blank if bid is None else bid:>3}  "
            f"{now.tricks[seat]:4}  {now.scores[seat]:5}  "
            f"{card and face(card)}{' ' * (5 - len(card))}  "
            f"{' '.join(map(face, now.hands[seat])) if open_hands else ''}"
        )
    if spent := cancelled(rules, cards_on_table(now)):
        lines.append(f"Cancelled: {' '.join(map(face, spent))}")
    if now.carried:
        lines.append(f"{counted(now.carried, 'dead trick')} carried to the next winner")
    return "\n".join(line.rstrip() for line in lines)


def heading(rules: Rules, now: Round) -> str:
    cards = counted(now.hand_size, "card")
    return f"Round {now.index + 1} of {len(rules.hand_sizes)}, {cards}"


def status(rules: Rules, now: Round, names: Sequence[str]) -> str:
    """Who is to do what, or who won."""
    if now.turn is not None:
        return f"{names[now.turn]} to {TASKS[now.phase]}"
    if not ends_game(rules, now):
        return "The round is over"
    best = [names[seat] for seat in leaders(now)]
    verb = "won" if len(best) == 1 else "shared the win"
    return f"Game over: {' and '.join(best)} {verb} with {counted(max(now.scores), 'point')}"


def cards_on_table(now: Round) -> tuple[Play, ...]:
    """The open trick. A finished one stays in view until the next lead."""
    if now.trick or not now.finished_tricks:
        return now.trick
    return now.finished_tricks[-1].plays


def cancelled(rules: Rules, plays: Sequence[Play]) -> list[str]:
    """The cards of a trick that a copy keeps from winning."""
    copies = Counter(card for _, card in plays) if rules.duplicates == "cancel" else Counter()
    return [card for card, count in copies.items() if count > 1]


def ends_game(rules: Rules, now: Round) -> bool:
    return now.phase == "over" and now.index == len(rules.hand_sizes) - 1


def leaders(now: Round) -> list[int]:
    return [seat for seat, share in enumerate(win_shares(now.scores)) if share]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


@dataclass(frozen=True, repr=False)
class Snapshot:
    """It prints as text, and a notebook draws it as a picture."""

    rules: Rules
    round: Round

    def __repr__(self) -> str:
        return render_text(self)

    def _repr_png_(self) -> bytes:
        from PIL import Image

        from ohhell_env.display.picture import draw_table

        Image.fromarray(draw_table(self)).save(content := io.BytesIO(), "png")
        return content.getvalue()
