import pytest
import torch
from torch import nn

from ohhell_agents.runtime.workers import spawn
from ohhell_agents.training.optimizer import Optimizer, Pace
from ohhell_agents.training.ranks import World, local_world

CPU = torch.device("cpu")


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.trunk = nn.Conv2d(2, 3, 2)
        self.heads = nn.ModuleList(nn.Linear(12, 2) for _ in range(3))

    def forward(self, seed, head):
        data = torch.randn(5, 2, 3, 3, generator=torch.Generator().manual_seed(seed))
        return self.heads[head](self.trunk(data).flatten(1)).square().mean()


def assert_alike(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["muon", "adam"])
def test_two_ranks_give_the_update_of_one_process_though_they_use_different_heads(kind):
    # The seed and head of each rank's loss, at each step. Rank 0 has none at the last.
    steps = [[(0, 0), (1, 1)], [(2, 1), (3, 1)], [(4, 1), (5, 0)], [None, (6, 0)]]

    def as_rank(rank, others):
        model = Heads().to(memory_format=torch.channels_last)
        optimizer = Optimizer(model, Pace(0.1, 0.1, kind), local_world(CPU, rank, 2, others))
        for own in filter(None, (step[rank] for step in steps)):
            optimizer.step(model(*own), 0)
        optimizer.keep_up(0)
        optimizer.average_weights()
        return model

    with spawn([lambda parent: (as_rank(1, [parent]), parent.receive())]) as others:
        together = as_rank(0, others)
    alone = Heads()
    optimizer = Optimizer(alone, Pace(0.1, 0.1, kind), World(CPU))
    for step in steps:
        optimizer.step(torch.stack([alone(*each) for each in step if each]).mean(), 0)
    assert_alike(together, alone)
    assert torch.equal(together.heads[2].weight, Heads().heads[2].weight)


def with_gaps(model):
    model.trunk.bias = nn.Parameter(model.trunk.bias.detach().repeat_interleave(2)[::2])
    model.heads[0].weight = nn.Parameter(model.heads[0].weight.detach().T.contiguous().T)
    return model


@pytest.mark.parametrize("kind", ["muon", "adam"])
@pytest.mark.parametrize("laid_out", [lambda m: m.to(memory_format=torch.channels_last), with_gaps])
def test_the_layout_in_memory_changes_nothing_even_across_a_checkpoint(kind, laid_out):
    models = Heads(), laid_out(Heads())
    for model in models:
        state = {}
        for seed in range(3):
            optimizer = Optimizer(model, Pace(0.1, 0.1, kind), World(CPU))
            optimizer.restore(state)
            optimizer.step(model(seed, 0), 0)
            state = {name: each.contiguous() for name, each in optimizer.tensors().items()}
    assert_alike(*models)


def test_only_one_modules_parameters_learn_and_frozen_ones_are_passed_over():
    model = Heads()
    model.heads[0].bias.requires_grad_(False)
    model.heads[1].requires_grad_(False)
    optimizer = Optimizer(model, Pace(0.1, 0.1), World(CPU))
    for head in range(2):
        optimizer.step(model(0, head), 0, only=model.heads[head])
    before = Heads().state_dict()
    moved = [name for name, each in model.state_dict().items() if not each.equal(before[name])]
    assert moved == ["heads.0.weight"]


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_muon_takes_the_steps_of_torchs_own(shape):
    torch.manual_seed(0)
    theirs = nn.Parameter(torch.randn(shape) / 100)
    ours = nn.ParameterList([theirs.detach().clone()])
    optimizer = Optimizer(ours, Pace(0.1, 0.5), World(CPU))
    muon = torch.optim.Muon([theirs], 0.1, 0.5, 0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        theirs.grad = torch.randn(shape) / 100  # too small to be clipped
        optimizer.step((ours[0] * theirs.grad).sum(), 0)
        muon.step()
    torch.testing.assert_close(ours[0], theirs, atol=0.003, rtol=0)  # theirs is in bfloat16
