"""What every decoder returns."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from locascope.support.errors import InputError


class Decoded(NamedTuple):
    """A sample's (*axes, C) `values`, in the file's own units.

    Attributes:
        metadata: what the file says of itself, by the names of `FileMetadata`.
        shown: the values as the file asks to be seen, if it does: in its window, NaN for no data.
        columns: what it says of its origin, such as its patient.
        left_out: the files in its folder that are no part of it.
        remarks: what had to be done to it, each to follow its name in a sentence.
    """

    values: np.ndarray
    metadata: Mapping[str, Any] = {}
    shown: np.ndarray | None = None
    columns: Mapping[str, str] = {}
    left_out: Sequence[str] = ()
    remarks: Sequence[str] = ()


def needed(module: str, kind: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.replace("_", "-")
        raise InputError(
            f"Reading {kind} files needs: pip install {package} (the extra `{extra}`)."
        ) from None
