"""Testing a trained model with one thing after another taken from its images."""

import bisect
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from locascope.auditing import reliance
from locascope.auditing.comparison import compared_with
from locascope.auditing.images import read_test_images
from locascope.auditing.report import Audit, write_audit_report
from locascope.auditing.shape_bias import conflicts_in, count_cues
from locascope.auditing.truth import truth_of
from locascope.evaluation.predictions import rows_of, write_predictions
from locascope.learners.loading import load_model
from locascope.learners.trained import Model
from locascope.runs.output import check_kind
from locascope.shortcuts.finding import share_of
from locascope.support.errors import (
    check_choice,
    check_number,
    check_whole,
    names_in,
)
from locascope.support.files import cache_folder, json_digest, make_output_folder, write_arrays
from locascope.support.progress import progress_bar, say
from locascope.support.seeds import generator_for
from locascope.support.text import duration
from locascope.support.untouched import leaving_no_trace
from locascope.training.devices import choose_device
from locascope.training.memory import keeping_freed_memory
from locascope.views.view import FAMILIES, UNCHANGED, View, fixed_names, in_order

_UNNORMALISED = (
    "No normalisation is known for {}, so it got values from 0 to 1. If it was trained on "
    "normalised images, give --mean and --std."
)
_BATCH = 32
_FEW = 96  # The images for the other scales and for the cells.
_LEAST_IMAGES = 32
_REPORT_SECONDS = 6


@leaving_no_trace()
def audit(
    model: Any,
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    scrambles: str | Sequence[str] | None = None,
    family: str | Sequence[str] = "tree",
    max_images: int = 500,
    size: int | tuple[int, int] | str | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    metric: str | None = None,
    device: str | None = None,
    labels: Any = None,
    label: str | Sequence[str] | None = None,
    numeric: bool | None = None,
    skip_unreadable: bool = False,
    weights: str | os.PathLike[str] | None = None,
    minutes: float | None = None,
    cue_conflict: str | os.PathLike[str] | None = None,
    compare: Any = (),
) -> Audit:
    """Say what a model that is already trained relies on.

    Args:
        model: `timm:NAME`, `hf:OWNER/NAME`, a `save_pretrained` folder, an `nn.Module`, or a
            function or `file.py:factory` that returns one.
        data: anything that `load_data` takes.
        output: the folder for the report. By default one in the cache.
        size, mean, std: the model's input, on a scale of 0 to 1. Library models know theirs.
        metric: by default `accuracy` where the labels are the model's classes, and otherwise
            `agreement` with its own prediction on the unscrambled image.
        labels, label, numeric, skip_unreadable: as for `load_data`.
        weights: a safetensors file or a state dict to load into the model.
        minutes: test on as many images, up to `max_images`, as fit into this time.
        cue_conflict: the folder of Geirhos' images, for an ImageNet model's shape bias.
        compare: a probe of the same data and audits of other models, or their folders.
    """
    began = time.monotonic()
    check_whole("max_images", max_images, least=1)
    if metric is not None:
        check_choice("metric", metric, ("accuracy", "agreement"))
    if minutes is not None:
        check_number("minutes", minutes, low=0, strict=True)
    families, chosen = names_in("family", family, FAMILIES), choose_device(device)
    conflicts = conflicts_in(Path(cue_conflict).expanduser()) if cue_conflict else []
    trained = load_model(model, size, mean, std, weights)
    asked = fixed_names(trained.size) if scrambles is None else names_in("scramble", scrambles)
    names, cues = in_order(["none", *asked]), reliance.cue_views(trained.size)
    views = [View.named(name, f).checked(trained.size) for f in families for name in names]
    # For each view, the most images that it is tested on.
    limits = dict.fromkeys([*reliance.scale_views(trained.size), *reliance.CELLS], _FEW)
    limits = dict.fromkeys([*views, *cues.values()], max_images) | {
        v: n for v, n in limits.items() if v not in views
    }
    reading = {
        "labels": labels,
        "label": label,
        "numeric": numeric,
        "skip_unreadable": skip_unreadable,
    }
    tested = read_test_images(data, trained, max_images, **reading)
    if output:
        check_kind(make_output_folder(output), "audit")
    notes = list(tested.notes)
    if not trained.knows_normalization:
        say(warning := _UNNORMALISED.format(trained.name))
        notes.append(warning)

    with keeping_freed_memory():
        compared = compared_with(compare or (), data, reading, tested, chosen)
        shape, texture = count_cues(trained, conflicts, chosen) if conflicts else (0, 0)
        if minutes is not None:
            left = began + 60 * minutes - time.monotonic() - _REPORT_SECONDS
            count = _affordable(trained, tested.test.images, list(limits.values()), left, chosen)
            tested = replace(tested, test=tested.test.take(range(count)))
        images = tested.test.images
        logits = trained.logits(images, chosen).numpy()
        truth = truth_of(trained, tested, logits, metric)
        answers = {UNCHANGED: logits.argmax(1)} | _answers(trained, images, limits, chosen)
    ids, right = tested.test.ids, truth.outputs
    table = pd.concat(
        rows_of(
            ids[: len(said)],
            truth.names[right[: len(said)]],
            truth.names[said],
            said == right[: len(said)],
            learner=trained.name,
            view=view.key,
        )
        for view, said in answers.items()
    )
    means = table.score.astype(float).groupby(table.view).mean().to_dict()
    scores = {f: {name: means[View.named(name, f).key] for name in names} for f in families}
    height, width = trained.size
    normalization = f"mean {list(trained.mean)} and deviation {list(trained.std)}"
    notes[0] = notes[0].format(count=len(images))
    notes += [
        f"The model saw {height}x{width} pixels, normalised by {normalization}.",
        truth.remark,
    ]
    if truth.metric == "agreement":
        commonest = np.bincount(right).max() / len(right)
        notes.append(f"Always giving its commonest answer would agree {commonest:.1%} of the time.")
    if shape + texture:
        bias, (low, high) = share_of(shape, shape + texture)
        notes.append(
            f"Its shape bias is {bias:.1%} ({low:.1%} to {high:.1%}): of {len(conflicts):,} images "
            f"in conflict, it named the shape of {shape} and the texture of {texture}."
        )
    shortcuts = reliance.region_shortcuts(table, tested.test)
    # Named by its content, so that no other audit takes its place.
    key = json_digest([trained.name, tested.name, scores, notes, logits[0].tolist(), compared])[:16]
    folder = make_output_folder(output or cache_folder() / "audits" / key)
    outcome = Audit(
        folder,
        trained.name,
        tested.name,
        truth.metric,
        len(images),
        scores,
        notes,
        **reliance.by_cue(table, {cue: view.name for cue, view in cues.items()}, truth.metric),
        shortcuts=[found.as_json() for found in shortcuts],
        shape_bias=bias if shape + texture else None,
        size=list(trained.size),
        compared=compared,
    )
    write_arrays(folder / "samples.npz", {"audit": images[:1].numpy()})
    write_arrays(
        folder / "pictures.npz", {f"shortcut-{n}": s.picture for n, s in enumerate(shortcuts, 1)}
    )
    write_predictions(folder, table)
    write_audit_report(outcome)
    return outcome


def _answers(
    model: Model, images: Tensor, limits: dict[View, int], device: torch.device
) -> dict[View, np.ndarray]:
    """Return the model's outputs for the first so many images under each view but `none`."""
    counts = {view: min(limit, len(images)) for view, limit in limits.items() if view != UNCHANGED}
    answers = {}
    with progress_bar("Testing", sum(counts.values())) as advance:
        for view, count in counts.items():
            generator, parts = generator_for("audit", view.name), []
            for batch in images[:count].split(_BATCH):
                parts.append(model.logits(view(batch.to(device), generator), device).argmax(1))
                advance(len(batch))
            answers[view] = torch.cat(parts).numpy()
    return answers


def _affordable(
    model: Model, images: Tensor, limits: list[int], seconds: float, device: torch.device
) -> int:
    """Return how many images can be tested in time, by a trial on a few."""
    model.logits(few := images[:8], device)
    began = time.monotonic()
    model.logits(few, device)
    each = (time.monotonic() - began) / len(few)
    reliance.cue_views(model.size)["texture"](few.to(device)).cpu()
    smoothing = (time.monotonic() - began) / len(few) - each

    def cost(count: int) -> float:
        return each * sum(min(limit, count) for limit in limits) + smoothing * count

    count = bisect.bisect(range(len(images) + 1), seconds, key=cost) - 1
    if count < (least := min(_LEAST_IMAGES, len(images))):
        say(
            f"Even {least} images take about {duration(cost(least))}, which is more than was given."
        )
    return max(count, least)
