"""What the settings that were left out come to. Most follow the budget."""

import dataclasses
from typing import TYPE_CHECKING, Any

from ohhell_agents.models.files import read_header
from ohhell_agents.models.names import find_policy
from ohhell_agents.models.registry import MODELS, UPGRADES, model_name
from ohhell_agents.models.shape import Shape
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import in_range, quoted
from ohhell_env.observation import layout_of
from ohhell_env.ram import require_ram

if TYPE_CHECKING:
    from ohhell_agents.training.config import Settings

MAX_BATCH = 2**22

_STEPS_A_MINUTE = 2_000_000  # on an ordinary CPU; the best settings change slowly with the budget
_STEPS_A_REPORT, _MOST_REPORTS = 125_000, 20

# From each budget in steps upward. A small one wants many small updates of a small network.
_COLUMNS = (
    *("width", "card_width", "batch", "minibatches", "epochs"),
    *("learning_rate", "weight_decay", "entropy", "gae_lambda"),
)
_BY_BUDGET = {
    0: (96, 64, 1024, 2, 2, 0.01, 0.15, 0.12, 0.4),
    100_000: (96, 64, 4096, 4, 2, 0.01, 0.15, 0.12, 0.4),
    500_000: (96, 64, 8192, 8, 2, 0.01, 0.15, 0.12, 0.4),
    2_500_000: (96, 64, 16_384, 16, 1, 0.008, 0.15, 0.1, 0.5),
    12_000_000: (192, 64, 32_768, 16, 1, 0.005, 0.1, 0.08, 0.6),
}


def model_for(settings: "Settings", read_init: bool) -> dict[str, Any]:
    """The model, and its size where `init` settles that."""
    model, sizes = settings.model, settings.given_sizes()
    if settings.init is not None and read_init:
        header = read_header(find_policy(settings.init))
        if model is None and header.model not in MODELS:
            raise OhHellError(f"init needs its model: pass --model {quoted(header.model)}")
        name = model_name(model := model or header.model)
        # A user's model may have been renamed, and its weights will show whether it fits.
        fits = header.model == name or (header.model, name) in UPGRADES
        if not fits and {header.model, name} & set(MODELS):
            raise OhHellError(f"init is a {header.model}, so it cannot train as {name}")
        if header.model in MODELS:
            if (asked := dataclasses.replace(header.shape, **sizes)) != header.shape:
                raise OhHellError(f"init has the {header.shape}, so it cannot train as {asked}")
            sizes = dataclasses.asdict(header.shape)
    name = model_name(model or "cards")
    if sizes and name not in MODELS:
        raise OhHellError(f"{', '.join(sizes)} would be ignored: your model sets its own size")
    return {"model": model if callable(model) else name, **sizes}


def defaults_for(settings: "Settings") -> dict[str, Any]:
    """A value for each setting that is None, once the budget and the model are known."""
    steps = settings.steps or (settings.minutes or 0) * _STEPS_A_MINUTE
    row = _BY_BUDGET[max(least for least in _BY_BUDGET if least <= steps)]
    values: dict[str, Any] = dict(zip(_COLUMNS, row, strict=True))
    values["reports"] = int(max(1, min(steps / _STEPS_A_REPORT, _MOST_REPORTS)))
    if settings.init is not None:  # large steps would undo what it knows
        values |= {"batch": min(4 * values["batch"], 32_768), "epochs": 1}
        values |= {"learning_rate": 0.002, "weight_decay": 0.1, "entropy": 0.05}
    if settings.model_name not in MODELS:
        del values["width"], values["card_width"]
    elif settings.model_name.startswith("mlp"):
        values["width"] *= 2  # it has no features to lean on
    batch = values["batch"] if settings.batch is None else settings.batch
    batch = in_range("batch", batch, 64, MAX_BATCH)
    values["minibatches"] = min(values["minibatches"], batch // 16)
    return {name: each for name, each in values.items() if getattr(settings, name) is None} | {
        "batch": batch
    }


def require_ram_for(batch: int, minibatches: int, shape: Shape, rules: Rules | None) -> None:
    """Refuses a batch that cannot fit, by a rough count of the floats that a decision needs."""
    rules = rules or Rules()
    rows = 1 + sum(rules.hand_sizes) / len(rules.hand_sizes)
    inputs = max(400 + 130 * rows, layout_of(rules).size)  # held twice while a rollout is joined
    activations = inputs + 4 * (shape.depth + 1) * (shape.width + rows * shape.card_width)
    require_ram(f"a batch of {batch:,}", int(4 * batch * (2 * inputs + activations / minibatches)))
