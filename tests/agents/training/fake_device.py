"""`python fake_device.py FOLDER` trains, resumes and evaluates on a device called `fake`.

Its tensors keep their values on the CPU, but it is as strict as a GPU: they cannot meet a CPU
tensor, or become an array unasked. Like Apple's, it has no float64. It changes torch for good, so
it needs a process of its own.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode

from ohhell_agents import play_match
from ohhell_agents.training import train
from tests.agents.training.runs import SMALL, interrupt, tiny

aten = torch.ops.aten
TAKE_CPU_INDICES = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
NOT_ON_MPS = (aten.take, aten._embedding_bag, aten._embedding_bag_forward_only)


class Backend(backend_registration._DummyBackendModule):
    get_rng_state = set_rng_state = manual_seed = staticmethod(lambda *_: None)


backend_registration._setup_privateuseone_for_python_backend("fake", Backend())
FAKE = torch.device("fake:0")


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        assert held.dtype != torch.float64, "float64 on the device"
        layout = held.shape, held.stride(), held.storage_offset()
        made = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=FAKE)
        made.held = held
        return made

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return dispatch(operator, args, kwargs or {})

    def numpy(self, *, force=False):
        assert force, "a tensor on the device was taken for an array"
        return self.held.detach().numpy().copy()

    def tolist(self):
        return self.held.tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(copy, self.requires_grad) if is_parameter else copy


def is_fake(device):
    return device is not None and torch.device(device).type == "fake"


def dispatch(operator, args, kwargs):
    tensors = [each for each in pytree.tree_leaves((args, kwargs)) if torch.is_tensor(each)]
    ours = {id(each.held): each for each in tensors if isinstance(each, OnDevice)}
    if not ours and not is_fake(kwargs.get("device")):
        return operator(*args, **kwargs)
    family = operator.overloadpacket
    assert family not in NOT_ON_MPS, f"{operator} has no MPS kernel"
    for each in [args[0], *args[2:3]] if family in TAKE_CPU_INDICES else tensors:
        if ours and family is not aten.copy_:
            assert isinstance(each, OnDevice) or not each.ndim, f"{operator} mixes devices"
    goes_home = kwargs.get("device") is not None and not is_fake(kwargs["device"])
    kwargs = kwargs | ({"device": "cpu"} if "device" in kwargs else {})
    plain, named = pytree.tree_map_only(OnDevice, lambda each: each.held, (args, kwargs))
    result = operator(*plain, **named)
    if goes_home or family is aten.copy_:
        return result if goes_home else args[0]

    def wrapped(each):
        same = ours.get(id(each)) if operator._schema.is_mutable else None
        return OnDevice(each) if same is None else same

    return pytree.tree_map_only(torch.Tensor, wrapped, result)


class Operators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return dispatch(operator, args, kwargs or {})


class Literals(TorchFunctionMode):
    """Torch makes tensors of lists and arrays below the dispatcher, so they start on the CPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and is_fake(kwargs.get("device")):
            return function(*args, **kwargs | {"device": None}).to(FAKE)
        if function is torch.Tensor.__getitem__ and isinstance(args[1], np.ndarray):
            args = args[0], torch.from_numpy(args[1])
        if function is torch.gru_cell:  # only real devices have the fused kernel
            inputs, memory, *weights = args
            new, old = (
                torch.nn.functional.linear(x, *weights[n::2]).chunk(3, 1)
                for n, x in enumerate((inputs, memory))
            )
            reset, keep = ((a + b).sigmoid() for a, b in zip(new[:2], old[:2], strict=True))
            return keep * memory + (1 - keep) * (new[2] + reset * old[2]).tanh()
        return function(*args, **kwargs)


RUNS = [
    {"algo": "lookahead", "model": "cards-v3"},
    {"algo": "nfsp", "model": "mlp"},
    {"algo": "mmd", "model": "memory", "episode": "game", "opponents": ["past"]},
]

if __name__ == "__main__":
    torch.autograd.set_multithreading_enabled(False)
    with Literals(), Operators():
        for index, changes in enumerate(RUNS):
            folder = Path(sys.argv[1], str(index))
            run = {"device": "fake", "steps": 1200, "batch": 256, "reports": 1, **changes}
            interrupt(tiny(folder, **run))
            train(tiny(folder, resume=True, **run))
            print(changes["model"], "played", play_match(folder, "random", SMALL, 5).games)
