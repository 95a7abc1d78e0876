"""The models that a probe has tried, with what each costs, and the one to start with."""

import time
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from locascope.evaluation.bootstrap import ArmName
from locascope.learners.features import DENSE_SIDE
from locascope.learners.small_networks import SMALL_CONV, SMALL_DENSE
from locascope.networks.catalogue import build_network
from locascope.probing.answers import Answer
from locascope.probing.arms import PIXELS, PRETRAINED, Arm
from locascope.probing.plan import Plan
from locascope.probing.record import Record
from locascope.probing.scratch import Scratch
from locascope.training.devices import choose_device

_LEAST_MARGIN = 0.01


def models_tried(
    answers: Mapping[ArmName, Sequence[Answer]],
    seconds: Mapping[Arm, float],
    plan: Plan,
    scratch: Scratch,
    device: str | None,
) -> list[Record]:
    """List them from the cheapest up. The recommendation rests on training images alone."""
    side, small = min(plan.size), scratch.parts["small"][1][:64]
    costs = {
        arm.name: (arm.view.level if arm.view.kind == "low" else side, cost)
        for arm, cost in seconds.items()
        if arm.view.kind != "fresh" or arm.learner != PRETRAINED
    }
    zooms = {arm.name: arm.zoom for arm in seconds}
    costs[PIXELS, "none"] = min(side, DENSE_SIDE), costs[PIXELS, "none"][1]
    for kind in (SMALL_DENSE, SMALL_CONV):
        if (kind.name, "none") in answers:
            channels, height, width = small.shape[1:]
            network = (
                build_network(kind, (channels, height, width), seed=0)
                .eval()
                .to(choose_device(device))
            )
            with torch.no_grad():
                network(inputs := small.float().to(choose_device(device)))
                began = time.perf_counter()
                network(inputs).cpu()
            costs[kind.name, "none"] = (
                min(height, width),
                (time.perf_counter() - began) / len(small),
            )
    scores = {arm: np.mean([answer[1:] for answer in answers[arm]], 0) for arm in costs}
    best, error = max(scores.values(), key=lambda pair: pair[0] - pair[1])
    ordered = sorted(costs, key=lambda arm: costs[arm][1])
    # A score on few images must be sure to be that good, not just happen to be.
    least = best - error - max(error, _LEAST_MARGIN)
    chosen = next(arm for arm in ordered if scores[arm][0] - scores[arm][1] >= least)
    return [
        {
            "network": arm[0],
            "scramble": arm[1],
            "input_px": costs[arm][0],
            "enlarged_px": round(costs[arm][0] * zooms.get(arm, 1)),
            "milliseconds": float(f"{1000 * costs[arm][1]:.2g}"),
            "recommended": arm == chosen,
        }
        for arm in ordered
    ]
