"""What the settings that were left out come to. Most follow the budget."""

import dataclasses
from typing import Any

from ohhell_agents.models.files import Shape, read_header
from ohhell_agents.models.names import find_policy
from ohhell_agents.models.registry import MODELS, UPGRADES, ModelLike, model_name
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import in_range, quoted
from ohhell_env.observation import layout_of
from ohhell_env.ram import require_ram

MAX_BATCH = 2**22

_STEPS_A_MINUTE = 3_000_000  # on an ordinary core; the best settings change slowly with the budget
_STEPS_A_REPORT, _MOST_REPORTS = 125_000, 10
_SMALLEST_PART, _MOST_RANKS, _SHORT_RUN = 512, 8, 100_000

# From each budget in steps upward. A small one wants many small updates of a small network, and
# workers want large minibatches, since each repeats the fixed cost of an update.
_COLUMNS = (
    *("width", "card_width", "batch", "minibatches", "epochs"),
    *("learning_rate", "weight_decay", "entropy", "gae_lambda"),
)
_BY_BUDGET = {
    0: (96, 64, 1024, 2, 2, 0.01, 0.15, 0.12, 0.4),
    100_000: (96, 64, 4096, 4, 2, 0.01, 0.15, 0.12, 0.4),
    500_000: (96, 64, 8192, 8, 2, 0.01, 0.15, 0.12, 0.4),
    1_500_000: (96, 48, 16_384, 8, 1, 0.02, 0.15, 0.12, 0.5),
    2_500_000: (96, 48, 16_384, 16, 1, 0.008, 0.15, 0.1, 0.5),
    6_000_000: (96, 64, 32_768, 8, 1, 0.01, 0.15, 0.1, 0.5),
    12_000_000: (192, 64, 32_768, 16, 1, 0.005, 0.1, 0.08, 0.6),
}


def model_for(model: ModelLike | None, sizes: dict[str, Any], init: str | None) -> dict[str, Any]:
    """The model, and its size where `init` settles that."""
    if init is not None:
        header = read_header(find_policy(init))
        if model is None and header.model not in MODELS:
            raise OhHellError(f"init needs its model: pass --model {quoted(header.model)}")
        name = model_name(model := model or header.model)
        # A user's model may have been renamed, and its weights will show whether it fits.
        fits = header.model == name or (header.model, name) in UPGRADES
        if not fits and {header.model, name} & set(MODELS):
            raise OhHellError(f"init is a {header.model}, so it cannot train as {name}")
        if header.model in MODELS:
            asked = kept = dataclasses.replace(header.shape, **sizes)
            if name == "cards-v3" and asked.depth > header.shape.depth > 1:  # layers can be added
                kept = dataclasses.replace(asked, depth=header.shape.depth)
            if kept != header.shape:
                raise OhHellError(f"init has the {header.shape}, so it cannot train as {asked}")
            sizes = dataclasses.asdict(asked)
    name = model_name(model or "cards")
    if sizes and name not in MODELS:
        raise OhHellError(f"{', '.join(sizes)} would be ignored: your model sets its own size")
    return {"model": model if callable(model) else name, **sizes}


def expected_steps(steps: int | None, minutes: float | None) -> float:
    return steps or (minutes or 0) * _STEPS_A_MINUTE


def defaults_for(steps: float, model: str, has_init: bool, batch: int | None) -> dict[str, Any]:
    """The settings that follow the budget, by name."""
    row = _BY_BUDGET[max(least for least in _BY_BUDGET if least <= steps)]
    values: dict[str, Any] = dict(zip(_COLUMNS, row, strict=True))
    values["reports"] = int(max(1, min(steps / _STEPS_A_REPORT, _MOST_REPORTS)))
    if has_init:  # large steps would undo what it knows
        values |= {"batch": min(4 * values["batch"], 32_768), "epochs": 1}
        values |= {"learning_rate": 0.002, "weight_decay": 0.1, "entropy": 0.05}
    if model not in MODELS:
        del values["width"], values["card_width"]
    elif model.startswith("mlp"):
        values["width"] *= 2  # it has no features to lean on
    batch = in_range("batch", values["batch"] if batch is None else batch, 64, MAX_BATCH)
    return values | {"batch": batch, "minibatches": min(values["minibatches"], batch // 16)}


def useful_ranks(steps: float, minibatch: int) -> int:
    """Each rank repeats the fixed cost of an update, so past these, more of them gain little."""
    return max(1, min(minibatch // _SMALLEST_PART, _MOST_RANKS)) if steps >= _SHORT_RUN else 1


def require_ram_for(batch: int, minibatches: int, shape: Shape, rules: Rules | None) -> None:
    """Refuses a batch that cannot fit, by a rough count of the floats that a decision needs."""
    rules = rules or Rules()
    rows = 1 + sum(rules.hand_sizes) / len(rules.hand_sizes)
    inputs = max(400 + 130 * rows, layout_of(rules).size)  # held twice while a rollout is joined
    activations = inputs + 4 * (shape.depth + 1) * (shape.width + rows * shape.card_width)
    require_ram(f"a batch of {batch:,}", int(4 * batch * (2 * inputs + activations / minibatches)))
