"""Spending a time budget on images, epochs and seeds."""

import math
from dataclasses import dataclass, replace

import torch

from locascope.data.dataset import Data
from locascope.networks.catalogue import Architecture
from locascope.probing.networks import BUILT_IN, SMALL_CONV, SMALL_DENSE, patch_net
from locascope.runs.estimate import Pace, measure_pace, noise_like
from locascope.runs.job import Job, job_for
from locascope.training.recipe import Recipe
from locascope.views.view import View, names_of

_LEAST_SEEDS, _MOST_SEEDS = 2, 20
_LEAST_EPOCHS, _MOST_EPOCHS = 2, 30
_AMPLE_PASSES = 40_000  # Images through one network. Past that, time goes to a third seed.
_LEAST_PASSES = 512
_SECONDS_A_RUN = 0.05  # For its files.

Arm = tuple[Architecture, str]  # A network, and the scramble that it is trained and tested under.


@dataclass(frozen=True)
class Budget:
    train: int
    test: int
    epochs: int
    seeds: int


def patch_sides(height: int, width: int) -> list[int]:
    """Return the patch sizes to try: from one pixel, about doubling, up to half the image."""
    available = sorted(View.named(name).level for name in names_of(["fresh"], (height, width)))
    sides = [1]
    for side in available:
        if 1.7 * sides[-1] <= side <= min(height, width) / 2:
            sides.append(side)
    return sides


def arms_for(data: Data, own: list[Architecture]) -> list[Arm]:
    sides = patch_sides(*data.shape[1:])
    arms = [(SMALL_CONV, "none"), (SMALL_CONV, "full"), (SMALL_DENSE, "none")]
    arms += [(patch_net(side), f"fresh{side}") for side in reversed(sides)]
    scrambles = ["none", "full", *(f"fresh{side}" for side in reversed(sides))]
    return arms + [(network, scramble) for network in own for scramble in scrambles]


def arm_job(arm: Arm, data: Data, *, epochs: int, seed: int) -> Job:
    """No augmentation, since a flip or a crop can change a user's label."""
    network, scramble = arm
    mean, std = data.channel_statistics
    is_small = network.name in BUILT_IN
    recipe = Recipe(
        epochs=epochs,
        batch_size=32,
        optimizer="adamw",
        learning_rate=6e-3 if is_small else 1e-3,
        weight_decay=0.05,
        schedule="cosine",
        warmup=0.1,
        augment=False,
        balance=True,
        mean=mean,
        std=std,
    )
    task, view = "object" if data.classes else "regression", View.named(scramble)
    return job_for(network, task=task, view=view, seed=seed, recipe=recipe, data=data.fingerprint)


def measure_arms(arms: list[Arm], data: Data, device: torch.device, seconds: float) -> list[Pace]:
    noise = noise_like(data.outline)
    jobs = [arm_job(arm, noise, epochs=1, seed=0) for arm in arms]
    return [measure_pace(job, noise, device, seconds / len(jobs)) for job in jobs]


def budget_for(seconds: float, paces: list[Pace], train: int, test: int) -> Budget:
    """Fit the arms into `seconds`, given that many images. New images beat more epochs."""

    def cost(budget: Budget) -> float:
        each = (pace.seconds(budget.epochs, budget.train, budget.test) for pace in paces)
        return budget.seeds * (sum(each) + _SECONDS_A_RUN * len(paces))

    def shaped(passes: float, seeds: int) -> Budget:
        epochs = min(max(math.ceil(passes / train), _LEAST_EPOCHS), _MOST_EPOCHS)
        tested = min(test, max(600, round(passes / 12)), 10_000)
        return Budget(min(train, round(passes / epochs)), tested, epochs, seeds)

    def largest(seeds: int) -> Budget:
        passes = float(_LEAST_PASSES)
        while passes < _MOST_EPOCHS * train and cost(shaped(1.02 * passes, seeds)) <= seconds:
            passes *= 1.02
        return shaped(passes, seeds)

    budget = largest(_LEAST_SEEDS)
    # Each further seed must leave every run more than the one before it did.
    for seeds in range(_LEAST_SEEDS + 1, _MOST_SEEDS + 1):
        more = largest(seeds)
        wanted = min(_AMPLE_PASSES * (seeds - _LEAST_SEEDS) ** 2, _MOST_EPOCHS * train)
        if more.epochs * more.train < wanted or cost(more) > seconds:
            break
        budget = more
    return budget


def subset(data: Data, budget: Budget, seed: int) -> Data:
    """Take the images, rare classes first. Numeric targets are standardised, to weigh alike."""
    train = data.train.sample(budget.train, seed, balanced=True)
    test = data.test.sample(budget.test, seed, balanced=True)
    if not data.classes:
        mean, deviation = torch.tensor(target_scale(data, budget, seed))
        train, test = (replace(s, labels=(s.labels - mean) / deviation) for s in (train, test))
    return replace(data, train=train, test=test, val=None)


def target_scale(data: Data, budget: Budget, seed: int) -> list[list[float]] | None:
    """Return the mean and the deviation of each numeric target."""
    if data.classes:
        return None
    labels = data.train.sample(budget.train, seed).labels
    return [labels.mean(0).tolist(), labels.std(0, correction=0).clamp(min=1e-30).tolist()]
