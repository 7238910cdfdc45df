"""How each held card really stands against the hidden hands. No policy ever sees this.

The network learns to guess it as a side task, and the critic reads it.
"""

from typing import Any

from ohhell_agents.models.cards_v1.feature_layout import (
    PLACES,
    blank_rows,
    place_of,
    record_of_floats,
    share_of,
)
from ohhell_env import Rules
from ohhell_env.engine.kernel import kernel
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import Floats, Games, Integers
from ohhell_env.engine.tricks import trump_suit

TRUTH = record_of_floats(
    can_cover=PLACES - 1,
    must_cover=PLACES - 1,
    void=PLACES - 1,
    can_trump=PLACES - 1,
    length=PLACES - 1,
)


def describe_truth(rules: Rules, views: Games, games: Games, lengths: Integers) -> Floats:
    """A row for each item of `features.describe`, which is zero for a bid or a call."""
    rows = blank_rows(int(lengths.sum()), TRUTH)
    _describe_all(spec_of(rules), views, games, lengths, rows.view(TRUTH))
    return rows


@kernel
def _describe_all(specs: Specs, views: Games, games: Games, lengths: Integers, rows: Any) -> None:
    spec, first = specs[0], 0
    for index in range(len(views)):
        view, game = views[index], games[index]
        suits, ranks, trumps = spec.suit[game.trump], spec.rank[game.trump], trump_suit(game)
        for seat in range(1, spec.players):
            place, share = place_of(spec, seat) - 1, share_of(spec, seat)
            owner = (seat + game.turn) % spec.players
            for slot in range(view.held[0]):
                card, row = view.hands[0, slot], rows[first + slot, 0]
                length = higher = ruffs = 0
                for theirs in range(game.held[owner]):
                    other = game.hands[owner, theirs]
                    length += suits[other] == suits[card]
                    higher += (suits[other] == suits[card]) & (ranks[other] > ranks[card])
                    ruffs += suits[other] == trumps
                row.can_cover[place] += share * (higher > 0)
                row.must_cover[place] += share * (0 < higher == length)
                row.void[place] += share * (length == 0)
                row.can_trump[place] += share * (length == 0 and ruffs > 0)
                row.length[place] += share * min(length, 4) / 2
        first += lengths[index]
