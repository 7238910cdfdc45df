"""The action space of a rule set: cards first, then bids, then trump calls."""

import re
from typing import Any

from ohhell_env.cards import SUIT_NAMES, SUITS, card_name, plain
from ohhell_env.errors import UnknownMoveError, in_range, quoted
from ohhell_env.rules import Rules, once_for_each

TRUMPS = (*SUITS, "none", "inversion")

_TRUMP_SPELLINGS = {
    **{name.upper(): name for name in TRUMPS},
    **{name.upper(): suit for name, suit in zip(SUIT_NAMES, SUITS, strict=True)},
    **dict.fromkeys(("NT", "NO", "NOTRUMP", "NO-TRUMP"), "none"),
}


class Actions:
    """Converts between actions and their names. Identical cards share one action."""

    def __init__(self, rules: Rules) -> None:
        allowed = {"none": rules.allow_no_trump, "inversion": rules.allow_inversion}
        calls = (*SUITS[: rules.suits], *filter(allowed.get, allowed))
        self.calls = calls if rules.trump == "auction" else ()
        self.first_bid = len(rules.pack)
        self.first_call = self.first_bid + rules.peak + 1
        self.names = (
            *(card.name for card in rules.pack),
            *(f"bid {bid}" for bid in range(rules.peak + 1)),
            *(f"trump {trump}" for trump in self.calls),
        )
        self._ids = {name: action for action, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def name(self, action: Any) -> str:
        return self.names[in_range("an action", action, 0, len(self) - 1)]

    def id(self, name: object) -> int:
        """The action that `name` stands for, in any usual spelling."""
        if isinstance(name, str) and name in self._ids:
            return self._ids[name]
        if (standard := _standard_name(name)) not in self._ids:
            raise UnknownMoveError(f"there is no {quoted(standard)} under these rules")
        return self._ids[standard]

    def card(self, name: object) -> int:
        """Like `id`, for places where only a card will do."""
        action = self._ids.get(name, self.first_bid) if isinstance(name, str) else self.first_bid
        return action if action < self.first_bid else self.id(card_name(name))


@once_for_each
def actions_of(rules: Rules) -> Actions:
    """The names and numbers of a rule set's actions."""
    return Actions(rules)


def _standard_name(name: object) -> str:
    text = plain(name) if isinstance(name, str) else ""
    if text.startswith("BID"):
        if not (bid := re.fullmatch("BID([0-9]{1,4})", text)):
            raise UnknownMoveError(f"{quoted(name)} is not a bid; write one like 'bid 2'")
        return f"bid {int(bid[1])}"
    if text.startswith("TRUMP"):
        if not (trump := _TRUMP_SPELLINGS.get(text.removeprefix("TRUMP"))):
            choices = ", ".join(TRUMPS)
            raise UnknownMoveError(f"{quoted(name)} is not a trump; choose from {choices}")
        return f"trump {trump}"
    return card_name(name)
