"""The probe's answer."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from locascope.checks.files import read_files
from locascope.data.target import Tags
from locascope.evaluation.predictions import read_predictions
from locascope.modalities import MODALITIES
from locascope.modalities.modality import Modality
from locascope.model.fitting import USUAL_MINUTES
from locascope.model.model import Model
from locascope.probing import rules, wording
from locascope.probing.classes import shares_by_class
from locascope.probing.fitting import FitOptions, fit_model
from locascope.probing.judgement import Judgement
from locascope.probing.opening import probe_opening
from locascope.probing.stored import read_probe
from locascope.reporting.opening import Opening
from locascope.reporting.page import Picture, notebook_html
from locascope.reporting.tables import Table
from locascope.support.text import METRIC_NAMES, interval_text, score_text
from locascope.support.untouched import leaving_no_trace


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict(Judgement):
    __doc__ = Judgement.__doc__

    # The data and its options as `probe` was given them, since they may be in memory only.
    _source: tuple[Any, dict[str, Any]] | None = field(default=None, compare=False)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Verdict":
        """Read the verdict of the latest step that a probe has finished in this folder."""
        return cls(**vars(read_probe(Path(folder).expanduser())[0]))

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def predictions(self) -> pd.DataFrame:
        """The rows of `predictions.parquet`."""
        return read_predictions(self.folder)

    @property
    def files(self) -> pd.DataFrame:
        """The rows of `files.csv`: each file with its problems."""
        return read_files(self.folder / self.evidence.get("files", "files.csv"))

    @property
    def by_class(self) -> pd.DataFrame:
        """For each `class`, its test `images`, its `score` and its three shares.

        A tag has only its `score`.
        """
        if self.score_details.metric == Tags.metric:
            scores = [(name, own.value) for name, own in self.score_details.by_class.items()]
            return pd.DataFrame(scores, columns=["class", "score"])
        return shares_by_class(self.predictions, min(self.evidence["shape"][1:]))

    @leaving_no_trace()
    def fit(
        self,
        data: Any = None,
        *,
        minutes: float = USUAL_MINUTES,
        small: bool = False,
        backbone: str | None = "auto",
        sensitivity: Mapping[str, float] | None = None,
        add: Any = None,
        add_labels: Any = None,
        adjust_for: str | Sequence[str] | None = None,
        device: str | None = None,
        **load: Any,
    ) -> Model:
        """Fit the best model that the time allows, to all the data or to a given training split.

        Args:
            data: anything that `load_data` takes. By default the probe's own.
            minutes: the most that it may take. It stops sooner once more time would not help.
            small: take the probe's cheapest learner that is about as good, and try no other.
            backbone: a timm model to use, frozen and at its own size. None downloads nothing.
            sensitivity: by the name of a class or of tags, the share of it that must be found.
            add, add_labels: labelled data from a new source, to fit together with the probe's.
                Several sources are a list, with a list of their tables, or None for one without.
            adjust_for: as for `probe`, and by default what the probe was given.
            load: more arguments for `load_data`.
        """
        options = FitOptions(
            minutes=minutes,
            small=small,
            backbone=backbone,
            sensitivity=sensitivity or {},
            add=add,
            add_labels=add_labels,
            adjust_for=adjust_for,
            device=device,
        )
        is_own = False
        if self._source and (data is None or _is_same(data, self._source[0])):
            is_own, data, load = not load, self._source[0], self._source[1] | load
        return fit_model(
            self.folder, read_probe(self.folder)[1], data, load, options, is_own=is_own
        )

    @property
    def modality(self) -> Modality:
        return MODALITIES[0 if self.reason == "features" else len(self.evidence["shape"]) - 1]

    @property
    def code(self) -> str:
        """A few lines that fit the recommended model, or nothing if there is none."""
        if self.reason or not any(model.get("pipeline") for model in self.evidence["models"]):
            return ""
        return (
            f"import locascope\nverdict = locascope.Verdict.load({str(self.folder)!r})\n"
            f"model = verdict.fit({self.evidence['source']})"
        )

    @cached_property
    def opening(self) -> Opening:
        return probe_opening(self, read_probe(self.folder)[1])

    @property
    def structure_text(self) -> str:
        """The `summary`, less what it says of the score."""
        return str(self.evidence["structure_text"])

    def share_lines(self) -> list[str]:
        """Return the shares with their intervals, and the scales, as far as they are known."""
        modality, side = self.modality, min(self.evidence["shape"][1:])
        names = wording.share_names(modality, self.evidence["tones"])
        width = max(map(len, names.values())) + 2
        lines = [
            f"{names[name] + ':':<{width}}{share:4.0%}  ({span[0]:.0%} to {span[1]:.0%})"
            for name, share in self.shares.items()
            if share is not None and (span := self.intervals[name])
        ]

        def plausible(name: str) -> str:
            low, high = self.evidence.get(f"{name}_range") or (0, 0)
            return f" (it could be from {low:,} to {high:,} {modality.unit})" if low < high else ""

        if self.scale_px:
            patch = wording.scale_text(self.scale_px, side, modality, self.evidence)
            lines.append(f"{modality.piece} needed: {patch}{plausible('scale_px')}")
        if self.size_px:
            enough = (
                f"{self.size_px} of the {side}" if self.size_px < side else f"all {self.size_px}"
            )
            resolution = f"resolution needed: {enough} {modality.unit}"
            if rate := self.evidence.get("sample_rate"):
                resolution = f"sample rate needed: {rate:,g} Hz, or {enough} {modality.unit}"
            elif spacing := self.evidence.get("spacing_mm"):
                resolution += f", each {spacing:g} mm"
            lines.append(resolution + plausible("size_px"))
        return lines

    def model_table(self) -> Table:
        """List the models from the cheapest up, less the variants that are no better."""
        evidence, metric, rows = self.evidence, self.evidence["metric"], []
        top = next(row for row in evidence["scores"] if row["network"] == rules.TOP[0])
        for model in evidence["models"]:
            is_best = [model["network"], model["scramble"]] == top.get("chosen")
            is_plain = (
                model["scramble"] in ("none", "fresh1") and rules.ON_CROPS not in model["network"]
            )
            if model["recommended"] or is_plain or is_best:
                operations = model.get("operations")
                rows.append(
                    [
                        model["model"] + (" *" if model["recommended"] and not self.reason else ""),
                        wording.input_text(model, self.modality),
                        wording.operations_text(operations) if operations else "",
                        f"{model.get('train', evidence['train']):,}",
                        score_text(metric, model["score"]),
                        interval_text(metric, model["interval"]),
                    ]
                )
        if not any(
            row[4:] == [score_text(metric, top["score"]), interval_text(metric, top["interval"])]
            for row in rows
        ):
            rows.append(
                [
                    "the best, chosen anew in each fold",
                    "",
                    "",
                    "",
                    score_text(metric, top["score"]),
                    interval_text(metric, top["interval"]),
                ]
            )
        title = f"{METRIC_NAMES[metric].capitalize()}{self.adjustment}, from the cheapest model up"
        header = ["", "input", "operations", "trained on", "score", "95% interval"]
        return Table(title if self.reason else f"{title}. The best is marked *", header, rows)

    @property
    def adjustment(self) -> str:
        """What to say after the name of a learner's score, if it is an adjusted one."""
        return " without the shortcut" if self.adjusted and self.adjusted.score is not None else ""

    def __repr__(self) -> str:
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join([self.summary, *self.share_lines(), self.advice, *warnings])

    def _repr_html_(self) -> str:
        path = self.folder / "figures" / "verdict.png"
        figure = [Picture(path.read_bytes(), "What the label rests on")] if path.exists() else []
        return notebook_html(self.opening, self.report, self.structure_text, *figure, self.advice)


def _is_same(data: Any, probed: Any) -> bool:
    """Say whether these are the very objects that were probed, if in a new pair of brackets."""
    if isinstance(data, tuple) and isinstance(probed, tuple) and len(data) == len(probed):
        return all(map(_is_same, data, probed))
    return data is probed
