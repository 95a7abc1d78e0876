"""The probe's questions, put to a model: leaks, the user's columns, and a corner that it needs."""

from dataclasses import replace
from typing import Any

import numpy as np

from locascope.auditing.evaluation import Evaluation
from locascope.auditing.reliance import CELLS, spoiled
from locascope.checks.attributes import attributes_of, falls_short, scores_by_value
from locascope.checks.comparing import scores_of
from locascope.checks.finding import (
    CLEAR,
    FOUND,
    NOT_TESTABLE,
    SHOWN,
    Context,
    Finding,
    share_text,
)
from locascope.checks.leaks import check_copies, check_groups, leaked
from locascope.evaluation.bootstrap import interval
from locascope.evaluation.statistics import ALARM_RATE, fisher, share_of
from locascope.evaluation.subset import Subset
from locascope.support.text import interval_text, listed, score_text
from locascope.views.cell import MIDDLE, RIM, place_of
from locascope.views.view import UNCHANGED

_LEAST_CHANGED = 0.15  # Of a class's answers, beyond what covering the middle changes.
_NO_LABELS = "It needs labels that the model gives."


def check_leaks(evaluation: Evaluation) -> list[Finding]:
    """Score the samples that have a copy or their group in training apart from the others."""
    dataset, findings = evaluation.dataset, []
    for title, kind, check in (
        ("Copies", "duplicates", check_copies),
        ("Groups", "groups", check_groups),
    ):
        if not evaluation.is_held_out:
            text = "The data does not say what the model was trained on."
            findings.append(Finding(kind=kind, outcome=NOT_TESTABLE, title=title, text=text))
            continue
        (found,) = check(Context(dataset))
        sets = dataset.groups if kind == "groups" else dataset.copies.sets
        if found.outcome == FOUND and (scored := _scored(evaluation)):
            found = _with_scores(
                found, evaluation, *scored, leaked(dataset, sets)[evaluation.tested]
            )
        findings.append(replace(found, title=title))
    return findings


def _with_scores(
    found: Finding, evaluation: Evaluation, subset: Subset, outputs: np.ndarray, leaks: np.ndarray
) -> Finding:
    metric, clean = (
        evaluation.interpretation.metric,
        ~leaked(evaluation.dataset, evaluation.dataset.clusters)[subset.rows],
    )
    sentences, details, scores = [], dict(found.details), []
    for name, words, members in (("leaked", "leaked", leaks), ("clean", "others", clean)):
        if members.sum() >= 5:
            drawn = scores_of(subset, outputs, members, balanced=False)
            scores.append(score := round(float(drawn[0]), 4))
            span = interval(drawn[1:], score)
            details[name] = {"count": int(members.sum()), "score": score, "interval": span}
            sentences.append(
                f"{score_text(metric, score)} ({interval_text(metric, span)}) on "
                f"{members.sum():,} {words}"
            )
    text = f" The model scores {' and '.join(sentences)}." * bool(sentences)
    cost = round((scores[0] - scores[1]) * leaks.mean(), 4) if len(scores) == 2 else None
    advice = "Go by the score on the others."
    return replace(found, text=found.text + text, advice=advice, details=details, cost=cost)


def check_attributes(evaluation: Evaluation) -> list[Finding]:
    common: dict[str, Any] = {"kind": "attribute", "title": "Other columns"}
    attributes, scored = attributes_of(evaluation.dataset), _scored(evaluation)
    if not attributes or not scored:
        why = _NO_LABELS if attributes else "The data has no other column or folder level."
        return [Finding(outcome=NOT_TESTABLE, text=why, **common)]
    (subset, outputs), metric, by_attribute, found = (
        scored,
        evaluation.interpretation.metric,
        [],
        [],
    )
    for name, values in attributes.items():
        by_attribute += (own := list(scores_by_value(subset, outputs, name, values[subset.rows])))
        worst = min(own, key=lambda row: row["score"], default=None)
        if worst and falls_short(subset, outputs, members := values[subset.rows] == worst["value"]):
            text = (
                f"The model scores {score_text(metric, worst['score'])} "
                f"({interval_text(metric, worst['interval'])}) where {name!r} is "
                f"{worst['value']!r}, clearly less than elsewhere."
            )
            fields = {
                "size": worst["score"],
                "interval": worst["interval"],
                "rows": subset.rows[members],
            }
            advice = "Report the score for each value."
            found.append(
                Finding(
                    outcome=FOUND,
                    text=text,
                    advice=advice,
                    details={"column": name},
                    **fields | common,
                )
            )
    text = f"No value of {listed(attributes)} scores clearly below the others."
    found = found or [Finding(outcome=CLEAR, text=text, **common)]
    found[0].details["by_attribute"] = by_attribute
    return found


def check_cells(evaluation: Evaluation) -> list[Finding]:
    """Report a cell of the rim that the model needs more than any of the middle."""
    if not ((table := evaluation.table()).view == CELLS[-1].name).any():
        return []
    changed, places = spoiled(table)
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
        text = "It needs no part of the rim more than the middle."
        return [Finding(kind="region", outcome=CLEAR, title="Corners and edges", text=text)]
    cell = next(iter(best.values()))
    classes = [name for name in best if name and best[name] == cell]
    classes = classes or list(np.unique(labels[changed[cell]]))
    concerned = np.isin(labels, classes)
    rows = evaluation.rows[places[concerned & changed[cell]]]
    share, span = share_of(len(rows), concerned.sum())
    images = evaluation.inputs.read(rows[:SHOWN])
    found = Finding(
        kind="region",
        outcome=FOUND,
        title="Corners and edges",
        text=(
            f"The model depends on {place_of([cell])}: covering it spoils "
            f"{share_text(share, span)} of its right answers for {listed(classes)}, more than "
            "covering any part of the middle."
        ),
        advice="Look there for a stamp or a label. Remove it from the images, and train again.",
        size=share,
        interval=span,
        classes=list(map(str, classes)),
        rows=rows,
        details={"cells": [cell]},
        pictures=[
            evaluation.inputs.strip("as it is", images),
            evaluation.inputs.strip("answer lost", CELLS[cell](images)),
        ],
    )
    return [found]


def _scored(evaluation: Evaluation) -> tuple[Subset, np.ndarray] | None:
    """Return the model's answers as a probe's learner would have given them."""
    dataset, answers = evaluation.dataset, evaluation.answers(UNCHANGED)
    subset = Subset(dataset, evaluation.tested, np.zeros(len(answers), int))
    if (
        evaluation.interpretation.metric == "accuracy"
    ):  # The last column is for any answer that is no class.
        return subset, np.c_[
            answers[:, None] == evaluation.interpretation.order, np.full(len(answers), 0.5)
        ]
    if evaluation.interpretation.metric == "r2" and not dataset.classes:
        return subset, (answers - subset.scale[0]) / subset.scale[1]
    return None
