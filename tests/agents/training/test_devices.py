import pytest
import torch

from examples.transformer import Transformer
from ohhell_agents import load, play_match
from ohhell_agents.training import ALGORITHMS, train
from tests.agents.training.runs import (
    SMALL,
    TINY_FLAGS,
    interrupt,
    metrics,
    policy_bytes,
    start,
    tiny,
)

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.skipif(torch.__version__ < "2.13", reason="the fake device needs a recent torch")
def test_every_tensor_is_where_it_belongs_on_a_fake_device(tmp_path):
    with start("tests/agents/training/fake_device.py", tmp_path) as process:
        output = process.communicate(timeout=1200)[0]
    assert output.count("played 5") == 3, output


@gpu
@pytest.mark.parametrize(
    "changes",
    [
        *({"algo": algo} for algo in (*ALGORITHMS, "lookahead")),
        {"rules": "mixed", "opponents": ("past", "heuristic")},
        {"model": "memory", "episode": "game", "opponents": ("heuristic",)},
        {"model": "mlp", "opponents": ("past",)},
        {"model": Transformer, "width": None, "card_width": None},
    ],
    ids=str,
)
def test_a_run_resumes_and_leaves_the_callers_generators_and_device_alone(tmp_path, changes):
    torch.cuda.manual_seed_all(1)
    states, current = torch.cuda.get_rng_state_all(), torch.cuda.current_device()
    last, seen = torch.cuda.device_count() - 1, set()
    changes = changes | {"device": f"cuda:{last}"}
    whole = train(
        tiny(tmp_path / "whole", **changes), lambda _: seen.add(torch.cuda.current_device())
    )
    interrupt(tiny(tmp_path / "broken", **changes))
    broken = train(tiny(tmp_path / "broken", resume=True, **changes))
    assert (seen, torch.cuda.current_device()) == ({last}, current)
    assert all(map(torch.equal, states, torch.cuda.get_rng_state_all()))
    if changes.get("model") is not Transformer:
        assert policy_bytes(broken) == policy_bytes(whole)


@gpu
def test_what_a_gpu_learns_plays_on_a_cpu(tmp_path):
    interrupt(tiny(tmp_path, steps=100_000, learning_rate=0.02, device="cuda"))
    train(tiny(tmp_path, steps=100_000, learning_rate=0.02, device="cuda", resume=True))
    assert play_match(load(tmp_path, SMALL), "random", SMALL, games=500).margin > 4


@gpu
def test_ranks_can_share_a_gpu(tmp_path):
    flags = ["--device", "cuda:0", "--steps", 6000, "--out", tmp_path, *TINY_FLAGS]
    with start("train.py", *flags, ranks=2) as process:
        output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output
    assert metrics(tmp_path)[-1]["steps"] >= 6000
