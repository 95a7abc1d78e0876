"""A user's own networks, trained from scratch under each view. They do not enter the verdict."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data.fitting import rounded
from locascope.data.loaded import Data, Split
from locascope.evaluation.evidence import PipelineName
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.training import Training
from locascope.paper.networks.catalogue import Architecture
from locascope.paper.runs.engines.launch import launch
from locascope.paper.runs.engines.local import Local
from locascope.paper.runs.folder import RunFolder
from locascope.paper.runs.job import Settings, job_for
from locascope.paper.runs.plan import Plan
from locascope.paper.runs.results import Results
from locascope.paper.training.recipe import Recipe
from locascope.probing.measure import patch_sides
from locascope.views.view import Size, View, names_of

SIDES = {1: 256, 2: 32, 3: 16}  # Unless a size is given, by the number of axes.

_MOST_SAMPLES, _SAMPLES_SEEN = 2000, 6000


def trained(
    networks: Sequence[Architecture],
    protocol: Protocol,
    size: Size,
    fit: str,
    seed: int,
    device: str | None,
    folder: Path,
) -> tuple[dict[PipelineName, Predictions], list[str]]:
    """Train on the first fold. Return the answers, and the causes of the runs that failed."""
    protocol, dataset = protocol.take(slice(_MOST_SAMPLES)), protocol.dataset
    samples = torch.from_numpy(rounded(dataset.read(protocol.rows, size, fit).numpy()))
    has_classes, every = (
        dataset.target.kind == "classes",
        Training(protocol, np.arange(len(protocol))),
    )
    labels = torch.from_numpy(dataset.labels[protocol.rows]) if has_classes else every.targets
    is_test = protocol.folds == (fold := protocol.fold_numbers[0])
    sides = protocol.training(fold), np.flatnonzero(is_test)
    train, test = map(Split(samples, labels).take, sides)
    names: dict[str, Any] = {"classes" if has_classes else "targets": dataset.target.names}
    data = Data(name=dataset.name, train=train, test=test, **names)
    mean, std = data.channel_statistics
    # No augmentation, since a flip or a crop can change a user's label.
    recipe = Recipe(
        epochs=int(np.clip(_SAMPLES_SEEN // len(train), 5, 30)),
        batch_size=32,
        optimizer="adamw",
        learning_rate=1e-3,
        weight_decay=0.05,
        schedule="cosine",
        warmup=0.1,
        augment=False,
        balance=True,
        mean=mean,
        std=std,
    )
    fresh = {f"fresh{side}" for side in patch_sides(size)}
    views = ["none", "full", *(view for view in names_of(["fresh"], size) if view in fresh)]
    kind = "object" if has_classes else "regression"
    jobs = [
        job_for(
            net, view=View.named(view), seed=seed, task=kind, recipe=recipe, data=data.fingerprint
        )
        for net in networks
        for view in views
    ]
    for job in jobs:  # A finished run whose scores are lost is trained again.
        if not (own := RunFolder.of(folder, job.spec.name)).scores():
            own.remove("result")
    plan = Plan(jobs, {jobs[0].data_key: data})
    launch(
        plan,
        folder,
        Local(workers=1),
        Settings(device=device, checkpoint_seconds=60),
        announce=False,
    )
    results, parts = Results.of(folder, plan.manifest), {}
    for done in (done for done in results.runs if done.result):
        said = done.folder.scores()["predictions"]
        outputs = torch.zeros(every.targets.shape)
        outputs[is_test] = torch.tensor(
            np.eye(len(data.classes))[said] if has_classes else said
        ).float()
        found = protocol.predictions(every.in_units(outputs).numpy(), is_test)
        parts[done.entry.network, done.entry.scramble] = found
    causes = [
        f"{run.entry.title} {run.state}, and is left out: {run.cause}" for run in results.failed
    ]
    return parts, causes[:3]
