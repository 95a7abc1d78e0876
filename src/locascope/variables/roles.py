"""Giving every variable its role, before any learner is chosen.

The groups were settled on loading, since every split needs them. Here the detectors add their
variables, each variable is tested against the label, and the confounders set the weights.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from locascope.data.dataset import Dataset
from locascope.data.download import DownloadError
from locascope.data.headings import SOURCE_WORDS
from locascope.data.labels import is_number
from locascope.data.paths import FOLDERS, is_from_name
from locascope.data.source import words_of
from locascope.evaluation.folds import in_turns
from locascope.evaluation.statistics import contingency
from locascope.evaluation.weights import Weighting
from locascope.learners import resnet
from locascope.learners.backbone import Backbone, load_backbone
from locascope.modalities.modality import usual_size
from locascope.support.errors import InputError, check_choice, names_in
from locascope.support.progress import progress_bar
from locascope.variables.association import Association, association, training_rows
from locascope.variables.balancing import Balance, balance, strata_within
from locascope.variables.detectors import frames, marks, views
from locascope.variables.groups import heading_words
from locascope.variables.variable import (
    NOT_CHECKED,
    Source,
    Variable,
    column_variables,
    metadata_variables,
)

MOST_SEARCHED, LEAST_SIDE = 600, 24

_MOST_DETECTED, _MOST_LEARNED, _LEAST_SAMPLES = 50_000, 1500, 20
_FIRST_FRAMED = 6000
_DETERMINES, _EXACTLY = 0.985, 0.995


@dataclass(frozen=True)
class Detected:
    """What the detectors give besides their `variables`. Only the `sources` were looked for.

    `suspects` has, by a variable's name, the only classes for which it can be a confounder.
    `centres` has, by a mark's name, (N, 2) how far down and across each image it is likeliest.
    """

    sources: frozenset[Source] = frozenset()
    variables: list[Variable] = field(default_factory=list)
    suspects: dict[str, np.ndarray] = field(default_factory=dict)
    centres: dict[str, np.ndarray] = field(default_factory=dict)
    search: marks.Search | None = None
    recalls: np.ndarray | None = None


@dataclass(frozen=True)
class Roles:
    """Of all `variables`, some tell the label: the `confounders`, and the `restatements` of it."""

    dataset: Dataset
    variables: list[Variable]
    confounders: list[Association]
    restatements: list[Association]
    adjusted_for: list[Variable]
    detected: Detected

    @cached_property
    def balance(self) -> Balance | None:
        return balance(self.dataset, self.adjusted_for) if self.adjusted_for else None

    @cached_property
    def weighting(self) -> Weighting:
        return (self.balance and self.balance.weighting) or Weighting.plain(self.dataset)

    def is_idle(self, variable: Variable) -> bool:
        """Say whether it is a part of the names that only spells the class."""
        return is_from_name(variable.name) and _restates_label(variable, self.dataset)

    def mark_of(self, variable: Variable) -> marks.Mark:
        assert self.detected.search
        return self.detected.search.marks[self.of("marks")[0] is not variable]

    def of(self, *sources: Source) -> list[Variable]:
        return [variable for variable in self.variables if variable.source in sources]


def backbone_for(dataset: Dataset, device: torch.device) -> Backbone | None:
    """Return the one that marks are sought with. Offline, plain edges take its place."""
    if (
        dataset.axes == 2
        and len(dataset) >= marks.LEAST_IMAGES
        and min(usual_size(dataset)) >= LEAST_SIDE
    ):
        with suppress(DownloadError):
            return load_backbone(resnet.NAME, device)
    return None


def asked_for(adjust_for: Any, dataset: Dataset) -> list[str] | None:
    """Check `adjust_for` before any work. None stands for all that is found, but the colour."""
    if adjust_for is None:
        return None
    if isinstance(adjust_for, list) and not adjust_for:
        return []
    own = ["metadata", "color", *(["background", "marks", "frames"] if dataset.axes == 2 else [])]
    known = {name.casefold(): name for name in ("none", *own, *dataset.columns)}
    known.setdefault("colour", "color")
    names = [
        name if name in dataset.columns else known.get(str(name).casefold(), name)
        for name in names_in("confounder", adjust_for)
    ]
    for name in names:
        check_choice("confounder", name, [*dataset.columns, *own, "none"])
    if "none" in names and names[1:]:
        raise InputError("--adjust-for none leaves no room for another. Give one or the other.")
    return [name for name in names if name != "none"]


def assign_roles(
    dataset: Dataset,
    asked: Sequence[str] | None = None,
    backbone: Backbone | None = None,
    *,
    detects: bool = True,
) -> Roles:
    """`asked` is from `asked_for`. Without `detects`, no sample's values are looked at."""
    detected = _detected(dataset, asked or (), backbone) if detects else Detected()
    variables = [
        *column_variables(dataset, asked or ()),
        *metadata_variables(dataset),
        *detected.variables,
    ]
    confounders, restatements = list[Association](), list[Association]()
    for variable in variables:
        comparisons = sum(other.source == variable.source for other in variables)
        suspects = detected.suspects.get(variable.name) if variable.source != "column" else None
        if (found := association(variable, dataset, comparisons, suspects)) is None:
            continue
        if variable.source != "column":
            confounders.append(found)
        elif (
            variable.name in dataset.grouped_by
            and variable.name not in (asked or ())
            and _determines(variable.codes, dataset.strata)
        ):
            continue  # The folds take care of it.
        elif variable.name in (asked or ()) or not _restates_label(variable, dataset):
            confounders.append(found)
        elif not is_from_name(variable.name):  # Names often repeat the class, and do no harm.
            restatements.append(found)
    chosen = [found.variable for found in confounders if found.variable.source != "color"]
    if asked is not None:
        chosen = list(_as_asked(asked, variables, confounders, dataset))
    return Roles(dataset, variables, confounders, restatements, chosen, detected)


def _as_asked(
    asked: Sequence[str], variables: list[Variable], found: list[Association], dataset: Dataset
) -> Iterator[Variable]:
    """A column goes before a detector of its name. `metadata` means the properties that tell."""
    for name in asked:
        is_column = name in dataset.columns
        own, telling = (
            [v for v in among if v.option == name and (v.source == "column") == is_column]
            for among in (variables, [other.variable for other in found])
        )
        if not (own := [variable for variable in own if variable.codes.any()]):
            raise InputError(
                f"Nothing can be adjusted for {name!r}: it never varies or was not found, or "
                f"hardly "
                "any of its values repeats. If it names people or the like, give it as --group."
            )
        yield from telling or own


def _detected(dataset: Dataset, asked: Sequence[str], backbone: Backbone | None) -> Detected:
    random, plain = np.random.default_rng(0), Weighting.plain(dataset)
    rows = in_turns(dataset, training_rows(dataset), plain, random)[:_MOST_LEARNED]
    if len(rows) < _LEAST_SAMPLES or not np.ptp(dataset.strata[rows]):
        return Detected()
    found, detectors = Detected(frozenset({"color"})), [views.color(dataset, rows)]

    def flags(name: str, source: Source, scored: np.ndarray, has_it: np.ndarray) -> Variable:
        values = np.full(len(dataset), NOT_CHECKED)
        values[scored] = np.where(has_it, "yes", "no")
        return Variable(name, source, values)

    if dataset.axes == 2:
        scored = np.r_[rows, random.permutation(np.setdiff1d(np.arange(len(dataset)), rows))]
        scored, (background, recalls) = scored[:_MOST_DETECTED], views.background(dataset, rows)
        detectors.append(background)
        found = replace(found, sources=found.sources | {"background", "frames"}, recalls=recalls)
        with progress_bar("Looking for marks and frames", None):
            # The rest are looked at only if the frames matter, and so must be weighed.
            for some in (scored[:_FIRST_FRAMED], scored):
                frame = flags("frame", "frames", some, frames.has_frame(dataset, some))
                if not ("frames" in asked or association(frame, dataset, 1)):
                    break
            found.variables.append(frame)
            if len(rows) >= marks.LEAST_IMAGES and min(usual_size(dataset)) >= LEAST_SIDE:
                search = marks.search(dataset, rows[:MOST_SEARCHED], backbone)
                found = replace(found, sources=found.sources | {"marks"}, search=search)
                for name, mark in zip(("mark", "second mark"), search.marks, strict=False):
                    found.centres[name] = np.zeros((len(dataset), 2))
                    has_it, found.centres[name][scored] = mark.locate(dataset, scored)
                    found.variables.append(flags(name, "marks", scored, has_it))
    for detector in detectors:
        if len(detector.suspects) or detector.source in asked:
            found.variables.append(detector.variable())
            found.suspects[detector.source] = detector.suspects
    return found


def _restates_label(variable: Variable, dataset: Dataset) -> bool:
    """Say whether a column is a code for the label, a finer or coarser class, or a second opinion.

    The data cannot tell a code from a site that has just one class, so there the name decides.
    """
    texts, classes = dataset.columns[variable.option], dataset.classes
    spelt = {tuple(words_of(name)) for name in classes if not is_number(name) and len(name) > 1}
    distinct, counts = np.unique(variable.values, return_counts=True)
    if 2 * counts[[tuple(words_of(value)) in spelt for value in distinct]].sum() > len(texts):
        return True
    if variable.name in FOLDERS or heading_words(variable.option, texts) & SOURCE_WORDS:
        return False
    rows = training_rows(dataset)
    rows = rows[texts[rows] != ""] if variable.column is None else rows
    strata, labels = strata_within(variable, dataset.strata)[rows], dataset.strata[rows]
    if not len(rows):
        return False
    if not classes:  # The target in other units, or cut into bands.
        order = dataset.labels[rows, 0].argsort(kind="stable")
        if variable.amounts is None:
            changes = np.count_nonzero(np.diff(strata[order])) - len(np.unique(strata))
            return bool(changes <= (1 - _DETERMINES) * len(rows))
        ranks = variable.amounts[rows][order].argsort().argsort()
        return bool(abs(np.corrcoef(ranks, np.arange(len(rows)))[0, 1]) >= _EXACTLY)
    # A measurement may well separate the classes nearly, but a code has only slips.
    least = _DETERMINES if variable.amounts is None else _EXACTLY
    return _determines(strata, labels, least) or _determines(labels, strata, least)


def _determines(first: np.ndarray, second: np.ndarray, least: float = _DETERMINES) -> bool:
    """Say whether one of two (N,) categories fixes the other, but for a few of its rarer values."""
    counts = contingency(first, second)
    wrong, guessed = (len(first) - own for own in (counts.max(1).sum(), counts.sum(0).max()))
    return bool(wrong <= 2 * (1 - least) * guessed)
