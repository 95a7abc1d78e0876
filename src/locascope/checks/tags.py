"""Whether a tag is found through another, as a chest drain gives a collapsed lung away."""

import numpy as np

from locascope.checks.context import Context
from locascope.checks.findings import Finding, NotTestable, ThroughTag
from locascope.data.dataset import Dataset
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.statistics import area_under_curve, critical_z
from locascope.evaluation.uncertainty import Resampled

_MIN_SAMPLES = 8  # Of a tag, both with the other and without.
_MIN_RATIO = 1.5  # By which the other is more common beside it than elsewhere.
_MIN_LOSS, _MAX_REPORTED = 0.1, 5


def check_tags(context: Context) -> list[Finding]:
    if context.dataset.target.kind != "tags":
        return []
    if context.best is None:
        return [NotTestable(check="tags", lacks="learner")]
    return through_others(context.dataset, context.best.protocol.rows, context.best.result.outputs)


def through_others(dataset: Dataset, rows: np.ndarray, outputs: np.ndarray) -> list[Finding]:
    """Report the tags that these held-out (rows, K) outputs find far less well without another."""
    truth = dataset.first_labels[rows]
    both, sizes = truth.T.astype(float) @ truth, truth.sum(0)[:, None]
    elsewhere = (sizes.T - both) / (len(rows) - sizes).clip(min=1)
    is_testable = (both >= _MIN_SAMPLES) & (sizes - both >= _MIN_SAMPLES)
    pairs = np.argwhere(is_testable & (both >= _MIN_RATIO * elsewhere * sizes))
    found = dict[int, ThroughTag]()
    for tag, other in pairs.tolist():
        has, is_beside, said = truth[:, tag], truth[:, other], outputs[:, tag]
        if (~has & ~is_beside).sum() < _MIN_SAMPLES or not _is_lifted(
            said[has], is_beside[has], dataset.clusters[rows[has]], len(pairs)
        ):
            continue
        usual, alone = (
            _precision(dataset, rows[kept], has[kept], said[kept], has.mean())
            for kept in (np.ones(len(rows), bool), ~is_beside)
        )
        loss = round(usual.value - alone.value, 4)
        if loss >= _MIN_LOSS and (tag not in found or alone.value < found[tag].alone):
            found[tag] = ThroughTag(
                check="tags",
                is_found=True,
                size=alone.estimate,
                cost=round(loss / truth.shape[1], 4),
                classes=[dataset.classes[tag]],
                rows=rows[has & ~is_beside],
                other=dataset.classes[other],
                share=float(is_beside[has].mean()),
                usual=round(usual.value, 4),
                alone=round(alone.value, 4),
            )
    worst = sorted(found.values(), key=lambda own: own.alone - own.usual)[:_MAX_REPORTED]
    return [*worst] or [ThroughTag(check="tags", pairs=len(pairs))]


def _is_lifted(
    outputs: np.ndarray, is_beside: np.ndarray, clusters: np.ndarray, comparisons: int
) -> bool:
    """Test whether a tag's own samples get higher outputs beside the other (Mann and Whitney)."""
    counts = np.array([len(np.unique(clusters[side])) for side in (is_beside, ~is_beside)])
    error = np.sqrt((1 / counts).sum() / 12)
    return area_under_curve(outputs, is_beside) - 0.5 > critical_z(comparisons) * error


def _precision(
    dataset: Dataset, rows: np.ndarray, has: np.ndarray, outputs: np.ndarray, share: float
) -> Resampled:
    """An average precision falls as a tag gets rarer, so weights keep it at its usual `share`."""
    weights = np.where(has, share / has.mean(), (1 - share) / (1 - has.mean()))
    predictions = Predictions(
        ids=rows,
        labels=has,
        predicted=None,
        scores=has,
        clusters=dataset.clusters[rows],
        truth=has[:, None],
        outputs=outputs[:, None],
        tag_weights=weights[:, None],
    )
    return (predictions.of_output(0, "") or predictions).score()
