"""A Minari data set of any agent's play: `python examples/minari_dataset.py --agent expert@2`.

The agent sits in every seat of many tables at once. Each seat's game is one episode of
`OhHell-v0` with that agent as its opponents, and `recover_environment()` gives that environment.
Open the result with `minari.load_dataset("ohhell/selfplay-v0")`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import minari
import numpy as np
import tyro
from minari.data_collector import EpisodeBuffer

from ohhell_agents import load
from ohhell_env import Rules, VectorEnv, load_rules

TABLES = 128  # games that are played, and held in memory, at once


def episodes(agent: Any, rules: Rules, seeds: Sequence[int]) -> Iterator[EpisodeBuffer]:
    """Plays the game of each seed, and yields an episode for each of its seats."""
    count, players = len(seeds), rules.players
    tables = VectorEnv(count, rules, seed=seeds, keep_last_views=True)
    # An agent with memory has a row of it for each seat of each table.
    memories = agent.new_memories(count * players) if hasattr(agent, "remember") else None
    memory_rows = np.arange(count * players).reshape(count, players)
    final = np.zeros((count, players, tables.layout.size), np.float32)
    step, playing, steps = tables.reset(), np.ones(count, bool), []
    while playing.any():
        seen, masks, seats = step.observation, step.action_mask, np.where(playing, step.seat, -1)
        recalled = [] if memories is None else [memories[memory_rows[playing, seats[playing]]]]
        actions = np.zeros(count, np.int64)
        actions[playing] = agent.act_batch(seen[playing], masks[playing], *recalled)
        step = tables.step(actions, where=playing)
        steps.append((seen, masks, seats, actions, step.rewards))
        if len(ended := np.flatnonzero(step.round_over)):
            final[ended] = tables.last_views(ended)
            if memories is not None:
                rows = memory_rows[ended].ravel()
                memories[rows] = agent.remember(memories[rows], np.concatenate(final[ended]))
        playing &= ~step.game_over

    seen, masks, seats, actions, rewards = map(np.stack, zip(*steps, strict=True))
    for table, seat in np.ndindex(count, players):
        turns = np.flatnonzero(seats[:, table] == seat)
        yield EpisodeBuffer(
            seed=seeds[table],
            # One more observation than actions. As in `OhHell-v0`, the last has a mask of ones.
            observations={
                "observation": np.vstack([seen[turns, table], final[table, seat]]),
                "action_mask": np.vstack([masks[turns, table], np.ones_like(masks[0, 0])]),
            },
            actions=actions[turns, table].tolist(),
            # A move earns all that its seat is paid before that seat's next turn.
            rewards=np.add.reduceat(rewards[:, table, seat], turns).tolist(),
            terminations=(turns == turns[-1]).tolist(),
            truncations=[False] * len(turns),
            infos={"seat": np.full(len(turns) + 1, seat)},
        )


def main(
    agent: str = "expert",
    rules: str = "river",
    games: int = 250,
    seed: int = 0,
    dataset_id: str = "ohhell/selfplay-v0",
) -> None:
    """Writes a data set into Minari's folder, which MINARI_DATASETS_PATH can move.

    Args:
        agent: Any agent's name. `expert@2` samples its moves, and so covers what follows mistakes.
        rules: A preset's name, or a rules file.
        games: Each gives one episode for each seat.
        seed: Of the agent and of the first game. The games' seeds count up from it.
        dataset_id: A name that Minari does not have yet.
    """
    played = load_rules(rules)
    player = load(agent, played, seed)
    env = gymnasium.make("ohhell_agents:OhHell-v0", opponents=agent, **played.to_dict())
    dataset = minari.create_dataset_from_buffers(
        dataset_id,
        [],
        env,
        eval_env=env,
        algorithm_name=agent,
        description=f"Oh Hell under the rules {rules}, with {agent} in every seat",
    )
    seeds = range(seed, seed + games)
    for first in range(0, games, TABLES):
        batch = episodes(player, played, seeds[first : first + TABLES])
        dataset.update_dataset_from_buffer(list(batch))
    print(
        f"{dataset_id}: {dataset.total_episodes:,} episodes and {dataset.total_steps:,} steps, "
        f"in {dataset.storage.data_path.parent}"
    )


if __name__ == "__main__":
    tyro.cli(main)
