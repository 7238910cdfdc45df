"""Self-play PPO in one file, in CleanRL's style: `python examples/selfplay_ppo.py`.

One network plays every seat of a `VectorEnv`, and each round is an episode. What differs from
single-agent PPO is all in `advantages_by_seat`. Any command takes the saved policy:
`ohhell evaluate selfplay_ppo.safetensors --model examples.selfplay_ppo:Agent`.
"""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tyro
from torch import Tensor, nn
from torch.distributions import Categorical

from ohhell_agents import load, play_match, save_policy
from ohhell_agents.models import features
from ohhell_env import Rules, VectorEnv

TABLE, CARD, MOVE = 192, 48, 80  # the widths of `features`
WIDTH = 64


@dataclass
class Args:
    rules: str = "river"
    """A preset's name, or a rules file."""
    seed: int = 0
    total_timesteps: int = 2_000_000
    num_envs: int = 128
    """Tables that play at once."""
    num_steps: int = 64
    """Moves at each table between updates."""
    learning_rate: float = 3e-3
    """It falls in a straight line to zero."""
    gae_lambda: float = 0.6
    num_minibatches: int = 8
    update_epochs: int = 2
    clip_coef: float = 0.2
    ent_coef: float = 0.03
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    reward_scale: float = 0.1
    """A made bid is worth about 10 points."""
    out: Path = Path("selfplay_ppo.safetensors")
    games: int = 500
    """Sequences of deals in the closing match against `heuristic`."""


class Agent(nn.Module):
    """Scores each legal move with the same weights. A move's place among them is its slot."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.rules, self.num_actions = rules, len(VectorEnv(1, rules).actions)
        self.context = nn.Sequential(
            nn.Linear(TABLE + CARD, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.move = nn.Linear(MOVE, WIDTH)
        self.actor = nn.Sequential(
            nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1)
        )
        self.critic = nn.Sequential(
            nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1)
        )

    def encode(self, observations: Any) -> tuple[Tensor, Tensor, Tensor]:
        """The table with the hand, each slot's move, and each slot's action or -1."""
        table, cards, moves, actions = map(torch.from_numpy, features(self.rules, observations))
        return torch.cat([table, cards.sum(1)], dim=1), moves, actions

    def policy_and_value(
        self, table: Tensor, moves: Tensor, actions: Tensor
    ) -> tuple[Categorical, Tensor]:
        context = self.context(table)
        logits = self.actor(self.move(moves) + context[:, None])[..., 0]
        policy = Categorical(logits=logits.masked_fill(actions < 0, -1e9), validate_args=False)
        return policy, self.critic(context)[:, 0]

    def forward(self, observations: Tensor) -> Tensor:
        """A logit for each of the game's actions, which is what `save_policy` asks for."""
        table, moves, actions = self.encode(observations)
        by_slot: Tensor = self.policy_and_value(table, moves, actions)[0].logits
        # An empty slot has the action -1, and so lands in a column that is cut off.
        logits = by_slot.new_zeros(len(by_slot), 1 + self.num_actions)
        return logits.scatter(1, actions + 1, by_slot)[:, 1:]


def advantages_by_seat(
    seats: Tensor, values: Tensor, rewards: Tensor, round_over: Tensor, gae_lambda: float
) -> tuple[Tensor, Tensor]:
    """Undiscounted GAE along each seat's own decisions, and which of the estimates are known.

    `rewards` is (steps, tables, players), and the rest are (steps, tables). The next step at a
    table is usually another seat's, and a seat is paid on whichever step ends the round. So going
    backwards, each seat of each table carries its own target. A seat's last decision in a round
    that the rollout cut short has no target, and only lends its value to the earlier ones.
    """
    advantages, known = torch.zeros_like(values), torch.zeros_like(round_over)
    target = torch.zeros_like(rewards[0])
    has_target = torch.zeros_like(target, dtype=torch.bool)
    tables = torch.arange(len(target))
    for t in reversed(range(len(values))):
        target[round_over[t]] = 0
        has_target[round_over[t]] = True
        target += rewards[t]
        mover = tables, seats[t]
        known[t] = has_target[mover]
        advantages[t] = (target[mover] - values[t]) * known[t]
        target[mover] = values[t] + gae_lambda * advantages[t]
        has_target[mover] = True
    return advantages, known


def main(args: Args) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    envs = VectorEnv(args.num_envs, args.rules, "relative", args.seed, skip_forced=True)
    agent = Agent(envs.rules)
    optimizer = torch.optim.Adam(agent.parameters(), eps=1e-5)
    batch_size = args.num_envs * args.num_steps
    num_iterations = max(1, args.total_timesteps // batch_size)
    # Tables that start at different rounds put every hand size into each batch.
    step = envs.reset(first_round=np.arange(args.num_envs) % len(envs.rules.hand_sizes))
    start = time.perf_counter()

    for iteration in range(num_iterations):
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - iteration / num_iterations)

        # Play. Each step is one decision at each table, by whichever seat is to act there.
        rollout = []
        for _ in range(args.num_steps):
            table, moves, actions = agent.encode(step.observation)
            with torch.no_grad():
                policy, value = agent.policy_and_value(table, moves, actions)
            slot, seat = policy.sample(), torch.tensor(step.seat)
            step = envs.step(actions[torch.arange(args.num_envs), slot])
            outcome = seat, value, torch.tensor(step.rewards), torch.tensor(step.round_over)
            rollout.append((table, moves, actions, slot, policy.log_prob(slot), *outcome))
        *decisions, seats, values, rewards, round_over = map(
            torch.stack, zip(*rollout, strict=True)
        )

        advantages, known = advantages_by_seat(
            seats, values, rewards * args.reward_scale, round_over, args.gae_lambda
        )
        batch = [each[known] for each in (*decisions, advantages, advantages + values)]

        # Learn. From here on it is ordinary PPO.
        for _ in range(args.update_epochs):
            for rows in torch.randperm(len(batch[0])).chunk(args.num_minibatches):
                *inputs, slot, old_log_prob, advantage, returns = (each[rows] for each in batch)
                policy, value = agent.policy_and_value(*inputs)
                ratio = (policy.log_prob(slot) - old_log_prob).exp()
                advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
                clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
                pg_loss = -torch.min(ratio * advantage, clipped * advantage).mean()
                v_loss = 0.5 * (value - returns).square().mean()
                entropy = policy.entropy().mean()

                optimizer.zero_grad()
                (pg_loss + args.vf_coef * v_loss - args.ent_coef * entropy).backward()
                nn.utils.clip_grad_norm_(agent.parameters(), args.max_grad_norm)
                optimizer.step()

        if (iteration + 1) % max(1, num_iterations // 10) == 0:
            steps = (iteration + 1) * batch_size
            print(
                f"steps={steps:,} bids_made={(step.bids == step.tricks).mean():.0%} "
                f"value_loss={v_loss.item():.3f} entropy={entropy.item():.2f} "
                f"SPS={steps / (time.perf_counter() - start):,.0f}"
            )

    save_policy(agent, args.out, envs.rules)
    result = play_match(load(args.out, model=Agent), "heuristic", envs.rules, args.games)
    print(f"margin against heuristic: {result.margin:+.1f} ± {result.margin_ci95:.1f}")


if __name__ == "__main__":
    main(tyro.cli(Args))
