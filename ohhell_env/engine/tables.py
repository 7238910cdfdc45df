"""The kernels that Python calls. Each takes arrays of records, for one table or for many."""

from typing import Any, NamedTuple, cast

from ohhell_env.engine import Flags, Floats, Games, Integers, Spec, Specs
from ohhell_env.engine.dealing import bids_are_hidden, next_seed, open_round
from ohhell_env.engine.moves import (
    apply_choice,
    first_deal,
    is_last_round,
    is_legal,
    list_legal,
    list_moves,
    next_round,
    start_game,
)
from ohhell_env.engine.rewards import write_rewards
from ohhell_env.engine.state import GAME, NOTHING, OVER
from ohhell_env.engine.tricks import binding_duty, led_suit
from ohhell_env.engine.viewing import write_mask, write_observation
from ohhell_env.jit.kernel import kernel, prefetch, wide
from ohhell_env.rules import MAX_HAND

ILLEGAL, ROUND_ENDED = -1, -2  # returned in place of a seat
FIRST_DEAL = -2  # given in place of an action

_FITS_IN_CACHE = 1024  # tables
_AHEAD, _LINE, _RECORD = 2, 64, GAME.itemsize  # tables to fetch ahead, and bytes
_AT = {name: field[1] for name, field in cast(Any, GAME.fields).items()}
_HANDS, _CARDS, _SEATS = _AT["hands"], _AT["log_cards"], _AT["log_seats"]

_brief = kernel(nogil=False)  # for work that is over in less time than it takes to release the GIL


class Step(NamedTuple):
    """What a `VectorEnv` returns: the caller's to keep, unless it has `reuse_arrays`."""

    observation: Floats  # (tables, size), as the seat to act sees it
    action_mask: Integers  # (tables, actions), never all zero
    seat: Integers  # (tables,)
    rewards: Floats  # (tables, players)
    round_over: Flags  # (tables,)
    game_over: Flags  # (tables,)
    scores: Integers  # (tables, players); the final ones where a game has just ended
    bids: Integers  # (tables, players), of the last round to end
    tricks: Integers  # (tables, players), of the last round to end
    hand_size: Integers  # (tables,), of the last round to end


@_brief
def begin(specs: Specs, games: Games, seed: Any, dealer: int, first_round: int) -> int:
    """Deals into a new record, with the seed's dealer for NOTHING. Returns the seat to act."""
    games[0].seed, games[0].round = seed, first_round
    first_deal(specs[0], games[0], dealer)
    return wide(games[0].turn)


@_brief
def play(specs: Specs, games: Games, action: int, skip_forced: bool) -> int:
    """Makes a move at table 0. Returns the next seat to act, ILLEGAL or ROUND_ENDED."""
    game = games[0]
    if not is_legal(game, action):
        return ILLEGAL
    apply_choice(specs[0], game, action, skip_forced)
    return ROUND_ENDED if game.phase == OVER else wide(game.turn)


@_brief
def observe(specs: Specs, games: Games, seat: int, observation: Floats, mask: Integers) -> None:
    """Writes what a seat of table 0 may know: the seat to act, for NOTHING."""
    seat = games[0].turn if seat == NOTHING else seat
    write_observation(specs[0], games[0], seat, observation)
    write_mask(games[0], seat, mask)


@_brief
def play_and_observe(
    specs: Specs, games: Games, action: int, skip_forced: bool, seen: Floats, mask: Integers
) -> int:
    """`play`, and then `observe` if the round goes on."""
    turn = play(specs, games, action, skip_forced)
    if turn >= 0:
        observe(specs, games, turn, seen, mask)
    return turn


@_brief
def round_rewards(specs: Specs, games: Games, reward: int, out: Floats) -> None:
    write_rewards(specs[0], games[0], reward, out)


@_brief
def begin_next(specs: Specs, games: Games) -> int:
    """Starts the game that follows from table 0's seed. Returns the seat to act."""
    start_game(specs[0], games[0], next_seed(games[0].seed), wide(0))
    return wide(games[0].turn)


@_brief
def deal_next(specs: Specs, games: Games) -> int:
    """Moves table 0 on from a finished round. Returns the seat to act, or NOTHING if none."""
    if is_last_round(specs[0], games[0]):
        return NOTHING
    next_round(specs[0], games[0])
    return wide(games[0].turn)


@kernel
def take_up_hands(specs: Specs, games: Games, shown: int) -> None:
    """Opens table 0's round on the hands that have been written into it."""
    open_round(specs[0], games[0], shown)
    list_legal(specs[0], games[0])


@kernel
def duty_and_suit_led(specs: Specs, games: Games) -> tuple[int, int]:
    return binding_duty(specs[0], games[0]), wide(led_suit(specs[0], games[0]))


@kernel
def moves_made(specs: Specs, games: Games, seats: Integers, actions: Integers) -> tuple[int, bool]:
    """Lists the moves of table 0's round. Returns how many, and whether they are hidden bids."""
    return list_moves(specs[0], games[0], seats, actions), bids_are_hidden(specs[0], games[0])


@kernel
def write_views(specs: Specs, games: Games, out: Floats) -> None:
    """Every seat's observation of each game, as (games, players, size)."""
    for table in range(len(games)):
        for seat in range(specs[0].players):
            write_observation(specs[0], games[table], seat, out[table, seat])


@kernel
def write_next_seeds(games: Games, out: Any) -> None:
    for table in range(len(games)):
        out[table] = next_seed(games[table].seed)


@kernel
def first_illegal(masks: Integers, actions: Integers, active: Flags) -> int:
    """The first active table whose action is not in its mask, or NOTHING. No flags mean all."""
    for table in range(len(actions)):
        action, counts = actions[table], len(active) == 0 or active[table]
        if counts and not (0 <= action < masks.shape[1] and masks[table, action]):
            return table
    return NOTHING


@kernel
def step_tables(
    specs: Specs,
    reward: int,
    skip_forced: bool,
    games: Games,
    endings: Games,
    actions: Integers,
    active: Flags,
    masks: Integers,
    out: Step,
    is_blank: bool,
    check: bool,
    start: int,
    end: int,
) -> int:
    """Makes a move at each active table from `start` to `end - 1`, and updates `out`.

    An action of NOTHING makes no move. Masks go to `masks`, and not to `out`, where a user could
    change them before the next actions are checked. With `check`, it first looks at all tables,
    and stops at an illegal action. Returns that table or NOTHING. Unless it is empty, `endings`
    keeps each table's last finished round. With `is_blank`, idle tables are observed too.
    """
    illegal = first_illegal(masks, actions, active) if check else NOTHING
    if illegal != NOTHING:
        return illegal
    spec = specs[0]
    for table in range(max(start, 0), end):  # `max` spares each index the test for its sign
        if len(games) > _FITS_IN_CACHE and table + _AHEAD < end:
            _fetch(spec, games, out.observation, table + _AHEAD, is_blank or active[table + _AHEAD])
        game = games[table]
        if active[table] and actions[table] >= 0:
            apply_choice(spec, game, actions[table], skip_forced)
        elif active[table] and actions[table] == FIRST_DEAL:  # its own kernel would compile slowly
            first_deal(spec, game, wide(NOTHING))
        ended = out.round_over[table] = game.phase == OVER
        out.game_over[table] = ended and is_last_round(spec, game)
        for seat in range(spec.players):
            out.rewards[table, seat], out.scores[table, seat] = 0, game.scores[seat]
        if ended:
            if len(endings):
                endings[table] = game
            write_rewards(spec, game, reward, out.rewards[table])
            out.hand_size[table] = game.size
            for seat in range(spec.players):
                out.bids[table, seat], out.tricks[table, seat] = game.bids[seat], game.tricks[seat]
            if out.game_over[table]:
                start_game(spec, game, next_seed(game.seed), wide(0))
            else:
                next_round(spec, game)
        if active[table] or is_blank:
            turn = out.seat[table] = wide(game.turn)
            write_observation(spec, game, turn, out.observation[table])
            write_mask(game, turn, masks[table])
    return NOTHING


@kernel
def _fetch(spec: Spec, games: Games, observations: Floats, table: int, is_observed: bool) -> None:
    """Starts to load the busy parts of a table, so that its step need not wait for memory."""
    record, row = table * _RECORD, 4 * spec.observation_size
    for offset in range(0, _HANDS + spec.players * MAX_HAND, _LINE):
        prefetch(games, record + offset)
    for offset in (_CARDS, _CARDS + _LINE, _SEATS):
        prefetch(games, record + offset)
    for offset in range(0, row if is_observed else 0, _LINE):
        prefetch(observations, table * row + offset)
