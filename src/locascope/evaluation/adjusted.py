"""What else there is to say of a score without confounders, and what to collect for a better."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from locascope.evaluation.predictions import Predictions
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.statistics import contingency
from locascope.evaluation.weights import MIN_EFFECTIVE, overlapping_classes

NOT_CHECKED = "not checked"  # The value of a variable that a detector did not get to.
MIN_MEMBERS = 10  # For a part of the samples to have a score of its own.

# So many samples of a `class` are wanted that have this `value` of a `confounder`.
Wanted = TypedDict("Wanted", {"class": str, "confounder": str, "value": str, "count": int})


@dataclass(frozen=True, kw_only=True)
class Adjusted:
    """The score where the `confounders` no longer go with the label. It is also read as a dict.

    Attributes:
        score, interval, reason: those of the one score.
        as_it_is: the score of an ordinary or the audited model, on the data as it is.
        worst_group: its score on the class and the confounder's value that it does worst on.
        ordinary: what a model that is fitted as usual scores there. None in an audit.
        is_corrected: the model was fitted against them, since that made it better without them.
        across: those that are groups too, so that every score is on values not met in training.
        unscored: the classes that the score leaves out, since they lack counter-examples.
        collect: the samples that would let those be scored.
    """

    confounders: list[str]
    as_it_is: float
    score: float | None = None
    interval: list[float] | None = None
    worst_group: float | None = None
    worst_group_name: str | None = None
    ordinary: float | None = None
    ordinary_interval: list[float] | None = None
    reason: str | None = None
    is_corrected: bool = False
    across: list[str] = field(default_factory=list)
    unscored: list[str] = field(default_factory=list)
    collect: list[Wanted] = field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)


def worst_group(protocol: Protocol, predictions: Predictions) -> tuple[float | None, str | None]:
    """Return the lowest score of a class under one value of a confounder, and what that is called.

    For tags and numbers it is that of a value.
    """
    dataset, rows, found = protocol.dataset, protocol.rows[protocol.tested], []
    has_classes = dataset.target.kind == "classes"
    labels = dataset.first_labels[rows] if has_classes else np.zeros(len(rows), int)
    is_scored = (
        ~np.isin(predictions.labels, list(protocol.left_out)) if has_classes else labels == 0
    )
    for covariate in {covariate.name: covariate for covariate in protocol.covariates}.values():
        codes = np.unique(covariate.values[rows], return_inverse=True)[1]
        cells = np.where(is_scored, codes * (labels.max() + 1) + labels, -1)
        cells, firsts, numbers, counts = np.unique_all(cells)
        # Among many classes no cell may have enough, and then the larger ones stand in.
        least = min(MIN_MEMBERS, max(np.sort(counts)[-min(labels.max() + 2, len(counts))], 3))
        for place in np.flatnonzero((counts >= least) & (cells >= 0)):
            part, first = predictions.take(numbers == place), firsts[place]
            if part.weights is not None and not part.weights.any():
                continue
            name = f"{covariate.name} {covariate.values[rows[first]]}"
            name = f"{predictions.labels[first]}, {name}" if has_classes else name
            found.append((round(part.measure().value, 4), name))
    return min(found, default=(None, None))


def wanted_for(protocol: Protocol) -> list[Wanted]:
    """For each level that cannot be scored, name the value that it lacks and the others have."""
    rows, wanted = protocol.rows[protocol.tested], []
    for number, separable in protocol.separable.items():
        factor = protocol.dataset.factors[number]
        codes, strata = factor.codes[rows], protocol.strata(number, protocol.tested)
        for level in np.setdiff1d(codes, separable or overlapping_classes(strata, codes)):
            options = []
            for covariate in (c for c in protocol.covariates if c.factor == number):
                values, numbers = np.unique(covariate.values, return_inverse=True)
                counts = contingency(numbers, factor.codes)
                shares = counts / counts.sum(0).clip(min=1)
                gaps = np.delete(shares, level, 1).mean(1) - shares[:, level]
                best = np.where(values == NOT_CHECKED, -1, gaps).argmax()
                options.append((gaps[best], covariate.name, str(values[best]), counts[best, level]))
            _, name, value, have = max(options, key=lambda option: option[0])
            count, label = int(max(MIN_EFFECTIVE - have, 2 * MIN_MEMBERS)), factor.levels[level]
            wanted.append(
                Wanted({"class": label, "confounder": name, "value": value, "count": count})
            )
    return wanted
