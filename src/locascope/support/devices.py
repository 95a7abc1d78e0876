"""Choosing the device and the precision."""

import os
import platform
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from locascope.support.errors import InputError, describe
from locascope.support.progress import say


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Return the device asked for, or else CUDA, MPS or the CPU, whichever is first at hand."""
    if name is None:
        if _has_usable_cuda():
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except Exception as error:  # Each back end has its own way to say that it is missing.
        raise InputError(
            f"The device {name!r} cannot be used ({describe(error)}). "
            "Choose cpu, cuda, cuda:N or mps, or leave it out."
        ) from error


@cache
def _has_usable_cuda() -> bool:
    """Say once why a card that is there goes unused."""
    if not (torch.cuda.is_available() or _has_nvidia_card()):
        return False
    try:
        torch.ones(1, device="cuda").add(1).item()
    except Exception as error:  # No CUDA in this build, too old a driver, or too old a card.
        say(
            f"There is an NVIDIA GPU, but torch {torch.__version__} cannot use it "
            f"({describe(error)}), so the CPU is used. Install the build for your card and driver "
            "from pytorch.org/get-started, or give --device cpu."
        )
        return False
    return True


def _has_nvidia_card() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    with suppress(OSError, subprocess.SubprocessError):
        return (
            b"GPU 0" in subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10).stdout
        )
    return False


def has_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware multiplies bfloat16. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu":
        return bool(_cpu_capabilities().get("avx512_bf16"))
    return False


def has_int8(device: torch.device) -> bool:
    """Say whether the processor has VNNI. Without it, sums of 8-bit products would overflow."""
    known = _cpu_capabilities() if device.type == "cpu" else {}
    return bool(known.get("avx512_vnni") or known.get("avx_vnni"))


@contextmanager
def exact_cudnn() -> Iterator[None]:
    """Keep CUDA from rounding float32 to TF32, and cuDNN from adding up in an order that varies.

    TF32 is too coarse for the colour task, and would let features and images depend on the device.
    """
    cudnn: Any = torch.backends.cudnn
    switches = cudnn, cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul
    before = [switch.fp32_precision for switch in switches]
    choice, products = (cudnn.deterministic, cudnn.benchmark), "highest"
    cudnn.deterministic, cudnn.benchmark = True, False
    # The older switches must agree with the newer ones, or reading them raises.
    with warnings.catch_warnings():  # torch 2.9 objects to them, once.
        warnings.filterwarnings("ignore", "Please use the new API settings")
        cudnn.allow_tf32 = False
        with suppress(RuntimeError):  # The caller has used the newer ones.
            products = torch.get_float32_matmul_precision()
        if products != "highest":
            torch.set_float32_matmul_precision("highest")
    for switch in switches:
        if switch.fp32_precision == "tf32":
            switch.fp32_precision = "ieee"
    try:
        yield
    finally:
        cudnn.allow_tf32 = before[1] == "tf32"
        if products != "highest":
            torch.set_float32_matmul_precision(products)
        for switch, precision in zip(switches, before, strict=True):
            if switch.fp32_precision != precision:
                switch.fp32_precision = "none"  # It may have been inherited, and should stay so.
            if switch.fp32_precision != precision:
                switch.fp32_precision = precision
        cudnn.deterministic, cudnn.benchmark = choice


def usable_cores() -> int:
    """Return the cores that this process may use, within a container's quota if it has one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores or 1, max(1, quota // period))
    return min(cores or 1, torch.get_num_threads())  # The latter leaves out hyper-threads.


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu":
        name = _cpu_capabilities().get("cpu_name") or platform.machine()
        threads = torch.get_num_threads()
        return f"{name}, {threads} thread{'s' * (threads > 1)}"
    return device.type.upper()


def fits_on(device: torch.device, size: int) -> bool:
    """Say whether `size` bytes of data leave the device room to train."""
    if device.type == "cuda":
        return size < torch.cuda.mem_get_info(device)[0] / 3
    if device.type == "mps":
        return size < torch.mps.recommended_max_memory() / 4
    return True


def _cpu_capabilities() -> dict[str, object]:
    if hasattr(torch.cpu, "get_capabilities"):
        return dict(torch.cpu.get_capabilities())
    return {
        "avx512_bf16": getattr(torch.cpu, "_is_avx512_bf16_supported", bool)(),
        "avx512_vnni": getattr(torch.cpu, "_is_vnni_supported", bool)(),
    }
