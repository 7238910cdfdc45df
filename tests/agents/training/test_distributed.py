from ohhell_agents import play_match
from tests.agents.training.runs import SMALL, metrics, policy_bytes, start


def launch(*arguments):
    with start("tests/agents/training/two_ranks.py", *arguments, ranks=2) as process:
        output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output


def test_two_ranks_learn_one_policy_and_resume_exactly(tmp_path):
    launch(tmp_path, "whole")
    weights = [(tmp_path / f"whole-{rank}.safetensors").read_bytes() for rank in range(2)]
    assert weights[0] == weights[1]
    batches = [(tmp_path / f"whole-{rank}.log").read_text().split() for rank in range(2)]
    assert batches[0] != batches[1]  # each played its own tables
    assert sum(map(int, batches[0] + batches[1])) == metrics(tmp_path / "whole")[-1]["steps"]
    assert play_match(tmp_path / "whole", "random", SMALL, games=500).margin > 5

    launch(tmp_path, "broken")
    assert len((tmp_path / "broken-0.log").read_text().split()) == 5
    launch(tmp_path, "broken", "resume")
    assert policy_bytes(tmp_path / "broken") == policy_bytes(tmp_path / "whole")
    assert not (tmp_path / "elsewhere").exists()
