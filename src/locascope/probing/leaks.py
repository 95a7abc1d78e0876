"""Judging on a split that copies cannot leak through, and saying what the leak was worth."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from locascope.data.splitting import Fold, tied
from locascope.findings.bootstrap import bootstrap
from locascope.probing import rules
from locascope.probing.answers import Task
from locascope.probing.folds import folds_for
from locascope.probing.wording import METRIC_NAMES, score_text
from locascope.shortcuts.copies import Copies
from locascope.shortcuts.duplicates import duplicate_shortcuts, leaked
from locascope.shortcuts.finding import Labelled, Shortcut


@dataclass(frozen=True)
class Sides:
    """`folds` are free of leaks, also `with_extra` training images. `naive` ones ignore copies."""

    folds: list[Fold]
    with_extra: list[Fold]
    naive: list[Fold]
    is_given: bool
    cautions: list[str]


def sides_for(
    task: Task, copies: Copies, is_test: np.ndarray, count: int, test_share: float | None
) -> Sides:
    """The first `count` images are seen under every view. The others only ever train."""
    rows, extra, cautions = np.arange(count), np.arange(count, len(is_test)), []
    labels, is_given = task.labels[:count], bool(is_test.any())
    folds = []
    if is_given:
        naive = [Fold(train := rows[~is_test[:count]], rows[is_test[:count]])]
        clean = np.flatnonzero(is_test & ~leaked(copies, ~is_test, is_test))
        if len(clean) >= min(rules.LEAST_TEST_IMAGES, is_test.sum() / 2):
            folds = [Fold(train, clean)]
        else:
            cautions.append(
                "Too few test images are free of copies, so the probe made its own split."
            )
    else:
        named = tied([record.group for record in task.images.records[:count]])
        naive = folds_for(labels, named, test_share)
    folds = folds or folds_for(labels, task.groups[:count], test_share)
    # A given split may put a group on both sides. That is the user's choice, and a copy is not.
    ties = copies.groups if is_given and not cautions else task.groups
    with_extra = [
        Fold(np.r_[train, extra[~np.isin(ties[extra], ties[test])]], test) for train, test in folds
    ]
    return Sides(folds, with_extra, naive, is_given, cautions)


def leak_shortcuts(
    task: Task, labelled: Labelled, copies: Copies, sides: Sides, features: Tensor
) -> list[Shortcut]:
    """`features` are those of whole images. One learner on them is scored both ways."""
    rows = np.arange(len(task.labels))
    splits, leaks = np.full(len(rows), "train"), np.zeros(len(rows), bool)
    for train, test in sides.naive:
        is_test = np.isin(rows, test)
        splits[test] = "test"
        leaks |= leaked(copies, ~is_test if sides.is_given else np.isin(rows, train), is_test)
    found = duplicate_shortcuts(labelled, copies, splits, leaks, is_given=sides.is_given)
    if not found:
        return []
    scores = {}
    # Whoever overlooks the copies also tunes without regard to them.
    for name, seen_as, folds in (
        ("with", replace(task, groups=rows), sides.naive),
        ("without", task, sides.folds),
    ):
        answers = {rules.WHOLE: [seen_as.fit(features, fold) for fold in folds]}
        evidence = bootstrap(task.table(answers, folds))
        scores[f"score_{name}_leak"] = round(evidence.score(evidence.skills[rules.WHOLE]), 4)
    with_leak, without = (score_text(evidence.metric, score) for score in scores.values())
    text = (
        f"{found[0].text} One learner's {METRIC_NAMES[evidence.metric]} is {with_leak} with this "
        f"leak and {without} without it. The verdict is without it."
    )
    return [replace(found[0], text=text, details=found[0].details | scores)]
