"""Saves a network from any training loop as one policy file."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ohhell_agents.core.agent import Agent
from ohhell_agents.models.agent import PolicyAgent
from ohhell_agents.models.cards import VERSIONS
from ohhell_agents.models.files import ONNX, Header, PolicyFile, Shape, is_onnx, onnx_bytes
from ohhell_agents.models.onnx_file import OnnxPolicy, from_the_extra
from ohhell_agents.models.raw import RawModel, probe_decisions
from ohhell_agents.models.registry import ModelLike, load_model
from ohhell_agents.runtime.imports import import_path
from ohhell_env import OhHellError, Rules, RulesLike, load_rules
from ohhell_env.errors import quoted
from ohhell_env.files import PathLike, write_atomically

_USE_A_BOT = "To play it elsewhere, run `ohhell bot`, which speaks JSON to any program"
_TOLERANCE = 1e-2  # of the logits' size, by which an exported network may differ


def save_policy(network: nn.Module | Agent, path: PathLike, rules: RulesLike = "river") -> None:
    """Writes a policy file, which loads wherever an agent's name goes.

    `network` is a torch module from observations to logits, or a policy that `load` gave. It is
    saved as it plays in `eval` mode, and is left unchanged. `rules` are those that it was trained
    for. A loaded policy keeps those in its file.

    A `path` that ends in `.safetensors` gets the weights. To load those, give as `model` the class,
    or any function that builds the network from the rules.

    One that ends in `.onnx` gets the network too, and needs the extra `onnx`. That format has no
    room for a memory, nor for our compiled features, on which the `cards` models are built.
    """
    path = Path(path)
    if not (is_onnx(path) or path.suffix == ".safetensors"):
        raise OhHellError(f"a policy file ends in .safetensors or .onnx, unlike {str(path)!r}")
    if isinstance(network, PolicyAgent) and network.source:
        _convert(*network.source, path)
        return
    if not isinstance(network, nn.Module):
        raise OhHellError(f"only a torch module or a loaded policy is saved, not {quoted(network)}")
    name, trained = import_path(type(network)), load_rules(rules)
    modes = [(module, module.training) for module in network.modules()]
    try:
        model = RawModel(name, lambda _: network, trained, needs_values=False)
        model.require_independent_rows()
        header = Header(trained, name, Shape(), "ohhell_agents.save_policy", 0, 0)
        if is_onnx(path):
            _export(model, path, header, trained)
        else:
            model.save(path, header)
    finally:
        for module, training in modes:
            module.training = training


def _convert(file: PolicyFile, model: ModelLike | None, path: Path) -> None:
    if is_onnx(path) == is_onnx(file.path):
        write_atomically(path, file.data)
    elif is_onnx(file.path):
        raise OhHellError(f"{file.label} has no torch network, so it can only be saved as .onnx")
    elif file.header.model in VERSIONS:
        raise OhHellError(
            f"the cards models, such as this {file.header.model}, cannot be exported to ONNX, "
            f"since their features are compiled code. {_USE_A_BOT}"
        )
    else:
        loaded: Any = load_model(file, rules := file.header.rules or Rules(), model)
        _export(loaded, path, file.header, rules)


class _Logits(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network, self.training = network, False

    def forward(self, observations: Tensor) -> Any:
        result = self.network(observations.clone())
        return (result[0] if isinstance(result, tuple) else result).float()


def _export(model: RawModel, path: Path, header: Header, rules: Rules) -> None:
    refusal = f"the model {model.name} cannot be exported to ONNX"
    if model.memory_size:
        raise OhHellError(f"{refusal}: it has a memory. Save it as .safetensors. {_USE_A_BOT}")
    from_the_extra("onnxscript", "exporting a policy")
    seen, masks = probe_decisions(rules)
    try:
        program: Any = torch.onnx.export(
            _Logits(model.network),
            (model.tensor(seen[:3].copy()),),
            input_names=["observations"],
            output_names=["logits"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            dynamo=True,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise OhHellError(
            f"{refusal}: {reason}. It must compute in torch alone, without `features` or other "
            f"compiled code. Save it as .safetensors. {_USE_A_BOT}"
        ) from error
    exported = program.model_proto
    for node in exported.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of the user's files
    data = onnx_bytes(exported, dataclasses.replace(header, model=ONNX, probe=None))
    policies = OnnxPolicy(data, f"the export of {model.name}", rules), model.policy(rules)
    found, wanted = (np.arcsinh(policy(seen, masks)[masks != 0]) for policy in policies)
    if abs(found - wanted).max() > _TOLERANCE * abs(wanted).max():
        raise OhHellError(f"{refusal}: its export gives other logits. Save it as .safetensors")
    write_atomically(path, data)
