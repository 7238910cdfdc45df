"""An observation holds all that its seat has seen, and nothing else."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given

import ohhell_env
from ohhell_env import PRESETS, Game, Rules
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import MAX_KINDS, NOTHING, games_from_bytes, new_games
from ohhell_env.engine.viewing import count_unseen, read_views
from ohhell_env.rounds import describe_round
from tests import reference
from tests.env.playing import any_rules, play, positions, seeded, seeds, sights, table


def decode(game, observation):
    """Reads an observation as the table in docs/environment.md describes it."""
    rules = game.rules
    part = {name: values.tolist() for name, values in game.layout.split(observation).items()}
    cards = game.actions.names[: len(part["hand"])]

    def marked(values, labels=range(27)):
        assert set(values) <= {0, 1} and sum(values) <= 1
        return labels[values.index(1)] if 1 in values else None

    def counted(values):
        return Counter({card: n for card, n in zip(cards, values, strict=True) if n})

    suits = [*"CDHS", "joker"]
    return {
        "phase": marked(part["phase"], ["bid", "trump", "rebid", "play"]),
        "round": round(part["round"][0] * len(rules.hand_sizes)),
        "hand_size": marked(part["hand_size"]) + 1,
        "scores": [round(score * 100) for score in part["scores"]],
        **{name: marked(part[name]) for name in ("dealer", "leader", "turn")},
        "trump": marked(part["trump"], [*"CDHS", "none", "inversion"]),
        "first_bids": [marked(row) for row in part["first_bids"]] or [None] * rules.players,
        "bids": [marked(row) for row in part["bids"]],
        "tricks": [round(tricks * rules.peak) for tricks in part["tricks"]],
        "carried": round(sum(part["carried"]) * rules.peak),
        "voids": [{suits[n] for n, void in enumerate(row) if void} for row in part["voids"]],
        "shown": marked(part["shown"], cards),
        **{name: counted(part[name]) for name in ("hand", "trick", "played")},
        "log": [
            (round(seat * rules.players) - 1, cards[round(card * len(cards)) - 1])
            for seat, card in zip(part["log_seats"], part["log_cards"], strict=True)
            if seat or card
        ],
    }


@seeded(60)
@given(any_rules, seeds)
def test_an_observation_decodes_to_all_that_its_seat_has_seen(rules, seed):
    generator = random.Random(seed)
    deals = reference.random_deals(rules, 1, generator)
    expected, game = reference.Reference(rules, 1, deals), Game(rules, 0, dealer=1, deals=deals)
    while True:
        seat = generator.randrange(rules.players)
        seen = game.observe(seat)
        assert decode(game, seen["observation"]) == expected.seen_by(seat)
        allowed = {game.actions.name(action) for action in seen["action_mask"].nonzero()[0]}
        assert allowed == (expected.legal if seat == expected.turn else set())
        assert (game.layout.low <= seen["observation"]).all()
        assert (seen["observation"] <= game.layout.high).all()
        if game.over:
            break
        move = generator.choice(sorted(expected.legal))
        expected.play(move)
        play(game, move)


def test_no_bid_differs_from_a_bid_of_zero():
    game = play(table("2C", "3C", "4C", turned="AS"), "bid 0")
    bids = game.layout.split(game.observe(0)["observation"])["bids"]
    assert bids.tolist() == [[1, 0], [0, 0], [0, 0]]


def test_the_state_adds_the_other_hands_to_seat_zeros_observation():
    game = table("2C 3C", "AS AS", "2D 2C", turned="KS", decks=2)
    observation, hands = np.split(game.state(), [game.layout.size])
    assert np.array_equal(observation, game.observe(0)["observation"])
    assert {place: n for place, n in enumerate(hands) if n} == {51: 2, 52: 1, 52 + 13: 1}


def redeal_hidden_cards(rules, now, observer, generator):
    """Another deal that `observer` cannot tell from this one, unless it goes against a void."""
    unseen = Counter(reference.full_deck(rules))
    kept = [
        list((Counter(a) - Counter(b)).elements())
        for a, b in zip(now.dealt, now.hands, strict=True)
    ]
    kept[observer] = list(now.dealt[observer])
    if now.shown and now.hand_size * rules.players < rules.cards:
        unseen[now.shown] -= 1
    elif now.shown and now.shown not in kept[now.dealer]:
        kept[now.dealer].append(now.shown)
    unseen.subtract(card for hand in kept for card in hand)
    stock = list(unseen.elements())
    generator.shuffle(stock)
    hands = [hand + [stock.pop() for _ in range(now.hand_size - len(hand))] for hand in kept]
    generator.shuffle(hands[observer])
    return {"hands": hands, "turned": now.shown}


def test_redealing_hidden_cards_changes_no_observation_mask_or_info():
    generator, phases = random.Random(0), Counter()
    for seed in range(250):
        rules = Rules.preset(generator.choice(list(PRESETS)))
        rules = rules.replace(hand_sizes=[generator.choice([2, 4, rules.peak])])
        env, twin = ohhell_env.env(rules), ohhell_env.env(rules)
        env.reset(seed=seed)
        moves = []
        for _ in range(generator.randrange(3 * rules.players)):
            moves.append(generator.choice(env.game.legal_actions()))
            env.step(moves[-1])
        now, observer = env.game.round, generator.randrange(rules.players)
        deal = redeal_hidden_cards(rules, now, observer, generator)
        twin.reset(seed=seed + 1, options={"dealer": now.dealer, "deals": [deal]})
        for move in moves:
            if move not in twin.game.legal_actions():
                break  # the new deal goes against a void that the play has shown
            twin.step(move)
        else:
            assert sights(twin.game)[observer] == sights(env.game)[observer]
            assert (twin.infos, twin.agent_selection) == (env.infos, env.agent_selection)
            phases[now.phase] += twin.game.round.hands != now.hands
    assert phases["bid"] > 50 and phases["play"] > 50 and phases["rebid"] and phases["trump"]


def view_of(rules, observation):
    views = new_games(1)
    return (
        views[0] if read_views(spec_of(rules), observation[None], views, False) == NOTHING else None
    )


@seeded(60)
@given(any_rules, seeds)
def test_the_engines_view_equals_the_true_position(rules, seed):
    generator, players = random.Random(seed), rules.players
    for game in positions(Game(rules, seed), seed):
        observer = generator.choice([game.turn, generator.randrange(players)])
        view = view_of(rules, game.observe(observer)["observation"])
        assert view is not None
        if generator.random() > 0.1:
            continue
        true, seen = (
            game.round_seen_by(observer),
            describe_round(rules, games_from_bytes(view.tobytes())),
        )
        seats = [(observer + step) % players for step in range(players)]
        for field in ("index", "hand_size", "phase", "shown", "trump", "carried"):
            assert getattr(seen, field) == getattr(true, field)
        for field in ("first_bids", "bids", "tricks", "scores"):
            assert list(getattr(seen, field)) == [getattr(true, field)[seat] for seat in seats]
        for field in ("dealer", "turn", "declarer"):
            seat = getattr(seen, field)
            assert (None if seat is None else seats[seat]) == getattr(true, field)
        assert [(seats[seat], card) for seat, card in seen.trick] == list(true.trick)
        assert [seats[move.seat] for move in seen.moves] == [move.seat for move in true.moves]
        assert seen.dealt[0] == true.dealt[observer]
        moves = sorted(view["legal"][: view["legal_count"]])
        assert moves == (game.legal_actions() if observer == game.turn else [])


@pytest.mark.parametrize("preset", PRESETS)
def test_garbage_is_refused_or_read_as_a_possible_view(preset):
    """Under NUMBA_BOUNDSCHECK=1 this also shows that reading stays inside every array."""
    rules, generator = Rules.preset(preset), np.random.default_rng(0)
    poison = np.float32([0, 1, 1, 0.5, 0.03, -1, 2, 4, 300, 1e30, np.inf, -np.inf, np.nan])
    unseen, outcomes = np.zeros(MAX_KINDS, np.int8), Counter()
    for game in positions(Game(rules, 0)):
        observation = game.observe()["observation"]
        places = generator.integers(len(observation), size=generator.choice([1, 5, 30, 3000]))
        observation[places] = generator.choice(poison, len(places))
        view = view_of(rules, observation)
        outcomes[view is None] += 1
        if view is not None:
            count_unseen(spec_of(rules)[0], view, 0, unseen)
            assert unseen.min() >= 0 and view["held"].min() >= 0
            assert view["plays"] + view["held"].sum() == view["size"] * rules.players
            assert set(view["legal"][: view["legal_count"]]) <= set(range(len(game.actions)))
    assert outcomes[True] > 50 and outcomes[False] > 50


def test_a_view_may_not_hold_more_copies_of_a_card_than_exist():
    game = play(table("2C 3C", "4C 5C", turned="AS"), "bid 0, bid 0, 2C")
    observation = game.observe()["observation"]
    assert view_of(game.rules, observation) is not None
    game.layout.split(observation)["log_cards"][0] = (game.actions.id("4C") + 1) / 52
    assert view_of(game.rules, observation) is None
