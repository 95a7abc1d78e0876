"""Fitting a finished probe's learners again, on its own images, under other views."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from locascope.data.pool import open_pool
from locascope.data.splitting import parted
from locascope.evaluation.predictions import read_predictions
from locascope.learners.backbone import load_backbone
from locascope.probing import rules
from locascope.probing.answers import Task, best_of
from locascope.probing.arms import HISTOGRAM, arms_for, extractors_for
from locascope.probing.folds import FOLDS
from locascope.probing.record import stored_record
from locascope.support.errors import InputError
from locascope.support.progress import progress_bar
from locascope.support.seeds import generator_for
from locascope.views.view import UNCHANGED, Size, View

_MOST_IMAGES, _CHUNK = 500, 48


def refitted(
    folder: Path,
    data: Any,
    reading: Mapping[str, Any],
    views_at: Callable[[Size], Iterable[View]],
    device: torch.device,
) -> pd.DataFrame:
    """Return the best learner's cross-validated predictions, unchanged and under each view."""
    record = stored_record(folder)
    if not {"plan", "sizes"} <= record.keys() or not len(tested := read_predictions(folder)):
        raise InputError(f"The probe in {folder} is unfinished or from version 0.1. Run it again.")
    if not record["data"]["classes"]:
        raise InputError(f"The probe in {folder} is of numbers. An audit compares only classes.")
    size = record["plan"]["size"][0], record["plan"]["size"][1]
    groups = tested.groupby("id").group.first().to_dict()  # Copies share one.
    labels = tested.groupby("id").label.first().to_dict()
    with ExitStack() as cleanup:
        reading = {**reading, "fit": record.get("fit", "resize")}
        pool = open_pool(data, record["request"]["seed"], reading, cleanup)
        rows = [row for row in (*pool.test, *pool.train) if pool.samples[row].key in groups]
        classes, values = pool.labels.classes, pool.labels.values
        # Arrays all have the same ids, so only their labels tell them apart.
        if (
            classes != record["data"]["classes"]
            or 2 * len(rows) < len(groups)
            or any(classes[values[row]] != labels[pool.samples[row].key] for row in rows)
        ):
            raise InputError(
                f"The probe in {folder} is of other images or labels ({record['data']['name']}). "
                "Give the audit the data that the probe had."
            )
        images = pool.decode(rows[: max(_MOST_IMAGES, 5 * len(classes))], size).images
    task = Task(images, classes, pd.factorize(pd.Series(images.ids).map(groups))[0])
    folds, name = parted(task.labels, task.groups, FOLDS), record["request"]["backbone"]
    backbone = load_backbone(name, device) if name else None
    arms = arms_for(size, record["plan"]["zoom"], backbone)
    arms = [arm for arm in arms if arm.view == UNCHANGED or arm.learner == HISTOGRAM]
    views, best = [UNCHANGED, *views_at(size)], {}
    with progress_bar("Fitting the task", len(views) * len(arms)) as advance:
        for view in views:
            seen, answers = view(images.images, generator_for("refit", view.name)), {}
            for arm, extract in extractors_for(arms, seen, backbone).items():
                features = torch.cat([extract(few.float()) for few in seen.split(_CHUNK)])
                answers[arm.name] = [task.fit(features, fold) for fold in folds]
                advance(1)
            winners = enumerate(best_of(answers, answers))
            best[rules.BEST, view.name] = [answers[arm][fold] for fold, arm in winners]
    return task.table(best, folds)
