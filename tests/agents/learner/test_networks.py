import pytest
import torch

from ohhell_agents.learner import LearnerVectorEnv, SlotActor, SlotCritic
from ohhell_env import OhHellError


def first_turns(observation="features", actions="slots", **rules):
    envs = LearnerVectorEnv(6, observation=observation, actions=actions, episode="round", **rules)
    return {key: torch.as_tensor(rows) for key, rows in envs.reset(seed=0)[0].items()}


@pytest.mark.parametrize("rules", [{}, {"players": 3, "hand_sizes": (1, 12)}])
def test_only_legal_slots_have_a_probability(rules):
    batch = first_turns(**rules)
    chances = SlotActor()(**batch).softmax(dim=1)
    assert torch.equal(chances > 0, batch["action_mask"] > 0)
    assert not batch["action_mask"].all()


def test_a_moves_score_does_not_depend_on_its_slot():
    actor, (seen, mask) = SlotActor(), first_turns().values()
    shared, slots = seen.tensor_split([-80 * mask.shape[1]], dim=1)
    mirrored = torch.hstack([shared, slots.unflatten(1, (-1, 80)).flip(1).flatten(1)])
    torch.testing.assert_close(actor(mirrored, mask.flip(1)).flip(1), actor(seen, mask))


def test_a_row_gets_the_same_answer_in_a_batch_of_any_shape():
    actor, critic, (seen, mask) = SlotActor(), SlotCritic(), first_turns().values()
    logits, values = actor(seen, mask), critic(seen)
    torch.testing.assert_close(actor(seen[4], mask[4]), logits[4])
    torch.testing.assert_close(actor(seen.view(2, 3, -1), mask.view(2, 3, -1))[1], logits[3:])
    torch.testing.assert_close(critic(seen.view(2, 3, -1)), values.view(2, 3, 1))


@pytest.mark.parametrize("raw", ["observation", "actions"])
def test_another_encoding_is_refused(raw):
    with pytest.raises(OhHellError, match='observation="features" and actions="slots"'):
        SlotActor()(**first_turns(**{raw: "raw"}))
