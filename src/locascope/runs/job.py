"""A run with the objects that it needs, and setting those up to train."""

from dataclasses import dataclass

import torch
from torch import nn

from locascope.data.dataset import Data
from locascope.networks.catalogue import Architecture, build_network
from locascope.runs.spec import RunSpec
from locascope.scrambling.scramble import Scramble
from locascope.tasks.objectives import objective_for
from locascope.training.feed import Feed
from locascope.training.select import stepper_for
from locascope.training.stepper import Stepper


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    architecture: Architecture
    dataset: str | None = None  # Its name, where a plan has several for one task.

    @property
    def data_key(self) -> str:
        return self.dataset or self.spec.task


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Where runs are carried out and what they leave behind. None of it is part of a run."""

    device: str | None = None
    keep_weights: bool = False
    checkpoint_seconds: float = 300


def feed_for(job: Job, data: Data, device: torch.device) -> Feed:
    spec = job.spec
    objective = objective_for(spec.task, data, device, balance=spec.recipe.balance)
    scramble = Scramble(spec.scramble, data.shape[1:], spec.family or "free")
    return Feed(data, objective, spec.recipe, scramble, seed=spec.seed, device=device)


def initial_network(job: Job, feed: Feed) -> nn.Module:
    """Return the network as the run begins: the same for a seed under every scramble."""
    outputs, spec = feed.objective.outputs, job.spec
    return build_network(job.architecture, feed.shape, outputs, width=spec.width, seed=spec.seed)


def new_stepper(job: Job, feed: Feed, network: nn.Module) -> Stepper:
    return stepper_for(
        network, job.architecture, feed.objective, feed.recipe, shape=feed.shape, device=feed.device
    )
