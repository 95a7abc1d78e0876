"""Runs on a Ray cluster."""

import importlib.util
import logging
import os
import re
import socket
from dataclasses import dataclass, replace
from typing import Any

from locascope.paper.runs.engines.work import Parcel, Work, check_portable
from locascope.paper.runs.execute import record_failure
from locascope.paper.runs.signals import Stopped
from locascope.support.errors import InputError, check_number, check_whole, describe

_RETRIES = 5


@dataclass(frozen=True, kw_only=True)
class Ray:
    """A Ray cluster. Its nodes must see the output folder and have locascope installed.

    Attributes:
        address: of a running cluster, or `auto`. By default a local one is started.
        gpus: for each run; 0.25 puts four on one. By default 1 if the cluster has any.
        threads: CPUs for each run.
    """

    address: str | None = None
    gpus: float | None = None
    threads: int = 1

    def __post_init__(self) -> None:
        check_whole("threads", self.threads, least=1)
        if self.gpus is not None:
            check_number("gpus", self.gpus, low=0, high=1)
        if importlib.util.find_spec("ray") is None:
            raise InputError("The ray engine needs Ray: pip install 'locascope[ray]'.")

    def place(self, work: Work) -> None:
        if self.address is None and "RAY_ADDRESS" not in os.environ:
            # Despite its name, this keeps a local cluster's ports on loopback on any system.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        check_portable(parcels := work.parcels(self.threads))
        if started_here := not ray.is_initialized():
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            local: dict[str, Any] = {} if self.address else {"include_dashboard": False}
            try:
                _knock(self.address)
                ray.init(self.address, logging_level=logging.ERROR, **local)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"Ray cannot be reached at {self.address!r} ({describe(error)}). Check the "
                    "address, or leave it out to start a local cluster."
                ) from error
        try:
            self._run(ray, parcels, work)
        finally:
            if started_here:
                ray.shutdown()

    def _run(self, ray: Any, parcels: list[Parcel], work: Work) -> None:
        available = ray.cluster_resources()
        gpus = min(available.get("GPU", 0), 1) if self.gpus is None else self.gpus
        if self.address is None and (
            gpus > available.get("GPU", 0) or self.threads > available["CPU"]
        ):
            raise InputError(
                f"Each run asks for {self.threads} CPUs and {gpus:g} GPUs, but Ray has "
                f"{available['CPU']:g} and {available.get('GPU', 0):g}. Ask for fewer."
            )
        if not gpus and work.settings.device is None:  # Ray hides no GPU from a task that has none.
            parcels = [replace(p, settings=replace(p.settings, device="cpu")) for p in parcels]
        task = ray.remote(num_cpus=self.threads, num_gpus=gpus, max_retries=_RETRIES)(_run_parcel)
        pending = {task.remote(parcel): parcel for parcel in parcels}
        while pending:
            for finished in ray.wait(list(pending), timeout=0.5)[0]:
                parcel = pending.pop(finished)
                try:
                    ray.get(finished)
                except ray.exceptions.RayError as error:
                    parcel.folder.remove("progress")
                    record_failure(parcel.folder, getattr(error, "cause", error))
            work.refresh()


def _knock(address: str | None) -> None:
    """Fail at once if nothing listens there. Ray itself would try for many minutes."""
    if match := re.fullmatch(r"([\w.-]+):(\d{1,5})", address or ""):
        socket.create_connection((match[1], int(match[2])), timeout=15).close()


def _run_parcel(parcel: Parcel) -> None:
    if not parcel.data_folder.is_dir():
        raise FileNotFoundError(f"a Ray node cannot see {parcel.output}; put it on shared storage")
    try:
        parcel.run()
    except Stopped:
        os._exit(1)  # The run is saved. Ray tries again when a worker dies, not when it raises.
