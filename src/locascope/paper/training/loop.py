"""The training loop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from locascope.paper.networks.catalogue import Watch
from locascope.paper.training.feed import Feed
from locascope.paper.training.stepper import Stepper
from locascope.support.seeds import seeded
from locascope.views.view import View

_EXPLOSION = 100  # An epoch's loss this many times the untrained network's is a divergence.


class DivergedError(Exception):
    """Training blew up. The same run would do so again."""


@dataclass(frozen=True)
class TrainState:
    """How far a run has come. With the stepper's state, it is all that resuming needs."""

    epoch: int = 0
    window: int = 0
    images_seen: int = 0  # In this epoch, as is the sum of their losses.
    loss_sum: float = 0.0
    first_loss: float | None = None
    train_losses: tuple[float, ...] = ()  # One for each finished epoch, as are the test metrics.
    test_metrics: tuple[float, ...] = ()
    watched: tuple[dict[str, float], ...] = ()  # At initialisation, and after each epoch.


def train(
    stepper: Stepper, feed: Feed, at: TrainState, watch: Watch | None = None
) -> Iterator[TrainState]:
    """Train from `at` to the recipe's last epoch, yielding after every window and epoch."""
    recipe = feed.recipe
    assert recipe.epochs
    if watch and not at.watched:
        at = replace(at, watched=(watch(stepper.tensors()),))
    for epoch in range(at.epoch, recipe.epochs):
        for window, batches in feed.training_windows(epoch, at.window):
            steps = enumerate(batches, window * feed.batches_per_window)
            with seeded("dropout", feed.seed, epoch, window, device=feed.device):
                queued = [
                    stepper.step(*batch, recipe.rate_at(epoch, step, feed.steps_per_epoch))
                    for step, batch in steps
                ]
            losses = torch.stack(queued).tolist()  # The window's one wait for the device.
            sizes = [len(targets) for _, targets in batches]
            at = replace(
                at,
                window=window + 1,
                images_seen=at.images_seen + sum(sizes),
                loss_sum=at.loss_sum + sum(a * b for a, b in zip(losses, sizes, strict=True)),
                first_loss=losses[0] if at.first_loss is None else at.first_loss,
            )
            if not math.isfinite(at.loss_sum):
                raise DivergedError(f"the loss stopped being finite in epoch {epoch + 1}")
            yield at

        loss = at.loss_sum / at.images_seen
        if at.first_loss and loss > _EXPLOSION * max(at.first_loss, 1):
            raise DivergedError(
                f"the loss grew from {at.first_loss:.3g} to {loss:.3g} by epoch {epoch + 1}"
            )
        scores, _ = evaluate(stepper, feed, feed.view)
        at = TrainState(
            epoch=epoch + 1,
            first_loss=at.first_loss,
            train_losses=(*at.train_losses, loss),
            test_metrics=(*at.test_metrics, mean_score(scores)),
            watched=(*at.watched, watch(stepper.tensors())) if watch else (),
        )
        yield at


def evaluate(stepper: Stepper, feed: Feed, view: View) -> tuple[Tensor, Tensor]:
    """Return the (N,) metric and the prediction for each test image under a view, on the CPU."""
    with seeded("testing", feed.seed, device=feed.device):  # Some models draw even when tested.
        parts = [(stepper.predict(inputs), targets) for inputs, targets in feed.test_batches(view)]
    outputs, targets = map(torch.cat, zip(*parts, strict=True))
    scores = feed.objective.scores(outputs, targets).cpu()
    if not scores.isfinite().all():
        raise DivergedError("the outputs on the test images are not finite")
    return scores, feed.objective.predictions(outputs).cpu()


def mean_score(scores: Tensor) -> float:
    return scores.double().mean().item()
