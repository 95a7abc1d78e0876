"""Samples whose label is missing, withheld, or a code that stands for none."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from statistics import median

import numpy as np

from locascope.data.account import Entry, left_out
from locascope.data.options import LoadOptions
from locascope.data.source import DROPPED, Sample, Source, is_number
from locascope.data.tags import NOT_A_VALUE, kind_of
from locascope.support.text import listed

MISSING_WORDS = {"", "na", "n/a", "nan", "null", "#n/a", "<na>"}

_WITHHELD = MISSING_WORDS | {"-1", "-1.0", "none", "?", "unknown", "unlabeled", "unlabelled"}
_CODE = re.compile(r"-?(9{2,}[78]?(\.9+)?|8{3,}|7{3,}|3276[78]|65535)|-[19]")
_ABSURD = 30  # Times the range of all other values.
_RARE = 0.05  # Of the samples.


def missing_among(counts: Mapping[str, float], kind: str | None) -> set[str]:
    """Return the labels that stand for none. `NA` does among numbers, or where it is rare."""
    words = {text for text in counts if text.casefold() in MISSING_WORDS}
    others = [text for text in counts if text not in words]
    if kind == "classes":
        return words & {""}
    if kind == "numbers" or all(map(is_number, others)):
        return words
    rare = min(_RARE * sum(counts.values()), median(counts[text] for text in others) / 2)
    return {text for text in words if text in NOT_A_VALUE or counts[text] < rare}


def with_gaps(source: Source, options: LoadOptions) -> Source:
    """Make a sample without its label unreadable. A split without any is left out later."""
    rows = [sample.label if isinstance(sample.label, list) else [] for sample in source.samples]
    counts = Counter(cell for row in rows for cell in row if isinstance(cell, str))
    if not (missing := missing_among(counts, kind_of(source, options))):
        return source
    gaps = [next((cell for cell in row if cell in missing), None) for row in rows]
    pairs = list(zip(source.samples, gaps, strict=True))
    faulty = {sample.split for sample, gap in pairs if gap is None} - {DROPPED} | {"train", None}

    def marked(sample: Sample, gap: str) -> Sample:
        hint = f"if {gap!r} is a class, say --classes" if gap else "if it has no tag, say --tags"
        if sample.split not in faulty:
            return sample._replace(label=[""] * len(sample.label))
        return sample._replace(content=LookupError(f"its label is missing ({hint})"))

    return replace(source, samples=[s if gap is None else marked(s, gap) for s, gap in pairs])


def without_hidden(samples: list[Sample]) -> tuple[list[Sample], list[Entry]]:
    """Leave out a test or validation split whose labels are all withheld."""
    shown: dict[str | None, bool] = {}
    for sample in samples:
        shown[sample.side] = shown.get(sample.side) or not (
            _is_withheld(sample) or _has_no_tag(sample)
        )
    hidden = [side for side in ("val", "test") if shown.get(side) is False]
    if len(hidden) in (0, len(shown)) or any(
        _is_withheld(s) for s in samples if s.side not in hidden
    ):
        return samples, []
    note = f"The {' and '.join(hidden)} split has no labels, only -1 or blanks, and was left out."
    gone = [sample.key for sample in samples if sample.side in hidden]
    entries = left_out("samples", "since their split has no labels", gone, note=note)
    return [sample for sample in samples if sample.side not in hidden], entries


def without_codes(
    samples: list[Sample], targets: list[str], labels: np.ndarray
) -> tuple[list[Sample], list[Entry]]:
    """Leave out those whose (N, K) numeric `targets` stand for none, such as 9999 among ages."""
    gone, entries = np.zeros(len(samples), bool), []
    for name, values in zip(targets, labels.T, strict=False):
        distinct = np.unique(values)
        is_round = np.array([bool(_CODE.fullmatch(f"{value:g}")) for value in distinct])
        if len(usual := distinct[~is_round]) < 8:
            continue
        # One value that is absurdly far out is a slip, whatever it is.
        usual = usual[
            np.maximum(usual[1] - usual, usual - usual[-2]) <= _ABSURD * (usual[-2] - usual[1])
        ]
        gaps = np.maximum(usual[0] - distinct, distinct - usual[-1]) / np.ptp(usual)
        is_code = is_round & ((gaps > 1) | ((distinct < 0) & (usual[0] >= 1)))
        for value in distinct[is_code | (gaps > _ABSURD)]:
            keys = [samples[row].key for row in np.flatnonzero((values == value) & ~gone)]
            gone |= values == value
            note = (
                f"{listed(keys, 3)}: left out, since the {name} {value:g} lies far from all others "
                f"({usual[0]:g} to {usual[-1]:g}), as a code for a missing value does."
            )
            entries += left_out("samples", f"since {value:g} stands for no {name}", keys, note=note)
    return [sample for sample, is_gone in zip(samples, gone, strict=True) if not is_gone], entries


def _is_withheld(sample: Sample) -> bool:
    """Say whether a label is one of those that stand for none."""
    label = sample.label
    cells = np.ravel(label).tolist() if isinstance(label, list | np.ndarray) else [label]
    cells = list(label) if isinstance(label, frozenset) else cells
    return bool(cells) and all(str(cell).casefold() in _WITHHELD for cell in cells)


def _has_no_tag(sample: Sample) -> bool:
    label = sample.label
    if isinstance(label, np.ndarray):
        return label.size > 1 and not label.any()
    return isinstance(label, frozenset) and not label
