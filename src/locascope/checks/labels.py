"""The labels that are likeliest to be wrong, by the outputs of fits that had not seen them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from locascope.checks.context import SHOWN, Context
from locascope.checks.findings import DoubtfulLabels, Finding, NotTestable
from locascope.data.source import RECORDING
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.statistics import ALARM_RATE, fisher, proportion
from locascope.evaluation.weights import matching_weights

_LEAST_SKILL = 0.3
_DOUBTFUL = 0.6  # Of the margin by which a rightly labelled sample usually wins.
_FAR_OFF = 4  # Times a numeric target's usual error.
_LEAST_SHARE, _LEAST_COUNT = 0.02, 5
_BEYOND_MISTAKES = 0.35  # Of a learner's mistakes on right labels, fewer than these are so sure.
_FAILING = 0.15  # By which mistakes are more common in a part of the data than in the rest.


def check_labels(context: Context) -> list[Finding]:
    dataset, pairs, fitted = context.dataset, context.dataset.copies.pairs, context.best
    texts = dataset.target.texts(dataset.labels)
    conflicts = pairs[np.not_equal(*texts[pairs.T])] if dataset.classes else pairs[:0]
    conflicts = conflicts[~dataset.is_dropped[conflicts].any(1)]
    pictures = [s for pair in conflicts[:3] for s in context.strip(" and ".join(texts[pair]), pair)]
    if fitted is None or fitted.result.skill < _LEAST_SKILL:
        if not len(conflicts):
            return [NotTestable(check="labels", lacks="skill" if fitted else "learner")]
        size = proportion(len(np.unique(conflicts)), len(dataset))
        found = DoubtfulLabels(check="labels", size=size)
    else:
        found = replace(doubts_of(fitted.protocol, fitted.result.outputs), learner=fitted.pipeline)
        if worst := list(found.rows[:SHOWN]):
            changes = (f"{texts[row]} → {found.suggestions[row]}" for row in worst)
            pictures[:0] = context.strip(f"labelled → suggested: {'; '.join(changes)}", worst)
    return [
        replace(
            found,
            is_found=found.is_many or len(conflicts) > 0,
            conflicting={a: b for pair in conflicts.tolist() for a, b in (pair, pair[::-1])},
            rows=np.union1d(found.rows, conflicts).astype(int),
            pictures=pictures,
        )
    ]


def doubts_of(protocol: Protocol, outputs: np.ndarray) -> DoubtfulLabels:
    """`outputs` are (rows, K), all held out. The doubtful rows come with the worst first."""
    dataset, rows = protocol.dataset, protocol.rows
    target, labels, outputs = dataset.target, dataset.labels[rows], _by_stretch(protocol, outputs)
    if dataset.targets:
        doubts = np.sqrt(np.square((outputs - labels) / protocol.deviations).mean(1))
        is_doubtful = is_wrong = doubts > max(_FAR_OFF * 1.48 * np.median(doubts), 0.5)
        suggested = np.char.mod("%.4g", outputs[:, 0])
    else:
        has, said = target.encoded(labels) > 0, target.decided(outputs)
        if target.kind == "classes":
            doubts = np.where(has, -np.inf, outputs).max(1) - outputs[has]
            usual_margin = -np.median(np.sort(doubts)[: len(doubts) // 2 + 1])
            is_doubtful = doubts > _DOUBTFUL * max(usual_margin, 0.3)
        else:
            by_tag = _doubts_of_tags(has, outputs)
            doubts, is_doubtful = by_tag.max(1), by_tag.max(1) > 1
            said = has ^ (by_tag >= doubts[:, None].clip(min=1e-9))
        is_wrong = doubts > 0
        suggested = target.texts(said)
    is_failing = _where_failing(protocol, is_wrong)
    is_open = ~is_failing & ~dataset.is_dropped[rows]
    is_doubtful, is_suggested = is_doubtful & is_open, is_wrong & is_open
    count, mistakes = int(is_doubtful.sum()), 0 if dataset.targets else is_suggested.sum()
    worst = rows[is_doubtful][np.argsort(-doubts[is_doubtful], kind="stable")]
    return DoubtfulLabels(
        check="labels",
        size=proportion(count, len(rows)),
        rows=worst,
        doubtful=worst.tolist(),
        is_many=count >= max(_LEAST_COUNT, _LEAST_SHARE * len(rows), _BEYOND_MISTAKES * mistakes),
        failing=int(is_failing.sum()),
        doubts=dict(zip(rows.tolist(), doubts.tolist(), strict=True)),
        suggestions=dict(
            zip(rows[is_suggested].tolist(), suggested[is_suggested].tolist(), strict=True)
        ),
    )


def _by_stretch(protocol: Protocol, outputs: np.ndarray) -> np.ndarray:
    """Give the windows of a stretch their mean (rows, K) outputs.

    The stretch was labelled once, so a window that is unlike the others has no wrong label.
    """
    dataset = protocol.dataset
    if not dataset.is_windowed or dataset.events:
        return outputs
    files, texts = dataset.columns[RECORDING], dataset.target.texts(dataset.labels)
    stretches = np.cumsum(np.r_[0, (files[1:] != files[:-1]) | (texts[1:] != texts[:-1])])
    return pd.DataFrame(outputs).groupby(stretches[protocol.rows]).transform("mean").to_numpy()


def _doubts_of_tags(has: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return (rows, K) from -1 for a usual output. At 1 it is usual for the other side, and also
    far out on its own, so a tag that is hardly learned casts no doubt."""
    doubts = np.full(has.shape, -1.0)
    for tag in np.flatnonzero(has.any(0) & ~has.all(0)):
        sides = outputs[~has[:, tag], tag], -outputs[has[:, tag], tag]
        middles = [np.median(side) for side in sides]
        for side, middle, rows in zip(sides, middles, (~has[:, tag], has[:, tag]), strict=True):
            reach = max(-sum(middles), _FAR_OFF * 1.48 * np.median(np.abs(side - middle)), 1e-6)
            doubts[rows, tag] = 2 * (side - middle) / reach - 1
    return doubts


def _where_failing(protocol: Protocol, is_wrong: np.ndarray) -> np.ndarray:
    """Return (rows,) bool: the parts where a mistake is likelier the learner's own."""
    is_failing, strata = np.zeros(len(is_wrong), bool), protocol.dataset.strata[protocol.rows]
    for part in _parts(protocol):
        inside, outside = is_wrong[part], is_wrong[~part & np.isin(strata, strata[part])]
        if (
            len(inside) > 0 < len(outside)
            and inside.mean() - outside.mean() > _FAILING
            and fisher(inside.sum(), len(inside), outside.sum(), len(outside)) < 10 * ALARM_RATE
        ):
            is_failing |= part
    if protocol.dataset.target.kind == "classes":  # A class that it mostly misses.
        missed = np.bincount(strata, is_wrong) / np.bincount(strata).clip(min=1)
        is_failing |= (missed > 1 - _LEAST_SKILL)[strata]
    return is_failing


def _parts(protocol: Protocol) -> Iterator[np.ndarray]:
    """Yield (rows,) bool for samples that are unlike most of training."""
    if protocol.is_split_given:
        yield protocol.tested
    for number in {covariate.factor for covariate in protocol.covariates}:
        codes = protocol.dataset.factors[number].codes[protocol.rows]
        weights = matching_weights(protocol.strata(number, slice(None)), codes)
        usual = np.bincount(codes, weights) / np.bincount(codes).clip(min=1)
        yield weights > 2 * usual[codes]  # The exceptions to a shortcut.
