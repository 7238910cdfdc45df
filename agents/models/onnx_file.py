"""ONNX policies, which carry their own network and run on onnxruntime.

One needs a float32 input of shape (batch, observation size), and logits of shape (batch, actions)
as its first output. It is run from its bytes, and never makes us read another file.
"""

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_env import OhHellError, Rules, actions_of, layout_of
from ohhell_env.errors import in_range, missing_extra


def from_the_extra(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise missing_extra("onnx", purpose) from None


def parse(data: bytes, label: str) -> Any:
    """The file's `ModelProto`, once it is seen to hold all its own weights."""
    model = from_the_extra("onnx", label).ModelProto()
    try:
        model.ParseFromString(data)
    except Exception:  # protobuf's, which we do not import ourselves
        model.Clear()
    if not (model.graph.output and model.opset_import):
        raise OhHellError(f"{label} is cut short, damaged, or not in ONNX format")
    if any(each.data_location or each.external_data for each in _tensors(model)):
        raise OhHellError(
            f"{label} keeps weights in another file, and a policy never makes us read one. If you "
            "trust it, join them with onnx.save(onnx.load(FILE), NEW_FILE)"
        )
    return model


def raw_weights(model: Any) -> dict[str, NDArray[np.uint8]]:
    """For a checksum."""
    return {f"{n}": np.frombuffer(t.raw_data, np.uint8) for n, t in enumerate(_tensors(model))}


def _tensors(message: Any) -> Iterator[Any]:
    """From anywhere: initializers, constants, sparse tensors, branches and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(each)


class OnnxPolicy:
    def __init__(self, data: bytes, label: str, rules: Rules, threads: int = 1) -> None:
        """`data` must have passed `parse`."""
        onnxruntime = from_the_extra("onnxruntime", label)
        self._made_from, self._label = (data, label, rules, threads), label
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = in_range("threads", threads, 1, 1024)
        options.log_severity_level = 4  # its errors are raised as well as logged
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors have no base class of their own
            raise OhHellError(f"{label} is damaged, or cannot be run: {error}") from None
        inputs, size = self._session.get_inputs(), layout_of(rules).size
        # An axis that may vary has a name, or None, in place of a length.
        shapes = [[n if isinstance(n, int) else None for n in each.shape] for each in inputs]
        if shapes not in ([[None, size]], [[None, None]]) or inputs[0].type != "tensor(float)":
            found = " and ".join(f"{each.type} of shape {tuple(each.shape)}" for each in inputs)
            raise OhHellError(
                f"{label} takes {found or 'no input'}, but under {rules.name} rules a policy needs "
                f"one float32 input of shape (batch, {size}), for a batch of any size; export it "
                "so, or give the rules that it was trained for"
            )
        self._input, self._outputs = inputs[0].name, [self._session.get_outputs()[0].name]
        self(np.zeros((2, size), np.float32), np.zeros((2, len(actions_of(rules))), np.int8))

    def __call__(self, observations: NDArray[np.float32], masks: NDArray[np.int8]) -> Any:
        try:
            logits = np.asarray(self._session.run(self._outputs, {self._input: observations})[0])
        except Exception as error:
            raise OhHellError(f"{self._label} failed: {error}") from None
        if logits.shape != masks.shape or logits.dtype.kind != "f":
            raise OhHellError(
                f"{self._label} gave {logits.dtype} of shape {logits.shape} for {len(masks)} "
                f"observations, where its first output must be logits of shape {masks.shape}"
            )
        legal, logits = masks != 0, logits.astype(np.float32, copy=False)
        if not np.isfinite(logits[legal]).all():
            raise OhHellError(f"{self._label} gave logits that are not finite")
        return np.where(legal, logits, np.float32(-np.inf))

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxPolicy, self._made_from  # a session cannot be pickled
