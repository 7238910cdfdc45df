"""Which code reads a policy file, or is trained. Only the functions that need torch import it.

A released model is never edited. A better one gets a new folder and a new name here.
"""

import dataclasses
import functools
import importlib
from collections.abc import Callable, Mapping
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from ohhell_agents.models.agent import Policy
from ohhell_agents.models.files import (
    Arrays,
    Header,
    PolicyFile,
    Shape,
    read_policy,
    write_policy,
)
from ohhell_agents.runtime.imports import import_callable, import_path
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import quoted, unknown

if TYPE_CHECKING:
    from ohhell_agents.models.base import Model
    from ohhell_agents.models.cards_v1.network import Cards

ModelLike: TypeAlias = str | Callable[[Rules], Any]  # a name, or the class of a user's module

CARD_MODELS = ("cards-v1", "cards-v2", "cards-v3")  # these play under any rules, without torch
MEMORY_MODEL = "memory-v1"
# A policy of the first can start a run of the second.
UPGRADES = {*combinations(CARD_MODELS, 2), ("cards-v1", MEMORY_MODEL), ("cards-v2", MEMORY_MODEL)}
MODELS = (*CARD_MODELS, "mlp-v1", MEMORY_MODEL)
_SHORT_NAMES = {"cards": "cards-v1", "mlp": "mlp-v1", "memory": MEMORY_MODEL}


def model_name(model: ModelLike) -> str:
    """What files call a model: a built-in one's versioned name, or else `package.module:Class`."""
    if callable(model):
        return import_path(model)
    if isinstance(model, str) and (model in MODELS or model in _SHORT_NAMES or ":" in model):
        return _SHORT_NAMES.get(model, model)
    choices = (*_SHORT_NAMES, *MODELS)
    raise OhHellError(f"{unknown('model', model, choices)}, or package.module:Class")


def build_model(model: ModelLike, rules: Rules, shape: Shape, needs_values: bool) -> "Model":
    """A model with fresh weights, drawn from torch's generator."""
    from ohhell_agents.models.mlp import mlp
    from ohhell_agents.models.raw import RawModel

    if (name := model_name(model)) in CARD_MODELS:
        built: Model = _module(name, "network").Cards(shape, needs_values)
        return built
    if name == MEMORY_MODEL:
        from ohhell_agents.models.memory_v1 import CardsWithMemory

        return CardsWithMemory(rules, shape, needs_values)
    if name in MODELS:
        return RawModel(name, functools.partial(mlp, shape=shape), rules, needs_values)
    return RawModel(name, model if callable(model) else import_callable(name), rules, needs_values)


def save_policy(path: Path, header: Header, model: "Model") -> None:
    from ohhell_agents.models.probe import take_probe
    from ohhell_agents.models.state import as_arrays

    if header.model not in MODELS and header.rules is not None:
        header = dataclasses.replace(header, probe=take_probe(model, header.rules))
    write_policy(path, header, as_arrays(model.network.state_dict()))


def load_weights(model: "Model", file: PolicyFile | Path) -> None:
    """Refuses a file that is damaged, or whose network computed something else."""
    from ohhell_agents.models.raw import RawModel
    from ohhell_agents.models.state import as_state, shapes_for

    file = read_policy(file) if isinstance(file, Path) else file
    header = file.header
    if isinstance(model, RawModel):
        model.load(file)
    elif header.model in CARD_MODELS:
        cast("Cards", model).network.start_from(as_state(_card_weights(file)))
    else:
        shapes = shapes_for(model.network.state_dict())
        model.network.load_state_dict(as_state(_finite_weights(file, shapes)))


def load_policy(file: PolicyFile | Path, rules: Rules, model: ModelLike | None) -> Policy:
    """`model` counts only if the file is of a user's model, which a file alone never imports."""
    file = read_policy(file) if isinstance(file, Path) else file
    header = file.header
    if header.model in CARD_MODELS:
        weights = _card_weights(file)
        policy: Policy = _module(header.model, "forward").Forward(rules, header.shape, weights)
        return policy
    if header.model in MODELS:
        model = header.model
    elif ":" not in header.model:
        raise OhHellError(f"{file.label} needs a newer ohhell, with {quoted(header.model)}")
    elif model is None or model_name(model) in MODELS:
        raise OhHellError(
            f"{file.label} holds weights for the model {quoted(header.model)}, and a file never "
            f"causes an import. If that code is yours, pass --model {quoted(header.model)}, or "
            f"model={quoted(header.model)} in Python"
        )
    from ohhell_agents.models.probe import drawing_from

    # As in training, for a class that draws a constant which its state dict leaves out.
    with drawing_from(header.seed):
        built = build_model(model, rules, header.shape, needs_values=False)
    load_weights(built, file)
    return built.policy(rules)


def _card_weights(file: PolicyFile) -> Arrays:
    header = file.header
    shapes = _module(header.model, "forward").Forward.weight_shapes(header.shape)
    return _finite_weights(file, shapes)


def _finite_weights(file: PolicyFile, shapes: Mapping[str, tuple[int, ...] | None]) -> Arrays:
    weights = file.weights(shapes)
    for name, values in weights.items():
        if values.dtype != np.float32 or not np.isfinite(values).all():
            raise OhHellError(f"{file.label} is damaged: {name} is not finite float32")
    return weights


def _module(model: str, part: str) -> Any:
    return importlib.import_module(f"{__package__}.{model.replace('-', '_')}.{part}")
