"""Runs made ready to launch: their jobs, their images and their manifest."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from locascope.data.dataset import Data
from locascope.runs.job import Job
from locascope.runs.manifest import Entry, Manifest
from locascope.training.recipe import PAPER_MEAN, PAPER_STD, Normalization


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    datasets: Mapping[str, Data]  # By `Job.data_key`.
    manifest: Manifest


def normalization_of(data: Data) -> Normalization:
    return (PAPER_MEAN, PAPER_STD) if data.is_cifar else data.channel_statistics


def entry_of(job: Job) -> Entry:
    spec = job.spec
    return Entry(spec.name, spec.task, spec.network, spec.family, spec.scramble, spec.seed)


def describe_data(data: Data) -> dict[str, Any]:
    return {
        "name": data.name,
        "shape": list(data.shape),
        "train": len(data.train),
        "test": len(data.test),
        "classes": data.classes,
        "targets": data.targets,
        "notes": [*data.notes, *(f"Skipped {skipped}." for skipped in data.skipped)],
        "fingerprint": data.fingerprint,
    }
