"""Runs on this machine: in this process, or in a pool over its GPUs or cores."""

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

import torch

from locascope.paper.runs.engines.pool import run_pool
from locascope.paper.runs.engines.work import Work
from locascope.paper.runs.execute import execute
from locascope.paper.runs.folder import RunFolder
from locascope.support.devices import choose_device, usable_cores, using_threads
from locascope.support.errors import check_whole

_THREADS_A_WORKER = 4  # One run uses more poorly.
_BYTES_A_WORKER = 4 << 30


@dataclass(frozen=True, kw_only=True)
class Local:
    """This machine.

    Attributes:
        workers: runs at a time. By default one for each GPU, or as many as the cores hold at
            `threads` each, or at four.
        threads: for each worker. By default the cores are shared out.
    """

    workers: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        for name in ("workers", "threads"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), least=1)

    def layout(self, device: str | None, study_size: int) -> tuple[list[str], int]:
        """Return each worker's device, and the threads of one.

        Threads change rounding, so they depend on the study's size and not on what is left of it.
        """
        chosen, cores = choose_device(device), usable_cores()
        devices, workers = [str(chosen)], 1
        if chosen.type == "cuda" and device in (None, "cuda"):
            devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
            workers = len(devices)
        elif chosen.type == "cpu":
            workers = max(1, min(cores // (self.threads or _THREADS_A_WORKER), _room_for_workers()))
        workers = min(self.workers or workers, study_size)
        threads = self.threads or max(1, cores // workers)
        return [devices[index % len(devices)] for index in range(workers)], threads

    def place(self, work: Work) -> None:
        devices, threads = self.layout(work.settings.device, work.study_size)
        if len(devices) > 1:
            run_pool(work.parcels(threads), devices, work.refresh)
        else:
            with using_threads(threads):
                _run_here(work)


def _run_here(work: Work) -> None:
    queue, put_off = deque(work.jobs), set()
    while queue:
        job = queue.popleft()
        name = job.spec.name
        if name not in put_off and RunFolder.of(work.output, name).state() == "running":
            put_off.add(name)  # Another command has it, and may be done by the end.
            queue.append(job)
            continue
        execute(job, work.datasets[job.data_key], work.output, work.settings, work.refresh)
        work.refresh()


def _room_for_workers() -> int:
    with suppress(AttributeError, ValueError):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // _BYTES_A_WORKER
    return 1
