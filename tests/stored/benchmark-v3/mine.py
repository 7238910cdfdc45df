"""The user's code behind this folder's runs."""

from ohhell_agents import load
from ohhell_agents.training import PPO


class Mine(PPO):
    defaults = {"doubt": 0.02}  # noqa: RUF012

    def penalty(self, log_probs, batch):
        return self.options["doubt"] * log_probs.exp().square().sum(1).mean()


def train(trial):
    trial.report(trial.steps // 2, "random")
    trial.report(trial.steps, "amateur-v1")
    return load("amateur-v1", trial.rules, trial.seed)


def rival(rules, seed):
    return load("heuristic-v1", rules)
