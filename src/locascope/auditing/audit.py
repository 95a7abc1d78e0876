"""Testing a trained model under each scramble."""

import copy
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from locascope.auditing.images import read_test_images
from locascope.auditing.report import Audit, write_audit_report
from locascope.data.dataset import Data
from locascope.findings.predictions import rows_of, write_predictions
from locascope.learners.trained import Model, load_model
from locascope.runs.output import check_kind
from locascope.support.errors import InputError, check_choice, check_whole, describe, names_in
from locascope.support.files import cache_folder, json_digest, make_output_folder, write_arrays
from locascope.support.progress import progress_bar
from locascope.support.seeds import generator_for
from locascope.support.untouched import leaving_no_trace
from locascope.training.devices import choose_device
from locascope.training.memory import keeping_freed_memory
from locascope.views.view import FAMILIES, UNCHANGED, View, fixed_names, in_order

_BATCH = 16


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
) -> Audit:
    """Draw the dashed curves of a model that is already trained.

    Args:
        model: `timm:NAME`, an `nn.Module`, or a function or `file.py:factory` that returns one.
        data: anything that `load_data` takes.
        output: the folder for the report. By default one in the cache.
        size, mean, std: the model's input, on a scale of 0 to 1. A timm model knows its own.
        metric: by default `accuracy` where the labels are the model's classes, and otherwise
            `agreement` with its own prediction on the unscrambled image.
        labels, label, numeric, skip_unreadable: as for `load_data`.
    """
    check_whole("max_images", max_images, least=1)
    if metric is not None:
        check_choice("metric", metric, ("accuracy", "agreement"))
    families, chosen = names_in("family", family, FAMILIES), choose_device(device)
    subject = load_model(model, size, mean, std)
    asked = fixed_names(subject.size) if scrambles is None else names_in("scramble", scrambles)
    names = in_order(["none", *asked])
    views = {View.named(name, f).checked(subject.size): 0 for f in families for name in names}
    reading = {"label": label, "numeric": numeric, "skip_unreadable": skip_unreadable}
    tested = read_test_images(data, subject, max_images, labels=labels, **reading)
    if output:
        check_kind(make_output_folder(output), "audit")

    network = copy.deepcopy(subject.network).to(chosen).eval()  # The user's own stays as it is.
    logits: dict[View, Tensor] = {}
    with progress_bar("Testing", len(views)) as advance, keeping_freed_memory():
        for view in views:
            logits[view] = _logits(network, subject, tested.test.images, view, chosen)
            advance(1)
    unscrambled = logits[UNCHANGED]
    metric, truth, remark = _truth(subject, tested, unscrambled.shape[1], metric)
    called = subject.output_names(unscrambled.shape[1])
    if truth is None:
        truth = unscrambled.argmax(1)
    else:
        called[truth.numpy()] = np.array(tested.classes, object)[tested.test.labels.numpy()]
    answers = {view.key: values.argmax(1).numpy() for view, values in logits.items()}
    table = pd.concat(
        rows_of(
            tested.test.ids,
            called[truth.numpy()],
            called[said],
            said == truth.numpy(),
            learner=subject.name,
            view=key,
        )
        for key, said in answers.items()
    )
    means = table.score.astype(float).groupby(table.view).mean().to_dict()
    scores = {f: {name: means[View.named(name, f).key] for name in names} for f in families}
    height, width = subject.size
    normalization = f"mean {list(subject.mean)} and deviation {list(subject.std)}"
    notes = [
        *tested.notes,
        f"The model saw {height}x{width} pixels, normalised by {normalization}.",
        remark,
    ]
    if metric == "agreement":
        commonest = truth.bincount().max().item() / len(truth)
        notes.append(f"Always giving its commonest answer would agree {commonest:.1%} of the time.")
    # Named by its content, so that no other audit takes its place.
    key = json_digest([subject.name, tested.name, scores, notes, unscrambled[0].tolist()])[:16]
    folder = make_output_folder(output or cache_folder() / "audits" / key)
    outcome = Audit(folder, subject.name, tested.name, metric, len(truth), scores, notes)
    write_arrays(folder / "samples.npz", {"audit": tested.test.images[:1].numpy()})
    write_predictions(folder, table)
    write_audit_report(outcome)
    return outcome


@torch.no_grad()
def _logits(
    network: torch.nn.Module,
    subject: Model,
    images: Tensor,
    view: View,
    device: torch.device,
) -> Tensor:
    """Return (N, classes) on the CPU. A single output is taken to be for the second of two."""
    mean, std = (torch.tensor(v, device=device)[:, None, None] for v in (subject.mean, subject.std))
    generator, parts = generator_for("audit", view.name), []
    for batch in images.split(_BATCH):
        try:
            inputs = (view(batch.to(device), generator) / 255 - mean) / std
            outputs = network(inputs)
            parts.append(getattr(outputs, "logits", outputs).reshape(len(batch), -1).float().cpu())
        except Exception as error:
            raise InputError(
                f"{subject.name} failed on a float32 batch of shape {tuple(batch.shape)} "
                f"({describe(error)}). It must return (images, classes) logits. Check --size, and "
                "that --mean and --std have one value for each channel."
            ) from error
    if not (logits := torch.cat(parts)).isfinite().all():
        raise InputError(f"{subject.name} returns NaN or infinity. Check its weights and --std.")
    return logits if logits.shape[1] > 1 else torch.cat([-logits, logits], 1)


def _truth(
    subject: Model, tested: Data, outputs: int, metric: str | None
) -> tuple[str, Tensor | None, str]:
    """Return the metric, the right output for each image if it is accuracy, and why."""
    classes, how = tested.classes, "Its classes were matched to the labels by name."
    matched = subject.outputs_for(classes) if classes else None
    if matched is None and classes:
        numbers = [int(name) for name in classes if name.isdecimal() and int(name) < outputs]
        trusted = metric == "accuracy" or (
            subject.known_classes is None and len(classes) == outputs
        )
        if len(numbers) == len(classes) and (trusted or len(classes) == outputs):
            matched, how = numbers, "The labels were taken as the numbers of its outputs."
        elif trusted and len(classes) == outputs:
            matched, how = list(range(outputs)), "Its outputs were taken as the classes, in order."
    if metric == "accuracy" and matched is None:
        raise InputError(
            f"The labels are not among the {outputs} classes of {subject.name}, so there is no "
            "accuracy. Give the model a `classes` list of names, or leave --metric out."
        )
    if metric == "agreement" or matched is None:
        why = "As asked," if metric else "The labels are not the model's classes, so"
        return "agreement", None, f"{why} it is compared with its own unscrambled prediction."
    return "accuracy", torch.tensor(matched)[tested.test.labels], how
