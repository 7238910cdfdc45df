"""Which code reads a policy file, or is trained. Only the functions that need torch import it.

A released model is never edited. A better one gets a new folder and a new name here.
"""

import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ohhell_agents.models.agent import Policy
from ohhell_agents.models.files import read_header, read_weights
from ohhell_agents.models.shape import Shape
from ohhell_agents.runtime.imports import import_callable, import_path
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import quoted, unknown

if TYPE_CHECKING:
    from ohhell_agents.models.base import Model

ModelLike: TypeAlias = str | Callable[[Rules], Any]  # a name, or the class of a user's module

CARD_MODELS = ("cards-v1", "cards-v2")  # these play under any rules, and without torch
UPGRADES = {("cards-v1", "cards-v2")}  # a policy of the first can start a run of the second
MODELS = (*CARD_MODELS, "mlp-v1")
_SHORT_NAMES = {"cards": "cards-v1", "mlp": "mlp-v1"}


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
    if name in MODELS:
        return RawModel(name, functools.partial(mlp, shape=shape), rules, needs_values)
    return RawModel(name, model if callable(model) else import_callable(name), rules, needs_values)


def load_weights(model: "Model", path: Path) -> None:
    import torch

    state, header = model.network.state_dict(), read_header(path)
    shapes = {name: tuple(values.shape) for name, values in state.items()}
    if header.model in CARD_MODELS:  # an earlier one lacks some parts, which stay as they are
        stored = _module(header.model, "forward").Forward.weight_shapes(header.shape)
        shapes = {name: shape for name, shape in shapes.items() if name in stored}
    weights = {name: torch.tensor(each) for name, each in read_weights(path, shapes).items()}
    model.network.load_state_dict(state | weights)


def load_policy(path: Path, rules: Rules, model: ModelLike | None) -> Policy:
    """`model` counts only if the file is of a user's model, which a file alone never imports."""
    header = read_header(path)
    if header.model in CARD_MODELS:
        forward = _module(header.model, "forward").Forward
        weights = read_weights(path, forward.weight_shapes(header.shape))
        for name, values in weights.items():
            if values.dtype != np.float32 or not np.isfinite(values).all():
                raise OhHellError(f"{str(path)!r} is damaged: {name} is not finite float32")
        policy: Policy = forward(rules, header.shape, weights)
        return policy
    if header.model in MODELS:
        model = header.model
    elif ":" not in header.model:
        raise OhHellError(f"{str(path)!r} needs a newer ohhell, with {quoted(header.model)}")
    elif model is None or model_name(model) in MODELS:
        raise OhHellError(
            f"{str(path)!r} holds weights for the model {quoted(header.model)}, and a file never "
            f"causes an import. If that code is yours, pass --model {quoted(header.model)}, or "
            f"model={quoted(header.model)} in Python"
        )
    import torch

    with torch.random.fork_rng(devices=[]):
        built = build_model(model, rules, header.shape, needs_values=False)
    load_weights(built, path)
    return built.policy(rules)


def _module(model: str, part: str) -> Any:
    return importlib.import_module(f"{__package__}.{model.replace('-', '_')}.{part}")
