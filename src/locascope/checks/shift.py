"""Whether the test samples differ from the training samples, in their values or their classes."""

import numpy as np
import torch

from locascope.checks.comparing import scores_of
from locascope.checks.finding import CLEAR, FOUND, NOT_TESTABLE, SHOWN, Context, Finding, Fitted
from locascope.evaluation.bootstrap import interval
from locascope.evaluation.statistics import ALARM_RATE, area_under_curve, association
from locascope.learners.extraction import Extraction
from locascope.learners.ridge import Kernel, Ridge
from locascope.support.text import interval_text, listed, score_text

_MOST_SAMPLES, _LEAST_SAMPLES, _LEAST_GROUPS = 1000, 15, 5
_LEAST_AREA, _SURE = 0.75, 4  # Under the ROC curve; standard errors.
_LEAST_MOVED = 0.2  # Of the samples, from one class to another.


def check_shift(context: Context) -> list[Finding]:
    dataset, samples = context.dataset, context.samples
    if dataset.is_split_made:
        return [
            Finding(kind="shift", outcome=NOT_TESTABLE, text="The data came without a test split.")
        ]
    found = _class_shares(context)
    if context.quick:
        found = _values(context, context.quick) + found
    what = (
        f"Test and training {samples} are alike"
        if context.quick
        else "The classes have like shares in both splits"
    )
    return found or [Finding(kind="shift", outcome=CLEAR, text=f"{what}.")]


def _class_shares(context: Context) -> list[Finding]:
    dataset = context.dataset
    rows = np.flatnonzero(dataset.splits != "val")
    labels, is_test = dataset.strata[rows], dataset.splits[rows] == "test"
    train, test = (
        np.bincount(labels[side], None, labels.max() + 1) / side.sum()
        for side in (~is_test, is_test)
    )
    alone = np.unique(np.c_[context.units[rows], labels, is_test], axis=0, return_index=True)[1]
    moved = float(np.abs(test - train).sum() / 2)
    if moved < _LEAST_MOVED or association(labels[alone], is_test[alone])[1] >= ALARM_RATE:
        return []
    most = np.argsort(-np.abs(test - train), kind="stable")[:3]
    shares = listed(
        f"{context.classes[c]} is {train[c]:.0%} of training and {test[c]:.0%} of testing"
        for c in most
    )
    random = np.random.default_rng(0)
    again = [
        random.dirichlet(share * side.sum() + 0.01, 500)
        for share, side in ((train, ~is_test), (test, is_test))
    ]
    return [
        Finding(
            kind="shift",
            outcome=FOUND,
            text=f"The classes have other shares in the test split: {shares}.",
            advice=(
                "Plain accuracy will mislead. Balanced accuracy, which the probe uses, does not."
            ),
            size=round(moved, 4),
            interval=interval(np.abs(again[0] - again[1]).sum(1) / 2, moved),
            classes=[context.classes[label] for label in most],
        )
    ]


def _values(context: Context, fitted: Fitted) -> list[Finding]:
    dataset, (subset, features), samples = (
        context.dataset,
        fitted.first(_MOST_SAMPLES),
        context.samples,
    )
    labels, is_test = dataset.strata[subset.rows], dataset.splits[subset.rows] == "test"
    counts = [len(np.unique(subset.clusters[side])) for side in (is_test, ~is_test)]
    # A test split of a hospital or two is shifted if it can be told at all.
    clusters = subset.clusters if min(counts) >= _LEAST_GROUPS else dataset.copies.sets[subset.rows]
    counts = [len(np.unique(clusters[side])) for side in (is_test, ~is_test)]
    if min(is_test.sum(), (~is_test).sum()) < _LEAST_SAMPLES or min(counts) < _LEAST_GROUPS:
        return []
    if context.extraction and not fitted.pipeline.backbone:
        # Filters that were cut from training samples would know those again.
        examples = np.random.default_rng(0).permutation(subset.rows)
        fair = Extraction(dataset, subset.rows, examples, context.extraction.device)
        features = fair.features([fitted.pipeline], len(subset))[fitted.pipeline]
    # What the class alone says of the split is taken out, and left to the other test.
    expected = (np.bincount(labels, is_test) / np.bincount(labels).clip(min=1))[labels]
    ridge = Ridge.of(Kernel.of(features)(), torch.ones(len(subset)), 0.1)
    outputs = ridge.held_out(
        torch.tensor(is_test - expected, dtype=torch.float32)[:, None], clusters
    )[:, 0].numpy()
    area, error = area_under_curve(outputs, is_test), np.sqrt((1 / counts[0] + 1 / counts[1]) / 12)
    if area < max(_LEAST_AREA, 0.5 + _SURE * error):
        return []
    text = (
        f"Test {samples} can be told from training {samples} {area:.0%} of the "
        f"time{_how(context, subset.rows, is_test)}."
    )
    cost, details = None, {}
    scored = context.best or fitted
    own = dataset.splits[scored.subset.rows] == "test"
    if (scored.subset.tested == own).all():
        within, across = (
            scores_of(scored.subset, scored.result.outputs, side) for side in (~own, own)
        )
        inside, outside = (
            f"{score_text(context.metric, s[0])} "
            f"({interval_text(context.metric, interval(s[1:], s[0]))})"
            for s in (within, across)
        )
        text += (
            f" The score is {inside} on held-out training {samples}, and {outside} on the test "
            f"{samples}."
        )
        cost = round(float(within[0] - across[0]), 4)
        details = {
            "score_within_training": round(float(within[0]), 4),
            "score_on_test": round(float(across[0]), 4),
        }
    order = np.argsort(-outputs, kind="stable")
    pictures = context.strip("most unlike training", subset.rows[order[is_test[order]]][:SHOWN])
    pictures += context.strip("most unlike testing", subset.rows[order[~is_test[order]]][::-1])
    reach = 1.96 * error * 2 * np.sqrt(area * (1 - area))
    return [
        Finding(
            kind="shift",
            outcome=FOUND,
            text=text,
            advice=(
                f"If the test {samples} are like those that the model will meet, train on such "
                f"{samples} too."
            ),
            size=round(area, 4),
            interval=[round(area - reach, 4), round(min(area + reach, 1), 4)],
            cost=cost,
            rows=subset.rows[is_test & (outputs > np.quantile(outputs[~is_test], 0.95))],
            scores=dict(zip(subset.rows.tolist(), outputs.tolist(), strict=True)),
            details=details,
            pictures=pictures,
        )
    ]


def _how(context: Context, rows: np.ndarray, is_test: np.ndarray) -> str:
    """Name the plain measures in which the test samples differ most."""
    assert context.extraction and context.quick
    values = context.extraction.read(rows[:400], context.quick.pipeline.shape).float()
    is_test, spread = is_test[:400], values.flatten(1).std(1)
    light = ("brighter", "darker") if context.modality.axes > 1 else ("higher", "lower")
    measures = {
        light: values.flatten(1).mean(1),
        ("higher in contrast", "lower in contrast"): spread,
        ("sharper or noisier", "smoother"): values.diff().abs().flatten(1).mean(1)
        / (spread + 1e-6),
        ("more colourful", "less colourful"): values.std(1, correction=0).flatten(1).mean(1),
        ("larger", "smaller"): torch.from_numpy(context.dataset.sizes[rows[:400]].prod(1)),
    }
    areas = {
        words: area_under_curve(found.numpy(), is_test) - 0.5 for words, found in measures.items()
    }
    clear = sorted((w for w in areas if abs(areas[w]) >= 0.15), key=lambda w: -abs(areas[w]))
    return f": they are {listed(words[areas[words] < 0] for words in clear[:3])}" if clear else ""
