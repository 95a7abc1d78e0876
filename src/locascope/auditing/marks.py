"""Whether a model uses a mark: it is masked where it is, and pasted on the other classes."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from locascope.auditing.evaluation import Evaluation
from locascope.auditing.inputs import BLOCK
from locascope.checks.cues import boxes_at
from locascope.checks.finding import (
    CLEAR,
    FOUND,
    NOT_TESTABLE,
    SHOWN,
    Context,
    Finding,
    share_text,
)
from locascope.checks.marks import LEAST_IMAGES, MARK_SHARE, Mark, marks_among, readings
from locascope.data.download import DownloadError
from locascope.data.fitting import fitted
from locascope.evaluation.folds import ranks_within
from locascope.evaluation.statistics import ALARM_RATE, share_of, sign_test
from locascope.learners import resnet
from locascope.learners.backbone import load_backbone
from locascope.modalities.modality import usual_size
from locascope.support.text import listed
from locascope.views.view import UNCHANGED

_MOST_CHANGED, _MOST_DONORS, _LEAST_EXCESS, _LEAST_SIDE = 96, 32, 0.05, 32
_COMMON = {"kind": "region", "title": "Added marks"}

Change = Callable[[np.ndarray, int], np.ndarray]  # Of the (H, W, C) values at one of the places.


def check_marks(
    evaluation: Evaluation,
    probed: Sequence[tuple[dict[str, np.ndarray], np.ndarray]],
    device: torch.device,
) -> list[Finding]:
    """Test the marks that were `probed`, each with the rows that have it, or else look for some."""
    dataset, backbone = evaluation.dataset, None
    if dataset.axes != 2:
        return []
    if not probed and (len(dataset) < LEAST_IMAGES or min(usual_size(dataset)) < _LEAST_SIDE):
        text = f"It needs {LEAST_IMAGES} images of {_LEAST_SIDE} px."
        return [Finding(outcome=NOT_TESTABLE, text=text, **_COMMON)]  # type: ignore[arg-type]
    with suppress(DownloadError):
        backbone = load_backbone(resnet.NAME, device)
    marks = [(Mark.from_arrays(arrays, backbone), rows) for arrays, rows in probed]
    if not marks:  # The classes take turns, and training images come first.
        rows = np.random.default_rng(0).permutation(len(dataset))
        rows = rows[(dataset.given_splits[rows] != "train").argsort(kind="stable")]
        rows = rows[ranks_within(dataset.strata[rows]).argsort(kind="stable")]
        marks = marks_among(Context(dataset, backbone=backbone), rows)
    text = "Nothing that looks added goes with a class."
    found = [_tested(evaluation, mark, rows) for mark, rows in marks if len(rows)]
    return found or [Finding(outcome=CLEAR, text=text, **_COMMON)]  # type: ignore[arg-type]


def _tested(evaluation: Evaluation, mark: Mark, marked: np.ndarray) -> Finding:
    """Each change is set against the same done with a part of the image that has no mark."""
    dataset, rows, context = evaluation.dataset, evaluation.tested, Context(evaluation.dataset)
    counts = np.bincount(dataset.strata[marked], minlength=len(context.classes))
    classes = np.flatnonzero(counts >= counts.max() / 4)
    names = [context.classes[label] for label in classes]
    has_it, centres = mark.located(*readings(context, rows))
    donors = marked[:_MOST_DONORS]
    sources, pieces = mark.located(*readings(context, donors))[1], list(dataset.own_values(donors))
    random = np.random.default_rng(0)
    targets, is_own = (
        random.uniform(0.25, 0.75, (len(rows), 2)),
        np.isin(dataset.strata[rows], classes),
    )

    def masking(at: np.ndarray) -> Change:
        def change(values: np.ndarray, place: int) -> np.ndarray:
            box = _box(values, at[place])
            return _with(values, box, np.median(values[box], (0, 1)))

        return change

    def pasting(at: np.ndarray) -> Change:
        def change(values: np.ndarray, place: int) -> np.ndarray:
            donor, box = place % len(donors), _box(values, targets[place])
            piece = fitted(pieces[donor][_box(pieces[donor], at[donor])], values[box].shape[:2])
            return _with(values, box, np.moveaxis(piece, 0, -1)[..., : values.shape[2]])

        return change

    sentences, details, pictures, hit = [], {}, [], []
    sizes: list[tuple[float, list[float] | None]] = []
    for name, words, flags, change, at in (
        ("masked", "Masking it", has_it & is_own, masking, centres),
        ("pasted", "Pasting it on other classes", ~has_it & ~is_own, pasting, sources),
    ):
        if len(places := np.flatnonzero(flags)[:_MOST_CHANGED]) < 5:
            continue
        (changed, shown), (control, _) = (
            _changes(evaluation, places, change(where)) for where in (at, _elsewhere(at))
        )
        share, span = share_of(changed.sum(), len(places))
        details[name] = {
            "count": len(places),
            "changed": share,
            "interval": span,
            "control": round(control.mean(), 4),
        }
        sentences.append(
            f"{words} changes {share_text(share, span)} of {len(places)} answers, against "
            f"{control.mean():.0%} for another part of the image."
        )
        chance = sign_test((changed & ~control).sum(), (control & ~changed).sum())
        if share - control.mean() >= _LEAST_EXCESS and chance < ALARM_RATE:
            sizes.append((share, span))
            hit += rows[places[changed]].tolist()
            pictures.append(evaluation.inputs.strip(f"{name}, and the answer changed", shown))
    where = f"something that looks added to images of {listed(names)}"
    if not details:
        text = f"Too few of the tested images can show whether it uses {where}."
        return Finding(outcome=NOT_TESTABLE, text=text, **_COMMON)  # type: ignore[arg-type]
    size, reach = max(sizes, default=(None, None))
    return Finding(
        outcome=FOUND if sizes else CLEAR,
        text=" ".join(
            [f"The model {'uses' if sizes else 'was not seen to use'} {where}.", *sentences]
        ),
        advice="Remove it from the images, or mask it in all classes, and train again."
        * bool(sizes),
        size=size,
        interval=reach,
        classes=names,
        rows=hit,
        details=details,
        pictures=pictures,
        **_COMMON,  # type: ignore[arg-type]
    )


def _changes(
    evaluation: Evaluation, places: np.ndarray, change: Change
) -> tuple[np.ndarray, Tensor]:
    """Return (places,) whether each answer changes, and a few inputs whose answers did."""
    before, flags, shown = evaluation.answers(UNCHANGED), [], []
    for few in np.split(places, range(BLOCK, len(places), BLOCK)):
        rows = evaluation.rows[few]
        batch = evaluation.inputs.stacked(
            list(map(change, evaluation.dataset.own_values(rows), few)), rows
        )
        differs = np.abs(evaluation.answer(batch) - before[few]).reshape(len(few), -1)
        least = evaluation.truth.std(0) / 2 if evaluation.interpretation.metric == "r2" else 0
        flags.append((differs > least).any(1))
        shown.append(batch[flags[-1]][:SHOWN])
    return np.concatenate(flags), torch.cat(shown)[:SHOWN]


def _elsewhere(centres: np.ndarray) -> np.ndarray:
    """Move (N, 2) centres by half the side along one axis, to stay as near the middle."""
    moved, along = centres.copy(), np.abs(centres - 0.5).argmax(1)
    own = centres[range(len(centres)), along]
    away = np.maximum(2 * np.abs(own - 0.5), MARK_SHARE + 0.05)
    moved[range(len(centres)), along] = own + np.where(own > 0.5, -away, away)
    return moved


def _box(values: np.ndarray, centre: np.ndarray) -> tuple[slice, slice]:
    return next(iter(boxes_at(values.shape[:2], centre[None], MARK_SHARE)))


def _with(values: np.ndarray, box: tuple[slice, slice], content: np.ndarray) -> np.ndarray:
    values = values.copy()
    values[box] = content
    return values
