import copy
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ohhell_env
from ohhell_env import Game, OhHellError, Rules, VectorEnv, vector
from ohhell_env.engine.dealing import next_seed
from tests.env.playing import any_rules, random_actions, seeded, seeds, sights

SHORT = {"hand_sizes": [3, 1, 2]}


def frozen(step):
    return [array.tobytes() for array in step]


def history(tables, step, steps=60):
    generator, seen = np.random.default_rng(0), []
    for _ in range(steps):
        step = tables.step(random_actions(step.action_mask, generator))
        seen.append(frozen(step))
    return seen


def started(count=3, **options):
    tables = VectorEnv(count, seed=0, **SHORT, **options)
    return tables, tables.reset()


@seeded(40)
@given(any_rules, seeds, st.sampled_from(["points", "relative", "win"]), st.booleans())
def test_it_plays_the_same_games_as_the_aec_environment(rules, seed, reward, skip_forced):
    tables = VectorEnv(2, rules, reward, seed=[1, seed], skip_forced=skip_forced)
    env = ohhell_env.env(rules, reward, skip_forced=skip_forced)
    env.reset(seed=seed)
    step, generator, games = tables.reset(), np.random.default_rng(seed), 0
    while games < 2:
        seen = env.last()[0]
        assert env.agent_selection == f"player_{step.seat[1]}"
        assert seen["observation"].tobytes() == step.observation[1].tobytes()
        assert seen["action_mask"].tobytes() == step.action_mask[1].tobytes()
        assert env.state().tobytes() == tables.state()[1].tobytes()
        actions = random_actions(step.action_mask, generator)
        step = tables.step(actions)
        env.step(actions[1])
        assert step.action_mask.any(axis=1).all()
        assert step.rewards[1].tolist() == list(env.rewards.values())
        assert step.scores[1].tolist() == list(env.game.scores)
        assert step.game_over[1] == env.game.over
        if step.round_over[1]:
            past = env.game.finished_rounds[-1]
            assert (tuple(step.bids[1]), tuple(step.tricks[1])) == (past.bids, past.tricks)
            assert step.hand_size[1] == past.hand_size
        if env.game.over:
            games += 1
            env.reset()


def test_rounds_and_games_end_when_they_should():
    (tables, step), endings = started(), []
    for move in range(1, 73):
        step = tables.step(step.action_mask.argmax(axis=1))
        if step.round_over.any():
            endings.append((move, step.round_over.all(), step.game_over.all()))
    expected = [(16, True, False), (24, True, False), (36, True, True)]
    assert endings == expected + [(move + 36, *flags) for move, *flags in expected]


@pytest.mark.parametrize("threads", [2, 3, 64])
def test_results_do_not_depend_on_the_thread_count(threads):
    one, many = (started(7, threads=count, skip_forced=True) for count in (1, threads))
    assert history(*many) == history(*one)


def test_a_reset_leaves_nothing_of_the_games_before():
    used, new = (VectorEnv(5, **SHORT) for _ in range(2))
    step = used.reset(1)
    while not step.round_over.any():
        step = used.step(step.action_mask.argmax(axis=1))
    assert all(map(np.array_equal, used.reset(2), new.reset(2)))


@pytest.fixture
def helpers(monkeypatch):
    """Lets a test put its own function around the work that a helper thread is given."""
    submit = ThreadPoolExecutor.submit

    def wrap(around):
        monkeypatch.setattr(ThreadPoolExecutor, "submit", lambda p, *job: submit(p, around, *job))

    return wrap


def test_each_thread_steps_its_own_share_at_the_same_time(helpers):
    (one, step), (three, _) = started(3000), started(3000, threads=3)
    actions, both, shares = step.action_mask.argmax(axis=1), threading.Barrier(2), []
    expected = frozen(one.step(actions))

    def together(advance, *share):
        both.wait(60)
        shares.append(share)
        return advance(*share)

    helpers(together)
    assert frozen(three.step(actions)) == expected
    assert sorted(shares) == [(1000, 2000), (2000, 3000)]


def test_an_exception_in_a_helper_thread_arrives(helpers):
    tables, _ = started(threads=3)
    helpers(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        tables.step([52] * 3)


@pytest.mark.parametrize("closed", [False, True])
def test_helper_threads_end_with_their_owner(closed):
    before = set(threading.enumerate())
    tables, _ = started(threads=2)
    (helper,) = set(threading.enumerate()) - before
    if closed:
        tables.close()
    else:
        del tables
    helper.join(60)
    assert not helper.is_alive()


@pytest.mark.parametrize("reuse", [True, False])
def test_a_tables_memory_is_counted_in_full(reuse):
    tracemalloc.start()
    tables = VectorEnv(20_000, "cancellation", reuse_arrays=reuse)
    steps = tables.reset(), tables.reset()
    arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
    taken = sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces([arrays]).traces)
    tracemalloc.stop()
    assert taken == pytest.approx(20_000 * vector.table_bytes(tables.rules, reuse), rel=0.04)
    assert (steps[0].observation is steps[1].observation) == reuse


@pytest.mark.parametrize("threads", [1, 2])
def test_a_steps_arrays_are_the_callers_to_keep_and_to_change(threads):
    options = {"hand_sizes": (1, 2), "seed": 0, "keep_last_views": True}
    fresh = VectorEnv(5, threads=threads, **options)
    reused, spoiled = VectorEnv(5, reuse_arrays=True, **options), VectorEnv(5, **options)
    kept, expected, generator = [fresh.reset()], [frozen(reused.reset())], np.random.default_rng(0)
    spoiled.reset()
    for _ in range(60):
        move = kept[-1].action_mask.argmax(axis=1), generator.random(5) < 0.7
        kept.append(fresh.step(*move))
        expected.append(frozen(reused.step(*move)))
        step = spoiled.step(*move)
        assert frozen(step) == expected[-1]
        for array in step:
            array[...] = 0
    assert list(map(frozen, kept)) == expected


def test_equal_seeds_give_equal_deals_whatever_is_played():
    tables = VectorEnv(3, seed=[5, 5, 6], **SHORT)
    step, generator = tables.reset(), np.random.default_rng(0)
    for _ in range(72):
        same, twin, other = (tables.game(table).round for table in range(3))
        assert same.dealt == twin.dealt != other.dealt
        step = tables.step(random_actions(step.action_mask, generator))


def test_a_table_does_not_depend_on_how_many_there_are():
    (large, step), (small, small_step) = started(1100), started(3)
    for _ in range(40):
        step = large.step(step.action_mask.argmax(axis=1))
        small_step = small.step(small_step.action_mask.argmax(axis=1))
        assert frozen(array[:3] for array in step) == frozen(small_step)


def test_reset_repeats_with_a_seed_and_moves_on_without():
    tables, step = started()
    first = frozen(step)
    history(tables, step)
    assert frozen(tables.reset(seed=0)) == first
    assert frozen(tables.reset()) != first


def test_a_game_can_start_at_a_later_round():
    tables = VectorEnv(2, seed=[4, 4], **SHORT)
    step = tables.reset(first_round=[0, 1])
    for _ in range(16):
        step = tables.step(step.action_mask.argmax(axis=1), where=[True, False])
    reached, begun = tables.game(0).round, tables.game(1).round
    assert (begun.index, begun.dealer, begun.dealt) == (1, reached.dealer, reached.dealt)
    assert begun.scores == (0, 0, 0, 0)


def test_tables_left_out_keep_their_observation_and_are_paid_nothing():
    tables, step = started(scoring="basic")
    for _ in range(16):
        step = tables.step(step.action_mask.argmax(axis=1))
    assert step.rewards.any(axis=1).all()
    before = step.observation.copy()
    step = tables.step([52, 999, -1], where=np.array([True, False, False]))
    assert (step.observation != before).any(axis=1).tolist() == [True, False, False]
    assert not step.rewards.any() and not step.round_over.any()


def test_where_may_be_one_of_the_steps_own_arrays():
    (tables, step), (twin, _) = started(), started()
    for _ in range(16):
        actions = step.action_mask.argmax(axis=1)
        step, _ = tables.step(actions), twin.step(actions)
    assert frozen(tables.step([52] * 3, where=step.round_over)) == frozen(twin.step([52] * 3))


@pytest.mark.parametrize(
    "clone", [VectorEnv.copy, copy.copy, lambda tables: pickle.loads(pickle.dumps(tables))]
)
def test_a_copy_continues_identically(clone):
    tables, step = started(threads=2)
    history(tables, step, 20)
    step = tables.step(np.zeros(len(tables), int), where=np.zeros(len(tables), bool))
    twin = clone(tables)
    assert history(twin, step) == history(tables, step)
    assert frozen(twin.reset()) == frozen(tables.reset())


def test_one_table_can_be_taken_out_as_a_game():
    tables = VectorEnv(2, seed=[3, 4])
    before = frozen(tables.reset())
    game = tables.game(1)
    assert sights(game) == sights(Game("river", 4))
    game.step(52)
    assert frozen(tables.step([0, 0], where=[False, False])) == before
    assert sights(tables.game(1)) != sights(game)


@pytest.mark.parametrize(
    "actions",
    [
        [52, 53, 54],
        range(52, 55),
        np.array([52, 53, 54], np.uint8),
        np.array([52, 53, 54], ">i8"),
        np.array([52, 0, 53, 0, 54])[::2],
        np.broadcast_to(np.array([52, 53, 54]), (3,)),
        torch.tensor([52, 53, 54], dtype=torch.int32),
        [np.int16(52), torch.tensor(53), 54],
    ],
)
def test_any_integers_are_actions(actions):
    assert frozen(started()[0].step(actions)) == frozen(started()[0].step(np.arange(52, 55)))


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([52, 52, 0], r"table 2: action 0 \(2C\) is illegal .* the legal actions are 52"),
        ([52, -1, 52], "table 1: action -1 is illegal"),
        ([52, 52 + 64, 52], "table 1: action 116 is illegal"),
        ([52, 52 + 2**64, 52], "table 1: action .* is illegal"),
        ([52, 52.0, 52], "table 1: .* must be an integer"),
        ([52, 52, True], "table 2: .* must be an integer"),
        ([52, [52], 52], "table 1: .* must be an integer"),
        (np.full(3, 52.0), "table 0: .* must be an integer"),
        (torch.full((3,), 52.0, dtype=torch.bfloat16), "table 0: .* must be an integer"),
        ([52, 52], r"must have shape \(3,\), not \(2,\)"),
        (np.full((3, 1), 52), "must have shape"),
        (52, "must have shape"),
    ],
)
@pytest.mark.parametrize("threads", [1, 2])
def test_one_bad_action_changes_no_table(actions, message, threads):
    tables, step = started(threads=threads)
    before = frozen(step), tables.games.tobytes()
    with pytest.raises(OhHellError, match=message):
        tables.step(actions)
    assert (frozen(step), tables.games.tobytes()) == before


def test_writing_into_the_mask_makes_no_action_legal():
    tables, step = started()
    step.action_mask[:] = 1
    with pytest.raises(OhHellError, match="table 0: action 0"):
        tables.step([0, 0, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VectorEnv(0), "tables must be from 1"),
        (lambda: VectorEnv(10**12), "tables must be from 1"),
        (lambda: VectorEnv(2, threads=0), "threads must be from 1"),
        (lambda: VectorEnv(2, reward="score"), "unknown reward"),
        (lambda: VectorEnv(2, seed=[1]), "1 entries for 2 tables"),
        (lambda: VectorEnv(2, seed=[1, -1]), "seed must be at least 0"),
        (lambda: VectorEnv(2).step([52, 52]), r"call reset\(\) first"),
        (lambda: VectorEnv(2).state(), r"call reset\(\) first"),
        (lambda: VectorEnv(2).reset(first_round=13), "first_round must be from 0 to 12"),
        (lambda: started()[0].step([52] * 3, where=[0, 1, 2]), "where must be 3 booleans"),
        (lambda: started()[0].game(3), "table must be from 0 to 2"),
    ],
)
def test_other_mistakes(call, message):
    with pytest.raises(OhHellError, match=message):
        call()


def test_last_views_are_those_of_the_game_as_its_round_ended():
    rules = Rules(players=3, hand_sizes=[2, 1])
    tables, game = VectorEnv(2, rules, seed=[4, 5], keep_last_views=True), Game(rules, 5)
    step, endings = tables.reset(), 0
    with pytest.raises(OhHellError, match="a round that just ended"):
        tables.last_views([1])
    while not game.over:
        actions = step.action_mask.argmax(axis=1)
        step = tables.step(actions)
        if game.step(actions[1]):
            views, endings = tables.last_views([1])[0], endings + 1
            assert (views == game.last_views()).all()
            own = game.layout.split(views[0])
            assert own["played"].sum() == 3 * game.finished_rounds[-1].hand_size
            assert (100 * own["scores"]).round().tolist() == list(game.scores)
    assert endings == 2 and (views[2] == game.observe(2)["observation"]).all()


def test_the_first_observation_shows_the_scores_to_start_from():
    tables = VectorEnv(1, seed=0)
    step = tables.reset(first_round=3, scores=[[10, 20, 30, 40]])
    seen = 100 * tables.layout.split(step.observation[0])["scores"]
    assert np.roll(seen.round(), step.seat[0]).tolist() == [10, 20, 30, 40]
    for scores in ([1, 2], 0.5, 10**9):
        with pytest.raises(OhHellError, match="scores must be"):
            tables.reset(scores=scores)


def test_some_tables_start_again_while_the_others_play_on():
    rules = Rules(players=2, hand_sizes=[1, 1])
    deals = [{"hands": [["AS"], ["2C"]], "turned": turned} for turned in ("7H", "8D")]
    tables = VectorEnv(3, rules, keep_last_views=True)
    with pytest.raises(OhHellError, match="reset"):
        tables.reset(where=[True, False, True])
    step = tables.step(tables.reset([0, 1, 2]).action_mask.argmax(axis=1))
    with pytest.raises(OhHellError, match="a finished round"):
        tables.game(0, ended=True)
    with pytest.raises(OhHellError, match="deal of round 1"):
        tables.reset(deals=[{}])
    bidding = tables.game(1)
    step = tables.reset([7, 8, None], where=[True, False, True], dealer=1, deals=deals)
    following = int(next_seed(np.uint64(2)))
    games = [Game(rules, 7, dealer=1, deals=deals), bidding]
    games.append(Game(rules, following, dealer=1, deals=deals))
    while not games[1].over:
        for table, game in enumerate(games):
            assert np.array_equal(step.observation[table], game.observe()["observation"])
            game.step(game.legal_actions()[0])
        step = tables.step(step.action_mask.argmax(axis=1))
    assert tables.game(1, ended=True).round == games[1].round
    tables.step(step.action_mask.argmax(axis=1))
    assert tables.game(0).round == Game(rules, int(next_seed(np.uint64(7)))).round
