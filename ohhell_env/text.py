"""A round, a position or the rules as text, for `render()`, notebooks, prompts and the terminal."""

import io
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rich.cells import cell_len, set_cell_size

from ohhell_env.cards import ALL_RANKS, SUIT_NAMES, SUITS
from ohhell_env.engine.rewards import win_shares
from ohhell_env.errors import printable
from ohhell_env.rounds import Play, Position, Round
from ohhell_env.rules import Rules, default_names
from ohhell_env.rules_file import RulesLike, load_rules
from ohhell_env.scoring import Formulas

Face: TypeAlias = Callable[[str], str]  # how to write a card

TRUMP_WORDS: dict[str | None, str] = dict(zip(SUITS, SUIT_NAMES, strict=True)) | {
    "none": "none",
    "inversion": "inversion (twos high)",
    None: "to be named",
}
TASKS = {"bid": "bid", "trump": "name trump", "rebid": "bid again", "play": "play"}


@dataclass(frozen=True, repr=False)
class Snapshot:
    """It prints as plain ASCII, and a notebook draws it as a picture."""

    rules: Rules
    round: Round

    def __repr__(self) -> str:
        rules, now, names = self.rules, self.round, default_names(self.rules)
        return f"{table_text(rules, now, names)}\n{status(rules, now, names)}"

    def _repr_png_(self) -> bytes:
        from PIL import Image

        from ohhell_env.picture import draw_table

        Image.fromarray(draw_table(self)).save(content := io.BytesIO(), "png")
        return content.getvalue()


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
            f"Seat {each}: bid {bid}, took {position['tricks'][each]}, score {scores[each]}"
            for each, bid in enumerate("-" if bid is None else bid for bid in position["bids"])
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
    rules: Rules, now: Round, names: Sequence[str], face: Face = str, open_hands: bool = True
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
    return f"Round {now.index + 1} of {len(rules.hand_sizes)}, {counted(now.hand_size, 'card')}"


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


_NAMED_SCORINGS = {
    "exact": "A bid that you make scores 10 plus the bid. A miss scores nothing.",
    "basic": "A bid that you make scores 10 plus the bid. A miss scores 1 for each trick taken.",
    "penalty": "A bid that you make scores 10 plus the bid. A miss costs 1 for each trick over or "
    "under.",
    "progressive": "A bid that you make scores 10 plus its square, but a bid of 0 scores {zero} "
    "for each card in the hand. A miss scores 1 for each trick taken.",
}


def rules_text(rules: RulesLike = "river") -> str:
    """A rule set in words, for a person or a language model: the aim, the play and the scoring."""
    return "\n\n".join(f"{title}: {text}" for title, text in guide(load_rules(rules)).items())


def guide(rules: Rules) -> dict[str, str]:
    """A paragraph for each heading."""
    sections = {"Tricks": _tricks, "Trump": _trump, "Bidding": _bidding, "Scoring": _scoring}
    aim = (
        f"Oh Hell is a card game, here for {rules.players} players. In each round you look at your "
        "cards, bid how many tricks you will take, and try to take exactly that many. The highest "
        f"total after {counted(len(rules.hand_sizes), 'round')} wins. "
        f"Hand sizes: {_schedule(rules.hand_sizes)}."
    )
    return {"The aim": aim} | {title: " ".join(said(rules)) for title, said in sections.items()}


def _schedule(sizes: tuple[int, ...]) -> str:
    """Such as "7 down to 1 up to 7". A size in the middle of a rise or a fall is left out."""
    steps = [0, *(later - size for size, later in itertools.pairwise(sizes)), 0]
    text, skipped = "", False
    for size, (before, after) in zip(sizes, itertools.pairwise(steps), strict=True):
        if before == after and abs(before) == 1:
            skipped = True
        else:
            joint = f" {'up' if before > 0 else 'down'} to " if skipped else ", "
            text, skipped = f"{text}{joint}{size}", False
    return text.removeprefix(", ")


def _tricks(rules: Rules) -> list[str]:
    otherwise = "you may play any card"
    if rules.must_trump:
        otherwise = "you must play a trump if you hold one"
    leader = "The dealer" if rules.dealer_leads else "The player on the dealer's left"
    said = [
        f"A trick is one card from each player. {leader} plays first, which is called leading.",
        f"You must follow the suit led if you can, and otherwise {otherwise}.",
        "The highest trump wins, or else the highest card of the suit led. Aces are high, and the "
        "winner leads next.",
    ]
    if rules.break_trump and set(rules.trump_rotation) != {"none"}:
        said.append(
            "You may not lead a trump until one has been played in this round, unless you hold "
            "only trumps."
        )
    if rules.ranks < ALL_RANKS:
        said.append(f"The pack is short: its lowest rank is {rules.pack[0].name[:-1]}.")
    if rules.suits < len(SUIT_NAMES):
        said.append(f"The pack has only {', '.join(SUIT_NAMES[: rules.suits])}.")
    if rules.deck != "standard":
        said.append("Cards numbered above 10 rank below the jack. The joker is the highest trump.")
    if rules.decks > 1 and rules.duplicates == "first":
        said.append(f"There are {rules.decks} decks, and of identical cards the first is higher.")
    elif rules.decks > 1:
        said.append(
            f"There are {rules.decks} decks, and identical cards in a trick cancel: none of them "
            "can win. If no card can, the same player leads again and the next trick counts for "
            "both. Such a trick at the end of a round goes to its leader."
        )
    return said


def _trump(rules: Rules) -> list[str]:
    if rules.trump == "auction":
        said = ["The highest bidder names the trump suit. Of equal bids, the earliest wins."]
        if rules.allow_no_trump:
            said.append("That player may also name no trump.")
        if rules.allow_inversion:
            said.append("Naming inversion means no trump, with twos high and aces low.")
        return said
    if set(rules.trump_rotation) == {"none"}:
        return ["There is no trump suit."]
    said, rotation = [], rules.trump_rotation
    if len(set(rotation)) > 1:
        said.append(f"Trump changes each round, in this order: {', '.join(rotation)}.")
    elif "turn-up" not in rotation:
        said.append(f"The trump suit is {rotation[0]}.")
    if "turn-up" in rotation:
        opening = "In a turn-up round, a" if said else "A"
        said.append(f"{opening} card is turned up after the deal, and its suit is trump.")
        if rules.deck != "standard":
            said.append("If it is the joker, there is no trump suit.")
        rounds = zip(rules.hand_sizes, itertools.cycle(rotation))
        dealt = {size * rules.players for size, trump in rounds if trump == "turn-up"}
        if rules.cards in dealt and not rules.no_trump_at_peak:
            ending = "there is no trump" if rules.full_deal == "none" else "the dealer shows one"
            said.append(f"When no card is left, {ending}.")
    if rules.no_trump_at_peak:
        said.append(f"Rounds of {counted(rules.peak, 'card')} have no trump.")
    return said


def _bidding(rules: Rules) -> list[str]:
    if rules.bidding == "simultaneous":
        return ["Everyone bids in secret, and the bids are shown when all are in."]
    said = ["Everyone bids in turn, from the dealer's left."]
    if rules.trump == "auction":
        said.append("Once trump is named, all but the highest bidder bid again.")
    if rules.hook and rules.hook_from <= rules.peak:
        said.append(
            "The very last bid may not make the bids add up to the number of tricks, so somebody "
            "must miss."
        )
        if rules.hook_from > min(rules.hand_sizes):
            said.append(f"That holds only in rounds of {rules.hook_from} cards or more.")
    return said


def _scoring(rules: Rules) -> list[str]:
    if isinstance(rules.scoring, str):
        return [_NAMED_SCORINGS[rules.scoring].format(zero=rules.points(0, 0, 1))]
    if isinstance(rules.scoring, Formulas):
        formulas = f"A bid that you make scores {rules.scoring.made}. "
        formulas += f"A miss scores {rules.scoring.missed}."
        off = ["Here off is the number of tricks over or under the bid."]
        return [printable(" ".join(formulas.split())), *(off if "off" in formulas.lower() else [])]
    size = rules.peak
    made = ", ".join(str(rules.points(bid, bid, size)) for bid in range(size + 1))
    missed = ", ".join(str(rules.points(0, tricks, size)) for tricks in range(1, size + 1))
    return [
        f"With {counted(size, 'card')}, making a bid of 0, 1 and so on scores {made}.",
        f"Missing a bid of 0 by 1, 2 and so on scores {missed}.",
    ]
