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
from locascope.data.paths import TEXT, column_text, is_from_name, is_from_path
from locascope.evaluation.adjusted import NOT_CHECKED
from locascope.evaluation.folds import stratified_order
from locascope.evaluation.planning import Sampling, exception_weights, plan_protocol
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.weights import Covariate, balanced
from locascope.learners import resnet
from locascope.learners.backbone import Backbone, load_backbone
from locascope.modalities.modality import usual_size
from locascope.support.devices import choose_device
from locascope.support.errors import InputError, check_choice, names_in
from locascope.support.progress import progress_bar
from locascope.variables.association import Association, association, training_rows
from locascope.variables.concepts import phrase_variables
from locascope.variables.detectors import frames, marks, views
from locascope.variables.restating import fixes_label, restates_label, spells_label
from locascope.variables.variable import (
    Source,
    Variable,
    column_variables,
    determines,
    metadata_variables,
    strata_within,
)

MOST_SEARCHED, LEAST_SIDE = 600, 24

_MOST_DETECTED, _MOST_LEARNED, _LEAST_SAMPLES = 50_000, 1500, 20
_FIRST_FRAMED = 6000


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
    def covariates(self) -> list[Covariate]:
        """One that was asked for, and tells nothing, counts for every factor of the label."""
        return [
            self.covariate(variable, factor)
            for variable in self.adjusted_for
            for factor in [a.factor for a in self.confounders if a.variable is variable]
            or range(len(self.dataset.factors))
        ]

    def covariate(self, variable: Variable, factor: int) -> Covariate:
        labels, rows = self.dataset.factors[factor].codes, training_rows(self.dataset)
        strata = strata_within(variable, labels, rows)
        return Covariate(variable.name, variable.option, variable.values, strata, factor)

    @cached_property
    def caveats(self) -> list[str]:
        """What is to be said beside any score, of the variables that it is not adjusted for."""
        adjusted = [variable.name for variable in self.adjusted_for]
        return [
            f"The column {column_text(variable.name)} fixes the label. If it says where or how the "
            "samples were taken, the score may be that of telling those apart."
            for variable in self.of("column")
            if variable.name not in adjusted and fixes_label(variable, self.dataset)
        ]

    @cached_property
    def weights(self) -> np.ndarray:
        """(N,) to train with: the classes count alike, and exceptions to a shortcut more."""
        weights = exception_weights(self.dataset, self.covariates)
        is_balanced = self.dataset.target.kind == "classes"
        return balanced(self.dataset.strata * is_balanced, weights)

    def protocol(self, sampling: Sampling) -> Protocol:
        protocol = plan_protocol(self.dataset, self.covariates, sampling)
        caveats = (*self.dataset.caveats, *protocol.caveats, *self.caveats)
        return replace(protocol, caveats=caveats)

    def is_idle(self, variable: Variable) -> bool:
        """Say whether it is a folder or a part of the names that only spells the class."""
        is_name = is_from_name(variable.name) and restates_label(variable, self.dataset)
        return is_name or spells_label(variable, self.dataset)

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
        name
        if name in dataset.columns or _is_phrase(name)
        else known.get(str(name).casefold(), name)
        for name in names_in("confounder", adjust_for)
    ]
    for name in names:
        if not _is_phrase(name):
            check_choice("confounder", name, [*dataset.columns, *own, "none"])
        elif dataset.axes != 2 and name not in dataset.columns:
            raise InputError(f"A phrase describes images only. Leave {name!r} out.")
    if "none" in names and names[1:]:
        raise InputError("--adjust-for none leaves no room for another. Give one or the other.")
    return [name for name in names if name != "none"]


def _is_phrase(name: Any) -> bool:
    return str(name).startswith(TEXT) and bool(name.removeprefix(TEXT).strip())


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
        *phrase_variables(dataset, asked or (), backbone.device if backbone else choose_device()),
    ]
    confounders, restatements = list[Association](), list[Association]()
    for variable in variables:
        comparisons = sum(other.source == variable.source for other in variables)
        found = _associations(variable, dataset, comparisons, detected.suspects.get(variable.name))
        if not found or variable.source != "column" or variable.name in (asked or ()):
            confounders += found
        elif variable.name in dataset.grouped_by and (
            is_from_path(variable.name) or determines(dataset.groups, dataset.strata)
        ):
            continue  # The folds take care of it.
        elif not restates_label(variable, dataset):
            confounders += found
        elif not is_from_path(variable.name) or fixes_label(variable, dataset):
            restatements.append(found[0])  # Paths often repeat the class, and do no harm.
    telling = [found.variable for found in confounders]
    chosen = [v for v in variables if v.source != "color" and any(v is other for other in telling)]
    if asked is not None:
        chosen = list(_as_asked(asked, variables, confounders, dataset))
    return Roles(dataset, variables, confounders, restatements, chosen, detected)


def _associations(
    variable: Variable, dataset: Dataset, comparisons: int, suspects: np.ndarray | None
) -> list[Association]:
    """Test it against every factor of the label, and return the strongest first.

    Tags go together, so a further tag counts only if the variable tells it beyond the first.
    """
    count = len(dataset.factors)
    among = suspects if count == 1 and variable.source != "column" else None
    tried = (association(variable, dataset, comparisons * count, among, n) for n in range(count))
    found = sorted(filter(None, tried), key=lambda told: -told.accuracy.value)
    if dataset.target.kind != "tags" or not found:
        return found
    first = dataset.factors[found[0].factor].codes > 0
    return found[:1] + [
        told
        for told in found[1:]
        if any(
            association(variable, dataset, comparisons * count, None, told.factor, side)
            for side in (first, ~first)
        )
    ]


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
                "hardly any of its values repeats. If it names people or the like, give it as "
                "--group."
            )
        yield from telling or own


def _detected(dataset: Dataset, asked: Sequence[str], backbone: Backbone | None) -> Detected:
    random = np.random.default_rng(0)
    rows = stratified_order(dataset, training_rows(dataset), random)[:_MOST_LEARNED]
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
                if not ("frames" in asked or _associations(frame, dataset, 1, None)):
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
