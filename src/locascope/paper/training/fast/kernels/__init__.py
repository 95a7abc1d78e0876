"""Compiled steps for the CPU. Only the modules inside import Numba."""

import os
from functools import cache
from importlib import import_module


@cache
def has_kernels() -> bool:
    """Say whether they can run here, and were not switched off."""
    if os.environ.get("LOCASCOPE_KERNELS") == "0":
        return False
    try:
        from locascope.paper.training.fast.kernels import vectors

        import_module(f"{__name__}.threads")
    except (ImportError, OSError, AttributeError):  # No Numba, or no loop on torch's threads.
        return False
    return vectors.IS_SUPPORTED
