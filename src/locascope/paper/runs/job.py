"""A run with the objects that it needs, and setting those up to train."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from locascope.data.loaded import Data
from locascope.paper.networks.catalogue import Architecture, build_network
from locascope.paper.runs.manifest import Entry
from locascope.paper.runs.spec import RunSpec
from locascope.paper.training.feed import Feed
from locascope.paper.training.objectives import objective_for
from locascope.paper.training.select import stepper_for
from locascope.paper.training.stepper import Stepper


@dataclass(frozen=True)
class Job:
    """`entry` is how tables name it. `data_key` names its images among those of a plan."""

    spec: RunSpec
    architecture: Architecture
    entry: Entry
    data_key: str


def job_for(
    network: Architecture,
    *,
    topic: str | None = None,
    settings: dict[str, int] | None = None,
    data_key: str | None = None,
    **fields: Any,
) -> Job:
    """`fields` are those of `RunSpec`. Tables show `topic` as its task, and add `settings`."""
    fields.setdefault("code", network.identity)
    spec = RunSpec(network=network.name, **fields)
    where = topic or spec.task, spec.network, spec.view.family, spec.view.name, spec.seed
    return Job(spec, network, Entry(spec.name, *where, settings or {}), data_key or spec.task)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Where runs are carried out and what they leave behind. None of it is part of a run."""

    device: str | None = None
    keep_weights: bool = False
    checkpoint_seconds: float = 300


def feed_for(job: Job, data: Data, device: torch.device) -> Feed:
    spec = job.spec
    objective = objective_for(spec.task, data, device, balance=spec.recipe.balance)
    return Feed(data, objective, spec.recipe, spec.view, seed=spec.seed, device=device)


def initial_network(job: Job, feed: Feed) -> nn.Module:
    """Return the network as the run begins: the same for a seed under every scramble."""
    outputs, spec = feed.objective.outputs, job.spec
    return build_network(job.architecture, feed.shape, outputs, width=spec.width, seed=spec.seed)


def new_stepper(job: Job, feed: Feed, network: nn.Module) -> Stepper:
    return stepper_for(
        network, job.architecture, feed.objective, feed.recipe, shape=feed.shape, device=feed.device
    )
