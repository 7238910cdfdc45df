"""Each loss on two decisions, against values worked out with plain arithmetic."""

from math import log

import pytest
import torch
from torch import nn, tensor

from ohhell_agents.models import Inputs, Model, Output
from ohhell_agents.training import DMC, MMD, NFSP, PPO, Batch, Rollout, Settings, Turn
from ohhell_agents.training.algorithms import epsilon_greedy, sample
from ohhell_agents.training.optimizer import Optimizer, Pace
from ohhell_agents.training.ranks import World
from ohhell_agents.training.rollout import LAST

POLICY = tensor([[0.75, 0.25, 1], [0.5, 0.5, 1]])  # the third action is illegal
MASKS = tensor([[True, True, False]] * 2)
ENTROPY = (-0.75 * log(0.75) - 0.25 * log(0.25) + log(2)) / 2


class Fixed(Model):
    encode = policy = None

    def __init__(self):
        super().__init__(nn.Linear(1, 1), None)

    def forward(self, inputs):
        return Output(POLICY.log().where(inputs.masks, -1e9), tensor([0.5, -1]))


def made(kind, **options):
    algorithm = kind(Fixed(), Settings(entropy=0.1, options=options).checked())
    algorithm.progress = 0.5
    algorithm.optimizer = Optimizer(algorithm, Pace(0.1, 0), World(torch.device("cpu")))
    return algorithm


def batch(**extras):
    extras = {name: tensor(values) for name, values in extras.items()}
    return Batch(Inputs(MASKS, {}, {}), tensor([0, 1]), tensor([1.0, -1]), extras)


# The ratios are 0.75 / 0.5 and 0.5 / 0.8. Half way through, the entropy bonus is 0.055.
OLD = {"log_probs": [log(0.5), log(0.8)], "returns": [1.0, 0]}
VALUE_LOSS = (0.5**2 + 1**2) / 2


@pytest.mark.parametrize(
    ("advantages", "surrogate"),
    [([2.0, 1], (1.2 * 2 + 0.625) / 2), ([-2.0, -1], (1.5 * -2 - 0.8) / 2)],
)
def test_ppo_clips_only_what_would_flatter_it(advantages, surrogate):
    loss, figures = made(PPO).loss(batch(**OLD, advantages=advantages))
    assert float(loss) == pytest.approx(-surrogate + VALUE_LOSS - 0.055 * ENTROPY)
    kl = (0.5 - log(1.5) - 0.375 - log(0.625)) / 2
    wanted = {"entropy": ENTROPY, "value_loss": VALUE_LOSS, "kl": kl, "clip_fraction": 1}
    assert {name: float(value) for name, value in figures.items()} == pytest.approx(wanted)
    assert made(PPO, clip=0.4).loss(batch(**OLD, advantages=advantages))[1]["clip_fraction"] == 0.5


def test_mmd_pays_for_leaving_the_last_policy():
    last = [[log(0.5), log(0.5), -1e9], [log(0.2), log(0.8), -1e9]]
    loss, _ = made(MMD, kl_coef=2, clip=9, final_entropy_share=0.1).loss(
        batch(**OLD, advantages=[2.0, 1], policy=last)
    )
    kl = (0.75 * log(1.5) + 0.25 * log(0.5) + 0.5 * log(2.5) + 0.5 * log(0.625)) / 2
    assert float(loss) == pytest.approx(
        -(3 + 0.625) / 2 + VALUE_LOSS - 0.055 * ENTROPY + 2 * kl, 1e-5
    )


def test_a_moving_magnet_draws_the_policy_toward_itself_and_not_toward_uniform():
    here = POLICY.log().masked_fill(~MASKS, -1e9).tolist()
    magnet = [[log(0.5), log(0.5), -1e9], [log(0.2), log(0.8), -1e9]]
    mmd = made(MMD, magnet_refreshes=1, final_entropy_share=1)
    loss, _ = mmd.loss(batch(**OLD, advantages=[0.0, 0], policy=here, magnet=magnet))
    kl = (0.75 * log(1.5) + 0.25 * log(0.5) + 0.5 * log(2.5) + 0.5 * log(0.625)) / 2
    assert float(loss) == pytest.approx(VALUE_LOSS + 0.1 * kl, 1e-5)
    turn, seen = Turn(batch().inputs, None), []
    for mmd.progress, weight in ((0.4, 1), (0.5, 2), (0.9, 3)):
        nn.init.constant_(mmd.model.network.weight, weight)
        seen.append("magnet" in mmd.act(turn)[1] and mmd.magnet.network.weight.item())
    assert seen == [False, 2, 2]


def test_dmc_fits_the_chosen_actions_value_to_the_reward():
    wanted = ((0.1 * log(0.75) - 1) ** 2 + (0.1 * log(0.5) + 1) ** 2) / 2
    assert float(made(DMC).loss(batch())[0]) == pytest.approx(wanted)


def test_nfsp_bootstraps_from_the_next_decision_and_imitates_by_likelihood(monkeypatch):
    nfsp = made(NFSP)
    monkeypatch.setattr(NFSP, "update", lambda *_: None)
    logits = POLICY[:1].log().where(MASKS[:1], -1e9)
    monkeypatch.setattr(Fixed, "forward", lambda _, x: Output(logits.expand(len(x), 3), None))
    played = batch(responds=[True, False], best_values=[9.0, 0.25])
    played.rewards[0] = -1  # both decisions are of one round
    rollout = Rollout(*vars(played).values(), tensor([1, LAST]))
    figures = nfsp.learn(rollout)
    assert rollout.extras["targets"].tolist() == [0.25, -1]
    assert float(figures["imitation_loss"]) == pytest.approx(
        -log(0.75)
    )  # the responder's move only
    wanted = ((0.1 * log(0.75) - 0.25) ** 2 + (0.1 * log(0.25) + 1) ** 2) / 2
    assert float(nfsp.value_loss(rollout)) == pytest.approx(wanted)


def test_sampling_and_exploring_keep_to_their_chances():
    torch.manual_seed(0)
    logits = tensor([[-1e9, log(0.75), log(0.25), -1e9]]).expand(20_000, 4)
    for actions, wanted in [
        (sample(logits), [0, 0.75, 0.25, 0]),
        (epsilon_greedy(logits, logits > -1e9, 0.2), [0, 0.9, 0.1, 0]),
    ]:
        assert actions.bincount(minlength=4) / 20_000 == pytest.approx(wanted, rel=0.05)
