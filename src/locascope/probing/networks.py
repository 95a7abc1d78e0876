"""A user's own networks, trained from scratch under each view. They do not enter the verdict."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from locascope.data.fitting import rounded
from locascope.data.loaded import Data, Split
from locascope.evaluation.evidence import PipelineName
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.subset import Subset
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
    subset: Subset,
    size: Size,
    fit: str,
    seed: int,
    device: str | None,
    folder: Path,
) -> tuple[dict[PipelineName, Predictions], list[str]]:
    """Train on the first fold. Return the answers, and the causes of the runs that failed."""
    subset, dataset = subset.take(slice(_MOST_SAMPLES)), subset.dataset
    samples = torch.from_numpy(rounded(dataset.read(subset.rows, size, fit).numpy()))
    whole = Split(samples, torch.from_numpy(subset.labels) if dataset.classes else subset.targets)
    is_test = subset.folds == subset.fold_numbers[0]
    train, test = (whole.take(np.flatnonzero(side)) for side in (~is_test, is_test))
    data = Data(
        name=dataset.name, train=train, test=test, classes=dataset.classes, targets=dataset.targets
    )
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
    kind = "object" if data.classes else "regression"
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
        outputs = np.zeros(subset.targets.shape, np.float32)
        outputs[is_test] = np.eye(len(data.classes))[said] if data.classes else said
        parts[done.entry.network, done.entry.scramble] = subset.predictions(outputs, is_test)
    causes = [
        f"{run.entry.title} {run.state}, and is left out: {run.cause}" for run in results.failed
    ]
    return parts, causes[:3]
