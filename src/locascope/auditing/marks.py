"""Whether a model uses a mark: it is masked where it is, and pasted on the other classes."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from locascope.auditing.evaluation import Evaluation
from locascope.auditing.inputs import BLOCK
from locascope.checks.confounders import check_variables, where_present
from locascope.checks.context import SHOWN, Context
from locascope.checks.findings import Finding, Intervention, MarkUse, NotTestable
from locascope.data.fitting import fitted
from locascope.data.target import Tags
from locascope.evaluation.statistics import ALARM_RATE, proportion, sign_test
from locascope.variables.association import Association
from locascope.variables.detectors.cues import boxes_at
from locascope.variables.detectors.marks import MARK_SHARE, Mark
from locascope.variables.roles import Roles
from locascope.views.view import UNCHANGED

_MOST_CHANGED, _MOST_DONORS, _LEAST_EXCESS = 96, 32, 0.05

Change = Callable[[np.ndarray, int], np.ndarray]  # Of the (H, W, C) values at one of the places.


def check_marks(evaluation: Evaluation, roles: Roles) -> list[Finding]:
    if evaluation.dataset.axes != 2:
        return []
    found = [
        _tested(evaluation, roles.mark_of(own.variable), own)
        for own in roles.confounders
        if own.variable.source == "marks"
    ]
    return found or check_variables(Context(evaluation.dataset), roles, "marks")


def _tested(evaluation: Evaluation, mark: Mark, found: Association) -> Finding:
    """Each change is set against the same done with a part of the image that has no mark."""
    dataset, rows = evaluation.dataset, evaluation.tested
    factor = dataset.factors[found.factor]
    classes = (found := where_present(found, factor.codes)).classes
    has_it, centres = mark.locate(dataset, rows)
    donors = np.flatnonzero(found.is_pointed)[:_MOST_DONORS]
    sources, pieces = mark.locate(dataset, donors)[1], list(dataset.own_values(donors))
    random = np.random.default_rng(0)
    targets = random.uniform(0.25, 0.75, (len(rows), 2))
    is_own = np.isin(factor.codes[rows], classes)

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

    interventions, pictures, hit, sizes = {}, [], [], []
    for name, flags, change, at in (
        ("masked", has_it & is_own, masking, centres),
        ("pasted", ~has_it & ~is_own, pasting, sources),
    ):
        if len(places := np.flatnonzero(flags)[:_MOST_CHANGED]) < 5:
            continue
        (changed, shown), (control, _) = (
            _changes(evaluation, places, change(where)) for where in (at, _elsewhere(at))
        )
        share = proportion(changed.sum(), len(places))
        interventions[name] = Intervention(len(places), share, round(control.mean(), 4))
        p_value = sign_test((changed & ~control).sum(), (control & ~changed).sum())
        if share.value - control.mean() >= _LEAST_EXCESS and p_value < ALARM_RATE:
            sizes.append(share)
            hit += rows[places[changed]].tolist()
            pictures.append(evaluation.inputs.strip(f"{name}, and the answer changed", shown))
    if not interventions:
        return NotTestable(check="marks", lacks="marked images")
    return MarkUse(
        check="marks",
        is_found=bool(sizes),
        size=max(sizes, key=lambda share: share.value, default=None),
        classes=[factor.levels[label] for label in classes],
        rows=hit,
        pictures=pictures,
        interventions=interventions,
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
        now, was = evaluation.answer(batch), before[few]
        if evaluation.interpretation.metric == Tags.metric:
            now, was = (1 * evaluation.dataset.target.decided(said) for said in (now, was))
        differs = np.abs(now - was).reshape(len(few), -1)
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
