"""Running a kernel on PyTorch's own threads. A second pool would fight them for the cores."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

_LIBRARY = {"win32": "torch_cpu.dll", "darwin": "libtorch_cpu.dylib"}.get(
    sys.platform, "libtorch_cpu.so"
)
_Body = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
# Part of torch's stable C interface.
_parallel_for = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / _LIBRARY)).torch_parallel_for
_parallel_for.argtypes = [*[ctypes.c_int64] * 3, _Body, ctypes.c_void_p]


def in_parallel(kernel: Callable[..., None], tasks: int, *arguments: Any) -> None:
    """Call `kernel(first, last, *arguments)` on shares of the tasks."""
    done: list[int] = []
    errors: list[BaseException] = []

    def body(first: int, last: int, _: object) -> None:
        try:
            kernel(first, last, *arguments)
            done.append(last - first)
        except BaseException as error:  # It cannot pass through C.
            errors.append(error)

    _parallel_for(0, tasks, 1, _Body(body), None)
    if sum(done) != tasks:  # Only Ctrl-C can strike outside the `try`.
        raise errors[0] if errors else KeyboardInterrupt
