"""What holds for every built-in agent: masks, probabilities, tensors and foreign observations."""

import numpy as np
import pytest
import torch

from ohhell_agents import load
from ohhell_env import Game, OhHellError, Rules
from tests.agents.scripted.positions import RULE_SETS, as_batch, choices, staged

NAMES = ["random", "heuristic", "montecarlo:4", "expert", "casual", "champion:2"]
AUCTION = RULE_SETS["auction"].replace(hand_sizes=(4, 3))
pytestmark = pytest.mark.filterwarnings("ignore:.*rules")


@pytest.mark.parametrize("name", NAMES)
def test_a_narrowed_mask_is_obeyed_in_every_phase(name):
    agent, (seen, masks) = load(name, AUCTION), as_batch(choices(AUCTION, 0))
    rows = np.arange(len(masks))
    masks[rows, agent.act_batch(seen, masks)] = 0
    assert masks[rows, agent.act_batch(seen, masks)].all()
    probabilities = agent.probabilities_batch(seen, masks)
    assert probabilities.dtype == np.float32
    assert not probabilities[masks == 0].any()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    single = agent.probabilities({"observation": seen[3], "action_mask": masks[3]})
    assert single == pytest.approx(probabilities[3], abs=1e-5)
    assert agent.probabilities_batch(seen[:0], masks[:0]).shape == (0, masks.shape[1])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("hook", [True, False])
def test_the_mask_overrules_the_hook_that_an_agent_was_loaded_with(name, hook):
    game = staged(["2C", "3C", "4C", "AS"], "0, 0, 0", turned="2S", hook=hook)
    seen, wanted = game.observe(), game.legal_actions()[-1]
    seen["action_mask"][:wanted] = 0
    assert load(name, game.rules.replace(hook=not hook)).act(seen) == wanted


@pytest.mark.parametrize("name", NAMES)
def test_tensors_may_be_bfloat16_or_require_gradients(name):
    seen, masks = as_batch(choices(AUCTION, 0))
    tensor, flags = torch.tensor(seen).bfloat16().requires_grad_(), torch.tensor(masks).bool()
    expected = load(name, AUCTION).act_batch(tensor.detach().float().numpy(), masks).tolist()
    assert load(name, AUCTION).act_batch(tensor, flags).tolist() == expected
    assert load(name, AUCTION).act_batch(list(tensor), list(flags)).tolist() == expected
    one = {"observation": tensor[0], "action_mask": flags[0]}
    assert load(name, AUCTION).act(one) == expected[0]


@pytest.mark.parametrize("name", NAMES[1:])
def test_what_cannot_be_played_from_is_named(name):
    agent, seen = load(name), Game(seed=0).observe()
    cards_only = np.arange(len(seen["action_mask"])) < 52
    for observation, message in [
        (Game(Rules(hand_sizes=(1, 7)), 0).observe(), "other rules of the same size"),
        (seen | {"action_mask": cards_only}, "allows no move"),
        (seen | {"observation": "AS KS"}, "arrays of numbers"),
    ]:
        with pytest.raises(OhHellError, match=message):
            agent.act(observation)


@pytest.mark.parametrize("name", ["random", "amateur", "heuristic"])
def test_a_scripted_agent_starts_afresh_when_it_is_reseeded(name):
    games = choices(Rules(), 0)
    agent, batch = load(name, seed=3), as_batch(games)
    first = agent.act_batch(*batch).tolist()
    agent.reseed(3)
    assert [agent.act(game.observe()) for game in games] == first
    agent.reseed(4)
    assert (agent.act_batch(*batch).tolist() == first) == (name != "random")
