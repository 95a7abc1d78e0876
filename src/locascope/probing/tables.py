"""A step's table of predictions, its models and its learning curve."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from locascope.checks.comparing import scores_of
from locascope.checks.finding import Fitted
from locascope.evaluation.bootstrap import ArmName, interval
from locascope.evaluation.folds import ranks_within
from locascope.evaluation.task import Task
from locascope.learners.arms import PRETRAINED
from locascope.learners.extraction import Extraction
from locascope.learners.ridge import Ridge
from locascope.probing import rules
from locascope.probing.measure import Measured
from locascope.probing.record import CurvePoint, Model

_LEAST_MARGIN = 0.02  # Of the skill.
_MOST_OUTPUTS = 4_000_000  # Beyond so many numbers, only those of the headline are kept.

Part = tuple[
    ArmName, Task, np.ndarray, np.ndarray
]  # With the places that it has, and their outputs.


def parts_of(measured: Measured) -> list[Part]:
    parts: list[Part] = [
        (name, task, np.flatnonzero(task.tested), answer.outputs[task.tested])
        for name, (_, task, answer) in measured.tried.items()
    ]
    for best, by_fold in measured.chosen.items():
        winners = {fold: measured.tried[name] for fold, name in by_fold.items()}
        places = {fold: np.flatnonzero(own.task.folds == fold) for fold, own in winners.items()}
        outputs = np.concatenate(
            [winners[fold].answer.outputs[own] for fold, own in places.items()]
        )
        order = (joined := np.concatenate(list(places.values()))).argsort()
        task = max((own.task for own in winners.values()), key=len)
        parts.append((best, task, joined[order], outputs[order]))
    return parts


def predictions_of(parts: Iterable[Part], step: int) -> pd.DataFrame:
    """Every task is a beginning of the longest, so a place means the same sample in all."""
    names, tasks, each, outputs = zip(*parts, strict=True)
    task, places, values = max(tasks, key=len), np.concatenate(each), np.concatenate(outputs)
    dataset, counts = task.dataset, list(map(len, each))

    def named(labels: np.ndarray) -> object:
        if dataset.classes:
            return np.array(dataset.classes, object)[labels]
        return labels[:, 0].astype(float) if labels.shape[1] == 1 else list(labels.astype(float))

    learners, views = (
        np.repeat(np.array(column, object), counts) for column in zip(*names, strict=True)
    )
    columns = {
        "id": dataset.ids[task.rows[places]],
        "label": named(task.labels[places]),
        "prediction": named(task.predictions(values)),
        "learner": learners,
        "view": views,
        "seed": 0,
        "score": task.scores(values, places).astype(np.float32),
        "group": task.ties[places],
        "step": step,
        "fold": task.folds[places],
    }
    if not dataset.classes:
        targets = task.targets.numpy()
        columns["spread"] = np.square(targets[places] - targets[task.tested].mean(0)).mean(1)
    is_kept = (learners == rules.TOP[0]) | (values.size <= _MOST_OUTPUTS)
    columns["outputs"] = [row if kept else None for row, kept in zip(values, is_kept, strict=True)]
    return pd.DataFrame(columns)


def trained_on(task: Task) -> int:
    return round(np.mean([(task.folds != fold).sum() for fold in task.fold_numbers]))


def models_of(measured: Measured, extraction: Extraction, titles: dict[str, str]) -> list[Model]:
    """List them from the cheapest up. The recommendation rests on training samples alone."""
    rivals = {name: measured.tried[name] for name in rules.candidates(measured.tried)[rules.TOP]}
    best = measured.usual(rules.TOP)
    tried = [
        own
        for own in rivals.values()
        if own is best or own.arm.learner != PRETRAINED or not own.arm.view.startswith("fresh")
    ]
    tried.sort(key=lambda own: extraction.operations(own.arm))
    least = best.answer.skill.mean() - max(best.answer.error.mean(), _LEAST_MARGIN)
    chosen = next(own for own in tried if own.answer.skill.mean() >= least)
    return [
        Model(
            title=titles[arm.name],
            network=arm.name,
            scramble=arm.view,
            input_px=min(arm.seen),
            enlarged_px=round(min(arm.seen) * arm.zoom) if arm.learner == PRETRAINED else 0,
            operations=float(f"{extraction.operations(arm):.2g}"),
            train=trained_on(task),
            recommended=arm == chosen.arm,
            arm=arm,
        )
        for arm, task, _ in tried
    ]


def learning_curve(fitted: Fitted) -> tuple[list[CurvePoint], list[float]]:
    """Score the same test samples after training on an eighth, a quarter, a half and all.

    Also return what the last doubling gained, with its interval.
    """
    task, strata = fitted.task, fitted.task.dataset.strata[fitted.task.rows]
    drawn = {trained_on(task): scores_of(task, fitted.answer.outputs, task.tested)}
    # More data means new groups, so whole ones are left out.
    _, firsts, ties = np.unique(task.ties, return_index=True, return_inverse=True)
    ranks = ranks_within(strata[firsts][order := firsts.argsort()])[order.argsort()]
    shares = ((ranks + 0.5) / np.bincount(strata[firsts])[strata[firsts]])[ties]
    for share in (1 / 2, 1 / 4, 1 / 8):
        outputs, sizes = np.zeros_like(fitted.answer.outputs), []
        for fold in task.fold_numbers:
            train = np.flatnonzero((task.folds != fold) & ((shares < share) | (ranks[ties] == 0)))
            sizes.append(len(train))
            if len(train) < 4:
                break
            kernel, problem = task.problem(fitted.features, train)
            duals = (
                Ridge.of(problem.kernel, problem.weights, fitted.answer.penalty).inverse
                @ problem.targets
            )
            outputs[task.folds == fold] = kernel(fitted.features[task.folds == fold]) @ duals
        if min(sizes) < 4 or np.mean(sizes) > 0.8 * min(drawn):
            break
        drawn[round(np.mean(sizes))] = scores_of(task, outputs, task.tested)
    curve = [
        CurvePoint(n, round(float(s[0]), 4), interval(s[1:], s[0]))
        for n, s in sorted(drawn.items())
    ]
    if len(curve) < 2:
        return curve, []
    gain = drawn[curve[-1].train] - drawn[curve[-2].train]
    return curve, [round(float(gain[0]), 4), *interval(gain[1:], gain[0])]
