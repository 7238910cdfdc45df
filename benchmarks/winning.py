"""What `--reward win` does for the share of games won: `python -m benchmarks.winning`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro

from ohhell_agents import play_match
from ohhell_agents.evaluation.statistics import mean_interval
from ohhell_agents.training import Settings, train
from ohhell_env.engine.rewards import win_shares

START = "expert-v2"


def main(steps: int = 1_500_000, games: int = 4000, out: Path = Path("runs/winning")) -> None:
    """Trains on from the expert by self-play, and plays each result against three experts."""
    run = Settings(model="memory-v1", init=START, episode="game", steps=steps, reports=1)
    wins = {}
    for reward in ("win", "relative"):
        folder = train(replace(run, reward=reward, out=out / reward, resume=True))
        match = play_match(folder, START, "river", games, 1, workers=None, keep_games=True)
        shares = [win_shares(each.scores)[..., 0].mean(1) for each in match.played]
        wins[reward] = 100 * np.concatenate(shares)
        figures = *mean_interval(wins[reward]), match.margin, match.margin_ci95
        print("{}: wins {:.1f} ± {:.1f}%, margin {:+.2f} ± {:.2f}".format(reward, *figures))
    difference = mean_interval(wins["win"] - wins["relative"])
    print("win less relative, on the same deals: {:+.1f} ± {:.1f}%".format(*difference))


if __name__ == "__main__":
    tyro.cli(main)
