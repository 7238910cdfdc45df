"""Cards, their names, and the packs they come in."""

import functools
import re
import unicodedata
from typing import NamedTuple

from ohhell_env.errors import UnknownMoveError, quoted

SUITS = "CDHS"
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")
SUIT_SYMBOLS = "♣♦♥♠"
RANKS = (*map(str, range(2, 16)), "J", "Q", "K", "A")
JOKER_SUIT = len(SUITS)
ALL_RANKS = 13  # of the standard deck

# For each pack: the highest number card in each suit, and whether there is a joker.
DECKS = {
    "standard": ((10, 10, 10, 10), False),
    "500": ((12, 13, 13, 12), True),
    "500-73": ((15, 15, 15, 15), True),
}

_SYMBOLS_TO_LETTERS = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")


class Card(NamedTuple):
    name: str
    suit: int  # an index into SUITS, or JOKER_SUIT
    rank: int  # an index into RANKS; the joker is above them all


@functools.cache
def pack(deck: str, ranks: int = ALL_RANKS, suits: int = len(SUITS)) -> tuple[Card, ...]:
    """The distinct cards of a deck, by suit and then rank. A card's index here is its action.

    `ranks` and `suits` shorten the standard deck to its top ranks in its first suits.
    """
    highest_numbers, has_joker = DECKS[deck]
    cards = []
    for suit, highest in enumerate(highest_numbers[:suits]):
        kept = [name for name in RANKS if not name.isdigit() or int(name) <= highest]
        cards += [Card(n + SUITS[suit], suit, RANKS.index(n)) for n in kept[ALL_RANKS - ranks :]]
    return (*cards, Card("JK", JOKER_SUIT, len(RANKS))) if has_joker else tuple(cards)


def plain(text: str) -> str:
    """Typed text in capitals without spaces, and with letters for suit symbols."""
    text = unicodedata.normalize("NFKC", text).translate(_SYMBOLS_TO_LETTERS)
    return "".join(text.upper().split())


def card_name(text: object) -> str:
    """The standard name of a card in any usual spelling: `qs`, `TH`, `10h`, `Q♠`, `♠Q`, `joker`."""
    if isinstance(text, str):
        name = plain(text)
        if name in ("JK", "JOKER", "🃏"):
            return "JK"
        if re.fullmatch(f"[{SUITS}].+", name):
            name = name[1:] + name[0]
        rank, suit = "10" if name[:-1] == "T" else name[:-1], name[-1:]
        if rank in RANKS and suit in SUITS:
            return rank + suit
    raise UnknownMoveError(f"{quoted(text)} is not a card; write a rank and a suit, like QS or 10H")
