import numpy as np
import pytest

from ohhell_agents import BatchAgent
from ohhell_agents.learner import LearnerEnv
from ohhell_env import load_rules

minari = pytest.importorskip("minari")
example = pytest.importorskip("examples.minari_dataset")

# Minari asks for an author, an address and a link.
pytestmark = pytest.mark.filterwarnings("ignore:.*is set to None:UserWarning")


class Moody(BatchAgent):
    """Its moves depend on all that its own seat saw at the end of each earlier round."""

    def new_memories(self, count):
        return np.zeros(count, np.int64)

    def remember(self, memories, observations):
        return memories + (observations > 0) @ np.arange(observations.shape[1])

    def choose(self, observations, masks, memories):
        return (masks.cumsum(axis=1) > (memories % masks.sum(axis=1))[:, None]).argmax(axis=1)


def moody(rules, seed):
    return Moody(rules)


@pytest.mark.parametrize("agent", ["heuristic", f"{__name__}:moody"])
def test_each_episode_is_what_the_gymnasium_environment_gives(agent, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setattr(example, "TABLES", 2)
    # Under `penalty` every round pays something, and an auction gives some seats more moves.
    path = tmp_path / "house.toml"
    path.write_text('players = 3\nhand_sizes = [3, 1, 2]\nscoring = "penalty"\ntrump = "auction"')
    example.main(agent, str(path), games=3, seed=5, dataset_id="ohhell/test-v0")
    rules = load_rules(path)
    path.unlink()

    dataset = minari.load_dataset("ohhell/test-v0")
    assert dataset.recover_environment().unwrapped.rules == rules
    seeds = [each["seed"] for each in dataset.storage.get_episode_metadata(range(len(dataset)))]
    games = [(seed, episode.infos["seat"][0]) for seed, episode in zip(seeds, dataset, strict=True)]
    assert games == [(seed, seat) for seed in (5, 6, 7) for seat in range(3)]
    for (seed, seat), episode in zip(games, dataset, strict=True):
        env = LearnerEnv(rules, agent, seat=seat)
        first, _ = env.reset(seed=seed)
        seen, rewards, terminated, truncated, _ = zip(*map(env.step, episode.actions), strict=True)
        for key, stored in episode.observations.items():
            np.testing.assert_array_equal(stored, [each[key] for each in (first, *seen)])
        np.testing.assert_array_equal(episode.rewards, rewards)
        np.testing.assert_array_equal(episode.terminations, terminated)
        np.testing.assert_array_equal(episode.truncations, truncated)
        assert terminated[-1]
