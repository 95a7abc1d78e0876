"""The type of number that a frozen backbone computes in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from locascope.support.devices import has_bfloat16, has_int8
from locascope.support.errors import InputError, check_choice

FLOAT32, BFLOAT16, FLOAT16, INT8 = "float32", "bfloat16", "float16", "int8"


def choose_precision(asked: str, device: torch.device) -> str:
    """`auto` is the one that the device is fast in. Of two, it is the one that changes less."""
    check_choice("precision", asked, ("auto", FLOAT32, BFLOAT16, FLOAT16, INT8))
    if asked == INT8 and not has_int8(device):
        raise InputError("int8 needs a processor with VNNI. Choose another --precision.")
    if asked != "auto":
        return asked
    if has_bfloat16(device):
        return BFLOAT16
    if device.type in ("cuda", "mps"):
        return FLOAT16
    return INT8 if has_int8(device) else FLOAT32


def choose_model_precision(device: torch.device) -> str:
    """A model's features are never int8, which no other machine could be trusted to repeat."""
    return FLOAT32 if (precision := choose_precision("auto", device)) == INT8 else precision


@contextmanager
def exact_float32(device: torch.device) -> Iterator[None]:
    """Keep a caller's `torch.autocast` from changing a model's answers."""
    with torch.autocast("cpu", enabled=False), torch.autocast(device.type, enabled=False):
        yield


def float_type(precision: str) -> torch.dtype:
    """Between the layers that multiply integers, the values are float32."""
    return torch.float32 if precision == INT8 else getattr(torch, precision)
