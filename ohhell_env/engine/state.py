"""One game's state as a NumPy record. `games[1] = games[0]` clones a game.

This layout is private and never stored: files hold seeds, deals and moves.
"""

import numpy as np

from ohhell_env.cards import DECKS, JOKER_SUIT, pack
from ohhell_env.engine import Games
from ohhell_env.rules import MAX_DECKS, MAX_HAND, MAX_PLAYERS

MAX_KINDS = max(len(pack(deck)) for deck in DECKS)  # distinct cards
MAX_CARDS = MAX_KINDS * MAX_DECKS
MAX_MOVES = MAX_HAND + 1
SUIT_COUNT = JOKER_SUIT + 1

BID, CALL, REBID, PLAY, OVER = range(5)  # `phase`; OVER lasts until the next deal
NO_TRUMP, INVERSION, UNNAMED = range(JOKER_SUIT, JOKER_SUIT + 3)  # `trump`, after the four suits
NOTHING = -1  # no seat, card or bid

GAME = np.dtype(
    [
        ("seed", np.uint64),
        ("round", np.int32),
        ("size", np.int32),  # of this round's hands
        ("phase", np.int32),
        ("dealer", np.int32),
        ("turn", np.int32),
        ("leader", np.int32),  # of the open trick, or of the first while the seats bid
        ("declarer", np.int32),  # the auction's winner
        ("trump", np.int32),
        ("shown", np.int32),
        ("bids_left", np.int32),  # in this pass
        ("plays", np.int32),  # cards played this round
        ("trick_start", np.int32),  # where the open trick begins in the log
        ("carried", np.int32),  # dead tricks waiting for a winner
        ("legal_count", np.int32),
        ("legal", np.int8, MAX_MOVES),  # the actions open to `turn`, in no order
        ("bids", np.int8, MAX_PLAYERS),
        ("tricks", np.int8, MAX_PLAYERS),
        ("voids", np.int8, MAX_PLAYERS),  # a bit for each suit that the seat has shown it lacks
        ("held", np.int8, MAX_PLAYERS),  # how many cards the seat has left
        ("scores", np.int32, MAX_PLAYERS),
        ("first_bids", np.int8, MAX_PLAYERS),  # the auction's first pass
        ("winners", np.int8, MAX_HAND),  # of each finished trick; NOTHING for a dead one
        ("hands", np.int8, (MAX_PLAYERS, MAX_HAND)),  # the first `held` cards, in no order
        ("log_cards", np.int8, MAX_CARDS),
        ("log_seats", np.int8, MAX_CARDS),
        ("unseen", np.int8, MAX_KINDS),  # scratch, for checking a view
    ],
    align=True,
)
_BYTES = GAME.itemsize


def new_games(count: int) -> Games:
    zeros = bytearray(_BYTES) if count == 1 else np.zeros(count * _BYTES, np.uint8)
    return np.ndarray(count, GAME, zeros)  # several times quicker than np.zeros(count, GAME)


def games_from_bytes(data: bytes) -> Games:
    """Undoes `games.tobytes()`. The pair is far quicker than `copy`, which goes field by field."""
    return np.frombuffer(bytearray(data), GAME)
