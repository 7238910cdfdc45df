"""The network's inputs by name. Each record is a row of float32, whatever the rules."""

from ohhell_agents.models.layout import PLACES, record_of_floats, width_of

TABLE = record_of_floats(
    # The rules and the round
    phase=4,
    players=2,
    size=9,
    cards_left=9,
    no_trump=0,
    inversion=0,
    hook=0,
    cancel=0,
    extra_decks=0,
    dealt_share=0,  # of the unseen cards
    carried=0,
    sample_payoffs=5,
    # The table as a whole
    surplus=9,  # tricks wanted less tricks left, one-hot and as a number
    bids_to_come=0,
    after_me=3,  # seats yet to play to this trick: all, hungry ones, satisfied ones
    leads=0,
    plays_last=0,
    trump_led=0,
    trumped=0,
    best_card_holds=3,
    winner_need=4,
    unseen_trumps=0,
    # The observer's hand
    trump_length=7,
    side_lengths=5,
    estimate=0,  # of the tricks in it
    further_payoffs=5,
    # Each place
    bid=(PLACES, 5),
    bid_share=PLACES,
    need=(PLACES, 6),
    need_share=PLACES,
    needs_all=PLACES,
    cannot_make=PLACES,
    next_trick_pays=PLACES,
    at_stake=PLACES,
    dealer=PLACES,
    declarer=PLACES,
    has_played=PLACES,
    winning=PLACES,
    trumps_played=PLACES,
    likely_trumps=PLACES - 1,
    has_trump=PLACES - 1,
    likely_tops=PLACES - 1,
    likely_lows=PLACES - 1,
    void_in_led=PLACES - 1,
)

_CARD_FIELDS: dict[str, int | tuple[int, ...]] = {
    "is_card": 0,
    "trump": 0,
    "height": 0,
    "unseen_above": 5,  # one-hot up to three, and as a number
    "unseen_below": 2,
    "unseen_copies": 0,
    # The rest of its suit in the hand
    "length": 0,
    "singleton": 0,
    "mine_above": 2,
    "mine_below": 2,
    "lowest_height": 0,
    "highest_height": 0,
    # In this trick
    "legal": 0,
    "follows": 0,
    "takes_lead": 0,
    "wanted": 2,  # takes the lead when a trick is needed, and when none is
    "wins_now": 3,  # if the others try to win, try to lose, or play for their bids
    # If it were led, against each other place
    "wins_if_led": 3,
    "can_cover": PLACES - 1,
    "must_cover": PLACES - 1,
    "void": PLACES - 1,
    "can_trump": PLACES - 1,
    "likely_length": PLACES - 1,
}
CARD_WIDTH = width_of(record_of_floats(**_CARD_FIELDS))

MOVE = record_of_floats(
    **_CARD_FIELDS,
    is_bid=0,
    bid=9,
    bid_share=0,
    over_estimate=2,
    total=3,  # of the bids with this one, against the hand size
    payoffs=5,  # for two tricks under to two over
    chance_made=0,
    likely_payoff=0,
    repeats=0,  # the first pass's bid
    call=3,  # a suit, no trump, inversion
    call_length=2,
    call_strength=2,
)
