"""What searches share: their seeds, and the heuristic as a stand-in for every seat."""

import hashlib

from ohhell_agents.scripted.heuristic_v1.agent import choose_move
from ohhell_agents.scripted.heuristic_v1.chances import Notes
from ohhell_env.engine.bidding import has_hidden_bid
from ohhell_env.engine.moves import apply_move
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import OVER, Floats, GameRecord
from ohhell_env.jit.kernel import kernel


def seed_for(observation: Floats, seed: int) -> int:
    """A search's seed, which makes its move independent of the batch and of earlier calls."""
    digest = hashlib.blake2b(observation.tobytes(), digest_size=8, key=seed.to_bytes(8, "little"))
    return int.from_bytes(digest.digest(), "little")


@kernel
def fill_hidden_bids(spec: Spec, game: GameRecord, notes: Notes) -> None:
    """Makes each bid that seat 0 cannot see the one that the heuristic would make on that hand."""
    turn = game.turn
    for seat in range(1, spec.players):
        if has_hidden_bid(spec, game, seat):
            game.turn = seat  # with no hook, every seat has the same legal bids
            game.bids[seat] = choose_move(spec, game, notes) - spec.first_bid
            game.turn = turn


@kernel
def play_out(spec: Spec, game: GameRecord, notes: Notes) -> None:
    """Finishes the round with the heuristic in every seat."""
    while game.phase != OVER:
        apply_move(spec, game, choose_move(spec, game, notes))
