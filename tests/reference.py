"""Oh Hell in slow, plain Python, to check the engine against. It shares no code with it.

Cards and moves are names. Of `Rules` it reads only the fields.
"""

from collections import Counter

ORDER = [*map(str, range(2, 16)), "J", "Q", "K", "A"]


def full_deck(rules):
    extra = {
        "standard": [],
        "500": [rank + suit for rank in ("11", "12") for suit in "CDHS"] + ["13H", "13D", "JK"],
        "500-73": [str(rank) + suit for rank in range(11, 16) for suit in "CDHS"] + ["JK"],
    }[rules.deck]
    ranks = (ORDER[:9] + ORDER[-4:])[-rules.ranks :]
    usual = [rank + suit for rank in ranks for suit in "CDHS"[: rules.suits]]
    return (usual + extra) * rules.decks


def shows_a_card(rules, index):
    size, trump = rules.hand_sizes[index], rules.trump
    trump = trump if isinstance(trump, str) else trump[index % len(trump)]
    if trump != "turn-up" or (rules.no_trump_at_peak and size == max(rules.hand_sizes)):
        return False
    return size * rules.players < len(full_deck(rules)) or rules.full_deal == "dealer-card"


def random_deals(rules, first_dealer, generator):
    """A deal for each round, in the form that `reset` takes."""
    deals = []
    for index, size in enumerate(rules.hand_sizes):
        stock = full_deck(rules)
        generator.shuffle(stock)
        deal = {"hands": [[stock.pop() for _ in range(size)] for _ in range(rules.players)]}
        if shows_a_card(rules, index):
            dealers_hand = deal["hands"][(first_dealer + index) % rules.players]
            deal["turned"] = (stock or dealers_hand)[-1]
        deals.append(deal)
    return deals


def points(rules, bid, tricks, size):
    if hasattr(rules.scoring, "made"):  # the tests' own formulas, so Python may work them out
        formula = rules.scoring.made if bid == tricks else rules.scoring.missed
        names = {"bid": bid, "tricks": tricks, "off": abs(bid - tricks), "hand_size": size}
        return round(eval(str(formula).replace("^", "**"), names | {"players": rules.players}))
    if not isinstance(rules.scoring, str):
        return rules.scoring[size - 1][bid][tricks]
    if bid != tricks:
        missed = {"exact": 0, "basic": tricks, "progressive": tricks, "penalty": -abs(bid - tricks)}
        return missed[rules.scoring]
    if rules.scoring != "progressive":
        return 10 + bid
    if bid > 0:
        return 10 + bid * bid
    if rules.zero_multiplier is None:
        return max(1, 12 // rules.players) * size
    return rules.zero_multiplier * size


class Reference:
    """A game on given deals: `turn` must `play` one of `legal`, until `over`."""

    def __init__(self, rules, dealer, deals):
        self.rules, self.scores, self.over = rules, [0] * rules.players, False
        self.paid = None  # the points of the round that the last move ended, if it did
        self._script = self._game(dealer, deals)
        next(self._script)

    def play(self, move):
        assert move in self.legal
        self.paid = None
        try:
            self._script.send(move)
        except StopIteration:
            self.over, self.phase, self.turn, self.legal = True, None, None, set()

    def _ask(self, phase, seat, legal):
        self.phase, self.turn, self.legal = phase, seat, set(legal)
        return (yield)

    def _from(self, seat):
        return [(seat + step) % self.rules.players for step in range(self.rules.players)]

    def _game(self, first_dealer, deals):
        players = self.rules.players
        for index, size in enumerate(self.rules.hand_sizes):
            self.round, self.size = index, size
            self.dealer = (first_dealer + self.round) % players
            self.leader = self.dealer if self.rules.dealer_leads else (self.dealer + 1) % players
            self.hands = [list(hand) for hand in deals[self.round]["hands"]]
            self.shown = deals[self.round].get("turned")
            self.first_bids, self.bids = [None] * players, [None] * players
            self.tricks, self.voids = [0] * players, [set() for _ in range(players)]
            self.log, self.trick, self.carried = [], [], 0
            yield from self._bidding()
            for _ in range(self.size):
                yield from self._trick()
            outcomes = zip(self.bids, self.tricks, strict=True)
            self.paid = [points(self.rules, bid, tricks, self.size) for bid, tricks in outcomes]
            self.scores = [old + new for old, new in zip(self.scores, self.paid, strict=True)]

    def _bidding(self):
        rules, order = self.rules, self._from(self.dealer + 1)
        hook = rules.hook and self.size >= rules.hook_from and rules.bidding == "turns"
        if rules.trump != "auction":
            self.trump = "none"
            if self.shown not in (None, "JK"):
                self.trump = self.shown[-1]
            peak_is_plain = rules.no_trump_at_peak and self.size == max(rules.hand_sizes)
            fixed = rules.trump
            if not isinstance(fixed, str):
                fixed = (fixed * len(rules.hand_sizes))[self.round]
            if fixed in ("clubs", "diamonds", "hearts", "spades") and not peak_is_plain:
                self.trump = fixed[0].upper()
            yield from self._pass("bid", order, hook)
            return
        self.trump = None
        yield from self._pass("bid", order, hook=False)
        winner = max(order, key=lambda seat: self.bids[seat])
        calls = [*"CDHS"[: rules.suits]]
        calls += ["none"] * rules.allow_no_trump + ["inversion"] * rules.allow_inversion
        call = yield from self._ask("trump", winner, (f"trump {call}" for call in calls))
        self.trump = call.removeprefix("trump ")
        yield from self._pass("rebid", [seat for seat in order if seat != winner], hook)

    def _pass(self, phase, seats, hook):
        for seat in seats:
            bids = range(self.size + 1)
            if hook and seat == seats[-1]:
                others = sum(self.bids[other] for other in self._from(seat)[1:])
                bids = [bid for bid in bids if bid + others != self.size]
            move = yield from self._ask(phase, seat, (f"bid {bid}" for bid in bids))
            self.bids[seat] = int(move.removeprefix("bid "))
            if self.trump is None:
                self.first_bids[seat] = self.bids[seat]

    def _trump_suit(self):
        return self.trump if self.trump in ("C", "D", "H", "S") else "joker"

    def _suit(self, card):
        return self._trump_suit() if card == "JK" else card[-1]

    def _height(self, card):
        if card == "JK":
            return 100
        return ORDER.index(card[:-1]) * (-1 if self.trump == "inversion" else 1)

    def _trick(self):
        seats = self._from(self.leader)
        for seat in seats:
            hand, led = self.hands[seat], self._suit(self.trick[0]) if self.trick else None
            following = [card for card in hand if self._suit(card) == led]
            must_trump = self.rules.must_trump and led and not following
            trumps = [
                card for card in hand if must_trump and self._suit(card) == self._trump_suit()
            ]
            unbroken = self.rules.break_trump and not led and self.trump in [*"CDHS"]
            unbroken = unbroken and all(self._suit(card) != self.trump for _, card in self.log)
            plain = [card for card in hand if unbroken and self._suit(card) != self.trump]
            card = yield from self._ask("play", seat, following or trumps or plain or hand)
            if unbroken and not plain:
                self.voids[seat] |= set("CDHS"[: self.rules.suits]) - {self.trump}
            if led and not following:
                self.voids[seat].add(led)
            if (
                must_trump
                and not trumps
                and (self.trump in [*"CDHS"] or self.rules.deck != "standard")
            ):
                self.voids[seat].add(self._trump_suit())
            hand.remove(card)
            self.trick.append(card)
            self.log.append((seat, card))
        standing = self.trick
        if self.rules.duplicates == "cancel":
            standing = [card for card, copies in Counter(self.trick).items() if copies == 1]
        rivals = [card for card in standing if self._suit(card) == self._trump_suit()]
        rivals = rivals or [card for card in standing if self._suit(card) == led]
        if rivals:
            self.leader = seats[self.trick.index(max(rivals, key=self._height))]
        if rivals or not self.hands[0]:
            self.tricks[self.leader] += self.carried + 1
            self.carried = 0
        else:
            self.carried += 1
        self.trick = []

    def seen_by(self, observer):
        """All that a seat has seen, with seats counted from its own."""
        seats = self._from(observer)
        secret = self.rules.bidding == "simultaneous" and self.phase == "bid"
        played = [card for _, card in self.log]
        return {
            "phase": self.phase,
            "round": self.round,
            "hand_size": self.size,
            "scores": [self.scores[seat] for seat in seats],
            "dealer": seats.index(self.dealer),
            "leader": seats.index(self.leader),
            "turn": None if self.over else seats.index(self.turn),
            "trump": self.trump,
            "first_bids": [self.first_bids[seat] for seat in seats],
            "bids": [None if secret and seat != observer else self.bids[seat] for seat in seats],
            "tricks": [self.tricks[seat] for seat in seats],
            "carried": self.carried,
            "voids": [set(self.voids[seat]) for seat in seats],
            "hand": Counter(self.hands[observer]),
            "shown": self.shown,
            "trick": Counter(self.trick),
            "played": Counter(played[: len(played) - len(self.trick)]),
            "log": [(seats.index(seat), card) for seat, card in self.log],
        }
