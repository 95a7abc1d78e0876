"""A simulated GPU. Its values lie on the CPU, and it refuses what the real one would."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
import torch._dynamo  # It inspects torch as it is imported, so that must come before any patch.
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from locascope.learners.backbone import load_backbone


class RefusedError(BaseException):
    """It is no `Exception`, so that no handler in the product can hide it."""


def is_there(tensor):
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "simulated")


class SimulatedDevice(TorchFunctionMode):
    """`types` has, for each operation that ran there, the types of its results."""

    def __init__(self, kind):
        super().__init__()
        self.device, self.types = torch.device(kind, 0), {}

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "__get__" and is_there(args[0]):
            answers = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
            if (asked := getattr(func.__self__, "__name__", "")) in answers:
                return answers[asked]
        if name in ("to", "cpu"):
            return self.move(*args, **kwargs) if name == "to" else self.move(args[0], "cpu")
        if name in ("_parse_to", "__set__", "_has_compatible_shallow_copy_type"):
            return func(*args, **kwargs)
        tensors = [own for own in tree_leaves((args, kwargs)) if isinstance(own, torch.Tensor)]
        stays = any(map(is_there, tensors))
        if stays:
            self.check(name, args, kwargs, tensors)
        if kwargs.get("device") is not None and (stays := self.is_named(kwargs["device"])):
            kwargs["device"] = "cpu"
        result = func(*args, **kwargs)
        return self.placed(name, result) if stays and name != "copy_" else result

    def is_named(self, device):
        return torch.device(device).type == self.device.type

    def move(self, tensor, *args, copy=False, **kwargs):
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], torch.Tensor):
            goes = is_there(args[0])
        else:
            goes = is_there(tensor) if device is None else self.is_named(device)
        options = {"copy": copy or goes != is_there(tensor), "memory_format": layout}
        moved = tensor.to(dtype or tensor.dtype, **options)
        return self.placed("to", moved) if goes else moved

    def placed(self, name, result):
        for own in tree_leaves(result):
            if isinstance(own, torch.Tensor):
                if self.device.type == "mps" and own.dtype == torch.float64:
                    raise RefusedError(f"{name} gives float64")
                own.untyped_storage().simulated = True
                self.types.setdefault(name, set()).add(own.dtype)
        return result

    def check(self, name, args, kwargs, tensors):
        if name in ("numpy", "__array__") and not kwargs.get("force"):
            raise RefusedError("only a tensor on the CPU can become an array")
        if name in ("__getitem__", "__setitem__") and is_there(args[0]):
            tensors = [own for own in args[2:] if isinstance(own, torch.Tensor)]  # Not the indices.
        if name != "copy_" and any(own.ndim and not is_there(own) for own in tensors):
            raise RefusedError(f"{name} mixes devices")
        if self.device.type == "mps" and name in ("adaptive_avg_pool1d", "adaptive_avg_pool2d"):
            wanted = torch.tensor(args[1]).expand(int(name[-2]))
            have = torch.tensor(args[0].shape[-len(wanted) :])
            if (have.maximum(wanted) % have.minimum(wanted)).any():
                raise RefusedError(f"{name} has sizes that do not divide")


@contextmanager
def simulated(kind):
    """Within the block, `cuda` or `mps` is the device that locascope finds by itself."""
    autocast, fork_rng = torch.autocast, torch.random.fork_rng
    answers = {
        "locascope.support.devices._has_usable_cuda": kind == "cuda",
        "torch.backends.mps.is_available": kind == "mps",
        "torch.cuda.current_device": 0,
        "torch.cuda.get_device_capability": (8, 0),
        "torch.cuda.get_device_name": "Simulated",
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch(name, return_value=answer))
        stack.enter_context(
            mock.patch("torch.autocast", lambda _, *a, **k: autocast("cpu", *a, **k))
        )
        stack.enter_context(mock.patch("torch.random.fork_rng", lambda *a, **k: fork_rng([])))
        stack.callback(load_backbone.cache_clear)
        yield stack.enter_context(SimulatedDevice(kind))
