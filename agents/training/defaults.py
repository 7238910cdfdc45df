"""The settings that follow the budget. A small one wants a small batch and a small network."""

from typing import Any

from ohhell_agents.models.registry import MODELS
from ohhell_agents.models.shape import Shape
from ohhell_env import Rules
from ohhell_env.memory import require_memory
from ohhell_env.observation import layout_of

_STEPS_A_MINUTE = 2_500_000


def defaults_for(
    steps: int | None, minutes: float | None, model: str, device: str, fine_tuning: bool
) -> dict[str, Any]:
    expected = steps or (minutes or 0) * _STEPS_A_MINUTE
    sizes = {"width": 96, "depth": 2, "card_width": 32}
    return {
        **(sizes if model in MODELS else {}),
        "batch": 8192 if expected > 300_000 else 1024,
        "minibatches": 8,
        "epochs": 1,
        "learning_rate": 0.002 if fine_tuning else 0.007,
        "weight_decay": 0.1,
        "entropy": 0.05,
        "gae_lambda": 0.6,
        "reports": max(1, min(int(expected // 125_000), 20)),
    }


def require_memory_for(batch: int, minibatches: int, shape: Shape, rules: Rules | None) -> None:
    """Refuses a batch that cannot fit, by a rough count of the floats that a decision needs."""
    rules = rules or Rules()
    rows = 1 + sum(rules.hand_sizes) / len(rules.hand_sizes)
    inputs = max(400 + 130 * rows, layout_of(rules).size)  # held twice while a rollout is joined
    activations = inputs + 4 * (shape.depth + 1) * (shape.width + rows * shape.card_width)
    require_memory(
        f"a batch of {batch:,}", int(4 * batch * (2 * inputs + activations / minibatches))
    )
