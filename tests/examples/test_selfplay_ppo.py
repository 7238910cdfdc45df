import re

import torch

from examples import selfplay_ppo
from ohhell_agents import load, play_match


def test_each_seats_advantages_follow_its_own_decisions():
    # Two seats at one table. A round of three moves ends on seat 0's, and the next is cut short.
    seats = torch.tensor([0, 1, 0, 1, 0, 1])
    values = torch.tensor([1.0, 2.0, 4.0, 8.0, 16.0, 32.0])
    round_over = torch.tensor([False, False, True, False, False, False])
    rewards = round_over[:, None] * torch.tensor([10.0, -10.0])
    rollout = (each[:, None] for each in (seats, values, rewards, round_over))
    advantages, known = selfplay_ppo.advantages_by_seat(*rollout, gae_lambda=0.5)
    assert known[:, 0].tolist() == [True, True, True, True, False, False]
    assert advantages[known].tolist() == [(4 - 1) + 0.5 * (10 - 4), -10 - 2, 10 - 4, 32 - 8]


def test_it_learns_and_saves_a_policy_that_plays(tmp_path, capsys):
    out = tmp_path / "policy.safetensors"
    args = selfplay_ppo.Args(total_timesteps=30_000, num_envs=64, num_steps=32, out=out, games=4)
    selfplay_ppo.main(args)
    assert re.search(r"margin against heuristic: [+-][\d.]+ ± [\d.]+", capsys.readouterr().out)
    match = play_match(load(out, model=selfplay_ppo.Agent), "random", games=20)
    assert match.margin - match.margin_ci95 > 20
