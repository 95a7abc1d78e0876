"""What an engine is given, and the part of it that travels to another process."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cloudpickle
import torch

from locascope.data.loaded import Data
from locascope.data.store import open_stored, write_stored
from locascope.paper.runs.execute import execute
from locascope.paper.runs.folder import RunFolder
from locascope.paper.runs.job import Job, Settings
from locascope.support.errors import InputError, describe


@dataclass(frozen=True)
class Parcel:
    """A job for any process that can see the output folder."""

    job: Job
    output: Path
    data_folder: Path
    settings: Settings
    threads: int

    @property
    def folder(self) -> RunFolder:
        return RunFolder.of(self.output, self.job.spec.name)

    def run(self) -> None:
        torch.set_num_threads(self.threads)
        execute(self.job, open_stored(self.data_folder, "data"), self.output, self.settings)


@dataclass(frozen=True)
class Work:
    """The runs that remain.

    Attributes:
        datasets: the images, by `Job.data_key`.
        study_size: the number of runs in the whole study, the finished ones included.
        retried: the names of the runs that had failed.
        refresh: shows progress from the output folder. Engines call it while they wait.
    """

    jobs: list[Job]
    datasets: Mapping[str, Data]
    output: Path
    settings: Settings
    study_size: int
    retried: set[str]
    refresh: Callable[[], None]

    def parcels(self, threads: int) -> list[Parcel]:
        """Store the images in the output folder, so that workers download and render nothing."""
        output, folders = self.output.absolute(), {}
        for key in {job.data_key for job in self.jobs}:
            data = self.datasets[key]
            folders[key] = output / "data" / data.fingerprint[:16]
            with suppress(OSError, ValueError, EOFError):
                open_stored(folders[key], "data")
                continue
            write_stored(folders[key], data)
        return [
            Parcel(job, output, folders[job.data_key], self.settings, threads) for job in self.jobs
        ]


class Engine(Protocol):
    def place(self, work: Work) -> None:
        """Have each job executed, and return when that is over or has been handed off."""


def check_portable(parcels: list[Parcel]) -> None:
    for name, architecture in {p.job.spec.network: p.job.architecture for p in parcels}.items():
        try:
            cloudpickle.dumps(architecture)
        except Exception as error:  # Pickling fails in whatever way the object chooses.
            raise InputError(
                f"The network {name!r} cannot be sent to another process ({describe(error)}). "
                "Name it as file.py:factory, or run with one local worker."
            ) from error


def python_path() -> str:
    """Return a PYTHONPATH under which another process finds the modules that this one does."""
    return os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
