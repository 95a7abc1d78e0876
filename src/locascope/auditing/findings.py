"""The probe's questions, put to a model: leaks, columns, confounders and corners."""

from dataclasses import replace

import numpy as np

from locascope.auditing.evaluation import Evaluation
from locascope.auditing.inputs import BLOCK
from locascope.auditing.reliance import CELLS, OF_CLASSES, spoiled
from locascope.checks import leaks
from locascope.checks.confounders import value_scores, weak_value
from locascope.checks.context import SHOWN, Context
from locascope.checks.findings import (
    EvenScores,
    Finding,
    Groups,
    Leak,
    NotTestable,
    RimUse,
    ValueScore,
    WeakValue,
)
from locascope.checks.tags import through_others
from locascope.data.target import Tags
from locascope.evaluation import evaluate
from locascope.evaluation.folds import stratified_order
from locascope.evaluation.planning import (
    MIN_TESTED,
    exception_weights,
    leaks_in,
    protocol_for_model,
)
from locascope.evaluation.statistics import ALARM_RATE, Estimate, fisher, proportion
from locascope.variables.roles import Roles
from locascope.views.cell import MIDDLE, RIM
from locascope.views.view import UNCHANGED

_LEAST_CHANGED = 0.15  # Of a class's answers, beyond what covering the middle changes.
_LEAST_SCORED = 5


def check_leaks(evaluation: Evaluation) -> list[Finding]:
    """Score the samples that have a copy or their group in training apart from the others."""
    dataset = evaluation.dataset
    if not evaluation.is_held_out:
        return [NotTestable(check=check, lacks="training split") for check in ("copies", "groups")]
    found = [*leaks.check_copies(Context(dataset)), *leaks.check_groups(Context(dataset))]
    if len(found) == 1 and dataset.grouped_by:
        found.append(Groups(check="groups", tried=[]))
    elif len(found) == 1:
        found.append(NotTestable(check="groups", lacks="groups"))
    return [
        _with_scores(own, evaluation) if isinstance(own, Leak) and evaluation.has_labels else own
        for own in found
    ]


def _with_scores(found: Leak, evaluation: Evaluation) -> Leak:
    dataset, rows, predictions = evaluation.dataset, evaluation.tested, evaluation.predictions()
    sets = dataset.as_stated.groups if found.check == "groups" else dataset.copies.sets
    sides = {
        "leaked": leaks.leaked(dataset, sets),
        "clean": ~leaks_in(dataset),
    }
    scores = {
        name: (count, predictions.take(flags[rows]).score(balance=False).estimate)
        for name, flags in sides.items()
        if (count := int(flags[rows].sum())) >= _LEAST_SCORED
    }
    cost = None
    if len(scores) == 2:
        (count, leaked), (_, clean) = scores.values()
        cost = round((leaked.value - clean.value) * count / len(rows), 4)
    return replace(found, by_model=scores, cost=cost)


def check_columns(evaluation: Evaluation, roles: Roles) -> tuple[list[Finding], list[ValueScore]]:
    columns = [variable for variable in roles.of("column") if not roles.is_idle(variable)]
    if not columns or not evaluation.has_labels:
        return [NotTestable(check="column", lacks="model's labels" if columns else "columns")], []
    rows, predictions, by_attribute = evaluation.tested, evaluation.predictions(), []
    found: list[Finding] = []
    for variable in columns:
        values = variable.values[rows]
        by_attribute += (scores := value_scores(predictions, variable.name, values))
        if worst := weak_value(evaluation.dataset, rows, predictions, scores, values, len(columns)):
            size, own = Estimate(worst["score"], worst["interval"]), rows[values == worst["value"]]
            found.append(
                WeakValue(
                    check="column",
                    is_found=True,
                    size=size,
                    rows=own,
                    column=variable.name,
                    worst=worst,
                )
            )
    if not by_attribute:
        return [NotTestable(check="column", lacks="samples")], []
    return found or [EvenScores(check="column", columns=[v.name for v in columns])], by_attribute


def scored(evaluation: Evaluation, roles: Roles) -> evaluate.Evaluation | None:
    """Score the model by the one protocol: without the samples that leak, and the confounders.

    A random few samples hold too few counter-examples, so those are drawn first.
    """
    if not evaluation.has_labels:
        return None
    dataset, rows, said = evaluation.dataset, evaluation.tested, evaluation.answers(UNCHANGED)
    weights = exception_weights(dataset, roles.covariates)
    cells = np.c_[dataset.strata, np.log2(weights).round()]
    cells = np.unique(cells, axis=0, return_inverse=True)[1]
    if roles.covariates and len(rows) < len(evaluation.testable):
        random = np.random.default_rng(0)
        rows = stratified_order(dataset, evaluation.testable, random, cells, weights)[: len(rows)]
        batches = map(evaluation.inputs.read, np.split(rows, range(BLOCK, len(rows), BLOCK)))
        said = np.concatenate(list(map(evaluation.answer, batches)))
    is_clean = ~leaks_in(dataset)[rows] if evaluation.is_held_out else np.ones(len(rows), bool)
    caveats, reason = [*dataset.caveats, *roles.caveats], None
    if not evaluation.is_held_out:
        caveats.append("The score is too high if the model was trained on any of these samples.")
    if is_clean.sum() < min(MIN_TESTED, len(rows)):
        is_clean[:] = True
        reason = "Nearly every test sample has a copy or its group in training. Test on new groups."
    protocol = protocol_for_model(dataset, rows[is_clean], roles.covariates)
    protocol = replace(protocol, caveats=tuple(caveats), reason=reason or protocol.reason)
    if roles.covariates:
        sizes = np.bincount(cells[evaluation.testable], minlength=cells.max() + 1)
        protocol = replace(protocol, cells=cells, cell_sizes=sizes)
    outputs = evaluation.interpretation.encoded(dataset, rows, said)
    return evaluate.evaluate(protocol, outputs[is_clean])


def mistakes(evaluation: Evaluation) -> dict[int, str]:
    """Return the class that the model gives, by the rows that it gets wrong."""
    if not (evaluation.has_labels and evaluation.dataset.classes):
        return {}
    predictions = evaluation.predictions()
    assert predictions.predicted is not None
    wrong = np.flatnonzero(predictions.scores < 1)
    return dict(zip(evaluation.tested[wrong].tolist(), predictions.predicted[wrong], strict=True))


def check_tags(evaluation: Evaluation) -> list[Finding]:
    if evaluation.interpretation.metric != Tags.metric:
        return []
    return through_others(evaluation.dataset, evaluation.tested, evaluation.answers(UNCHANGED))


def check_cells(evaluation: Evaluation) -> list[Finding]:
    """Report a cell of the rim that the model needs more than any of the middle."""
    table = evaluation.table()
    if evaluation.interpretation.metric not in OF_CLASSES or CELLS[-1].name not in set(table.view):
        return []
    changed, places = spoiled(table)
    if len(places) < _LEAST_SCORED:
        return [NotTestable(check="rim", lacks="samples")]
    labels = table.label[table.view == "none"].to_numpy()[places]
    groups = {name: labels == name for name in np.unique(labels)} | {"": np.ones(len(places), bool)}
    best: dict[str, int] = {}
    for name, members in groups.items():
        counts, size = changed[:, members].sum(1), int(members.sum())
        cell, middle = RIM[counts[RIM].argmax()], counts[MIDDLE].max()
        if (
            counts[cell] - middle >= max(_LEAST_CHANGED * size, 1)
            and fisher(counts[cell], size, middle, size) * len(RIM) * len(groups) < 10 * ALARM_RATE
        ):
            best[name] = cell
    if not best:
        return [RimUse(check="rim", cell=None, tried=len(places))]
    cell = next(iter(best.values()))
    classes = [name for name in best if name and best[name] == cell]
    classes = classes or list(np.unique(labels[changed[cell]]))
    concerned, inputs = np.isin(labels, classes), evaluation.inputs
    rows = evaluation.rows[places[concerned & changed[cell]]]
    images = inputs.read(rows[:SHOWN])
    return [
        RimUse(
            check="rim",
            is_found=True,
            size=proportion(len(rows), concerned.sum()),
            classes=list(map(str, classes)),
            rows=rows,
            pictures=[
                inputs.strip("as it is", images),
                inputs.strip("answer lost", CELLS[cell](images)),
            ],
            cell=cell,
            tried=len(places),
        )
    ]
