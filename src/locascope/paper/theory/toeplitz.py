"""Appendix D: does SGD prune non-local weights that are added to a convolutional network?"""

from dataclasses import astuple, dataclass
from typing import Any

from torch import nn

from locascope.data.loaded import Normalization, Outline, refuse_tags
from locascope.loading import load_data
from locascope.paper.networks.catalogue import Architecture
from locascope.paper.networks.convolutional import Shape
from locascope.paper.runs.job import Job, job_for
from locascope.paper.runs.plan import Plan, normalization_of
from locascope.paper.theory import toeplitz_network as networks
from locascope.paper.theory.toeplitz_report import report as report
from locascope.paper.training.recipe import Recipe
from locascope.support.errors import InputError
from locascope.support.files import json_digest


@dataclass(frozen=True)
class Arm:
    name: str
    weight_decay: float = 0.0
    l1: float = 0.0

    def build(self, shape: Shape, outputs: int, width: float) -> nn.Module:
        convolutional = networks.convolutional_network(shape, outputs)
        return networks.toeplitz_network(convolutional, shape, l1=self.l1)


PAPER_ARM = Arm("toeplitz")
ARMS = (
    PAPER_ARM,
    Arm("toeplitz-decay", weight_decay=networks.WEIGHT_DECAY),
    Arm("toeplitz-l1", l1=networks.L1),
)


def plan(data: Any, epochs: int, seeds: int) -> Plan:
    """The paper's arm and the two controls, which all begin with the same weights."""
    data = load_data(data)
    refuse_tags(data.target, "This experiment")
    known = data.outline, data.fingerprint, normalization_of(data)
    jobs = [arm_job(arm, *known, epochs=epochs, seed=s) for s in range(seeds) for arm in ARMS]
    return Plan(jobs, {jobs[0].data_key: data})


def arm_job(
    arm: Arm,
    outline: Outline,
    fingerprint: str,
    normalization: Normalization,
    *,
    epochs: int,
    seed: int,
) -> Job:
    if min(outline.shape[1:]) < networks.SMALLEST_SIDE:
        raise InputError(
            f"Appendix D's unpadded convolutions need images of at least {networks.SMALLEST_SIDE} "
            f"pixels a side, but {outline.name} has {min(outline.shape[1:])}. Load it larger."
        )
    mean, std = normalization
    recipe = Recipe(
        epochs=epochs,
        learning_rate=0.01,
        nesterov=False,
        weight_decay=arm.weight_decay,
        schedule="constant",
        mean=tuple(mean),
        std=tuple(std),
        precision="float32",
    )
    return job_for(
        Architecture(arm.name, arm.build, has_fast_path=True, watch=networks.first_layer_norms),
        task="regression" if outline.numeric else "object",
        seed=seed,
        recipe=recipe,
        data=fingerprint,
        code=json_digest([astuple(arm), networks.ADDED_SHARE]),
    )
