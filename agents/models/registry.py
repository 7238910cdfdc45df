"""Which code reads a policy file, or is trained. Only the functions that need torch import it."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from ohhell_agents.models.agent import Policy
from ohhell_agents.models.cards import VERSIONS
from ohhell_agents.models.files import Header, PolicyFile, Shape, is_onnx
from ohhell_agents.models.onnx_file import OnnxPolicy
from ohhell_agents.runtime.imports import import_callable, import_path
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import quoted, unknown

if TYPE_CHECKING:
    from ohhell_agents.models.base import Model

ModelLike: TypeAlias = str | Callable[[Rules], Any]  # a name, or the class of a user's module

MODELS = (*VERSIONS, "mlp-v1")  # a released model never changes
# These play under any rules, without torch.
CARD_MODELS = tuple(name for name, version in VERSIONS.items() if not version.memory)
_FAMILIES = ("cards", "memory", "mlp")  # each stands for its first version


def model_name(model: ModelLike) -> str:
    """What files call a model: a built-in one's versioned name, or else `package.module:Class`."""
    if callable(model):
        return import_path(model)
    if model in _FAMILIES:
        return f"{model}-v1"
    if isinstance(model, str) and (model in MODELS or ":" in model):
        return model
    raise OhHellError(f"{unknown('model', model, (*_FAMILIES, *MODELS))}, or package.module:Class")


def model_from(init: Header, model: ModelLike | None) -> ModelLike:
    """What a run trains that starts from a policy, when `model` was asked for.

    A name without a version is the first version that has all the parts of that policy.
    """
    if model is None and init.model not in MODELS:
        raise OhHellError(f"init needs its model: pass --model {quoted(init.model)}")
    name = model_name(model := model or init.model)
    if not {name, init.model} & {*MODELS}:
        return model  # a user's model may have been renamed, and its weights will show if it fits
    if name == init.model:
        return name
    for each, version in VERSIONS.items() if init.model in VERSIONS else ():
        if model in (each, each.partition("-")[0]) and version.includes(VERSIONS[init.model]):
            return each
    raise OhHellError(f"init is a {init.model}, so it cannot train as {name}")


def build_model(model: ModelLike, rules: Rules, shape: Shape, needs_values: bool) -> "Model":
    """A model to train, with fresh weights that are drawn as torch's layers draw them."""
    from ohhell_agents.models.raw import RawModel

    built = _build(model, rules, shape, needs_values)
    if isinstance(built, RawModel) and built.name not in MODELS:
        built.require_independent_rows()
    return built


def _build(model: ModelLike, rules: Rules, shape: Shape, needs_values: bool) -> "Model":
    from ohhell_agents.models.cards.network import Cards
    from ohhell_agents.models.raw import RawModel, mlp

    if (name := model_name(model)) in VERSIONS:
        return Cards(VERSIONS[name], rules, shape, needs_values)
    if name in MODELS:
        return RawModel(name, functools.partial(mlp, shape=shape), rules, needs_values)
    return RawModel(name, model if callable(model) else import_callable(name), rules, needs_values)


def load_model(file: PolicyFile, rules: Rules, model: ModelLike | None) -> "Model":
    """`model` counts only if the file is of a user's model, which a file alone never imports."""
    from ohhell_agents.models.raw import drawing_from

    header = file.header
    if header.model in MODELS:
        model = header.model
    elif not file.needs_model:
        raise OhHellError(f"{file.label} needs a newer ohhell, with {quoted(header.model)}")
    elif model is None or model_name(model) in MODELS:
        advice = f"pass --model {quoted(header.model)}, or model={quoted(header.model)} in Python"
        if header.model.startswith("__main__:"):
            advice = "save the class in a file such as mine.py, and pass --model mine:CLASS"
            advice += ", or in Python pass the class as model"
        raise OhHellError(
            f"{file.label} holds weights for the model {quoted(header.model)}, and a file never "
            f"causes an import. If that code is yours, {advice}"
        )
    # As in training, for a class that draws a constant which its state dict leaves out.
    with drawing_from(header.seed):
        built = _build(model, rules, header.shape, needs_values=False)
    built.load(file)
    return built


def load_policy(file: PolicyFile, rules: Rules, model: ModelLike | None, threads: int) -> Policy:
    if is_onnx(file.path):
        return OnnxPolicy(file.data, file.label, rules, threads)
    if file.header.model not in CARD_MODELS:
        return load_model(file, rules, model).policy(rules)
    from ohhell_agents.models.cards.forward import Forward, weight_shapes

    version, shape = VERSIONS[file.header.model], file.header.shape
    return Forward(version, rules, shape, file.finite_weights(weight_shapes(version, shape)))
