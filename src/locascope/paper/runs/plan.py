"""Runs made ready to launch: their jobs and their images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from locascope.data.loaded import Data, Normalization
from locascope.paper.runs.job import Job
from locascope.paper.runs.manifest import Manifest
from locascope.paper.training.recipe import PAPER_MEAN, PAPER_STD
from locascope.views.view import in_order


@dataclass(frozen=True)
class Plan:
    """`datasets` are by `Job.data_key`. `stated` has what the jobs do not tell of the manifest."""

    jobs: list[Job]
    datasets: Mapping[str, Data]
    stated: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def manifest(self) -> Manifest:
        runs = [job.entry for job in self.jobs]
        derived: dict[str, Any] = {
            "data": describe_data(next(iter(self.datasets.values()))),
            "tasks": list(dict.fromkeys(run.task for run in runs)),
            "networks": list(dict.fromkeys(run.network for run in runs)),
            "families": list(dict.fromkeys(run.family for run in runs if run.family)) or ["tree"],
            "scrambles": in_order(run.scramble for run in runs),
        }
        return Manifest(runs=runs, **derived | dict(self.stated))


def normalization_of(data: Data) -> Normalization:
    return (PAPER_MEAN, PAPER_STD) if data.is_cifar else data.channel_statistics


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
