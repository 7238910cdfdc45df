"""How many tricks a hand must take, and how many it can, however the cards lie and are played."""

from typing import Any

from ohhell_agents.scripted.heuristic_v1.chances import Notes, unseen_around
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import SUIT_COUNT, GameRecord
from ohhell_env.engine.tricks import trump_suit
from ohhell_env.jit.kernel import kernel, wide


@kernel
def fewest_tricks(spec: Spec, game: GameRecord, notes: Notes) -> Any:
    """For the rated hand of the seat that is bidding."""
    hand, trump = game.hands[game.turn], trump_suit(game)
    suits, ranks = spec.suit[game.trump], spec.rank[game.trump]
    fewest, stopped_suits, all_win_if_led, all_win = 0, 0, True, True
    for slot in range(game.size):
        card = wide(hand[slot])
        _, copies, threats = unseen_around(spec, game, notes, card)
        if suits[card] == trump:
            # Each unseen trump can beat only one of those that are at least as high as this.
            as_high = 0
            for other in hand[: game.size]:
                as_high += suits[other] == trump and ranks[other] >= ranks[card]
            fewest = max(fewest, as_high - threats - copies)
        else:
            threats += notes.in_suit[trump]
        all_win_if_led &= threats + copies * spec.cancel == 0
        all_win &= threats + copies == 0
        stopped_suits |= (threats + copies == 0) << suits[card]
    # With a winner in every suit that can be led, there is no discarding the first of them.
    stops_all = True
    for suit in range(SUIT_COUNT):
        stops_all &= notes.in_suit[suit] == 0 or stopped_suits >> suit & 1 == 1
    if (all_win_if_led and game.turn == game.leader) or (all_win and stops_all):
        return wide(game.size)
    return max(fewest, wide(stops_all))


@kernel
def most_tricks(spec: Spec, game: GameRecord, notes: Notes) -> Any:
    """For the rated hand of the seat that is bidding."""
    if spec.cancel:  # any card may be the one left standing
        return wide(game.size)
    trump, rivals = trump_suit(game), spec.players - 1
    can_get_lead, top_trumps = game.turn == game.leader, notes.in_suit[trump]
    for card in game.hands[game.turn, : game.size]:
        weaker, _, stronger = unseen_around(spec, game, notes, wide(card))
        can_get_lead |= weaker > 0 or spec.suit[game.trump, card] == trump
        if spec.suit[game.trump, card] == trump:
            top_trumps = min(top_trumps, stronger)
    # The top trumps that the stock has no room for are dealt, and fall at best all together.
    stock = -rivals * game.size
    for suit in range(SUIT_COUNT):
        stock += notes.in_suit[suit]
    return (game.size - (max(0, top_trumps - stock) + rivals - 1) // rivals) * can_get_lead
