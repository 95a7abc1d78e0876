"""An audit's result."""

import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from locascope.auditing import reliance as relying
from locascope.checks.findings import ValueScore
from locascope.evaluation.adjusted import Adjusted
from locascope.evaluation.predictions import read_predictions
from locascope.evaluation.score import Score
from locascope.evaluation.uncertainty import Resampled
from locascope.migration import audits
from locascope.modalities import MODALITIES
from locascope.modalities.modality import Modality
from locascope.reporting.opening import NextStep, Opening, opening_of
from locascope.reporting.page import notebook_html
from locascope.reporting.records import CheckRecord
from locascope.reporting.rows import METRIC_TITLES, Point, point_text
from locascope.reporting.tables import Table
from locascope.support.errors import InputError
from locascope.support.output import opened_record, write_record
from locascope.support.text import sentences
from locascope.views.view import View, in_order

CAVEAT = (
    "This shows what the model uses, on altered samples that it was not trained for. Another "
    "model may need less. `locascope probe` shows what the data offers."
)
_BY_AGREEMENT = (
    "There is no score against the labels. The model is judged by its agreement with its own "
    "answer on the unchanged sample."
)


@dataclass(frozen=True)
class Audit:
    """What a model relies on. `audit.json` holds the same fields, less `folder`.

    Attributes:
        scores: by family and scramble, from 0 to 1.
        reliance: by `color`, `texture` and `layout`, the share of its skill lost without it.
        intervals: for each of those, the 95% interval.
        checks: as in a `Verdict`. The `shortcuts` are those that found a leak, a weak group, or
            a mark or a region that the model depends on.
        by_attribute: its score for each value of each other column.
        adjusted: its score where the data's confounders no longer go with the label, if any do.
        score, interval: the one score, without leaks and confounders, or None. `score_details` has
            its reason and its caveats.
        shape_bias: Geirhos' measure, if the cue-conflict images were given.
        size: the sides that it saw.
        compared: the `reliance` and `intervals` of the task and of other models, each with its
            `kind`, which is `task` or `model`.
    """

    folder: Path
    model: str
    data: str
    metric: str
    images: int
    scores: dict[str, dict[str, float]]
    notes: list[str]
    reliance: dict[str, float | None] = field(default_factory=dict)
    intervals: dict[str, list[float] | None] = field(default_factory=dict)
    shortcuts: list[CheckRecord] = field(default_factory=list)
    shape_bias: float | None = None
    size: list[int] | None = None
    compared: list[dict[str, Any]] = field(default_factory=list)
    checks: list[CheckRecord] = field(default_factory=list)
    by_attribute: list[ValueScore] = field(default_factory=list)
    adjusted: Adjusted | None = None
    score_details: Score | None = None
    next_step: NextStep | None = None

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Audit":
        folder = Path(folder).expanduser()
        if not (path := folder / "audit.json").is_file():
            raise InputError(f"{folder} has no audit.json. Give the folder that an audit wrote.")
        with opened_record(path, "Run the audit again.") as stored:
            stored = audits.migrated(stored)
            stored["adjusted"] = stored.get("adjusted") and Adjusted(**stored["adjusted"])
            details, step = stored.get("score_details"), stored.get("next_step")
            stored["score_details"] = details and Score.from_json(details)
            stored["next_step"] = step and NextStep(**step)
            return cls(
                folder, **{k: v for k, v in stored.items() if k not in ("score", "interval")}
            )

    def write(self) -> "Audit":
        write_record(self.folder / "audit.json", self.as_json())
        return self

    def as_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in asdict(self).items() if key != "folder"}
        return {"score": self.score, "interval": self.interval, **fields}

    @property
    def score(self) -> float | None:
        return self.score_details.value if self.score_details else None

    @property
    def interval(self) -> list[float] | None:
        return self.score_details.interval if self.score_details else None

    @property
    def modality(self) -> Modality:
        return MODALITIES[len(self.size) if self.size else 2]

    @property
    def words(self) -> dict[str, str]:
        """What each cue is called in this kind of data."""
        return relying.words_for(self.modality)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def scrambles(self) -> list[str]:
        return list(next(iter(self.scores.values())))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The rows of `predictions.parquet`."""
        return read_predictions(self.folder)

    @property
    def by_class(self) -> pd.DataFrame:
        """For each `class`, its `images`, its `score`, and its reliance on each cue."""
        return relying.reliance_by_class(self.predictions, self._cues, self.metric)

    @property
    def summary(self) -> str:
        if not self.reliance:
            return "This audit is from version 0.1, which measured only the scrambles."
        return sentences(self.opening.summary if self.score_details else "", self.conclusion)

    @property
    def conclusion(self) -> str:
        """What it relies on, also set against the task."""
        tasks = (entry for entry in self.compared if entry["kind"] == "task")
        return sentences(
            relying.conclusion(self.reliance, self.intervals, self.words),
            *(relying.against_task(self.entry, task, self.words) for task in tasks),
        )

    @property
    def opening(self) -> Opening:
        why = _BY_AGREEMENT if self.metric == "agreement" else ""
        return opening_of(
            self.score_details or sentences(why, self.summary),
            self.adjusted,
            self.checks,
            self.next_step,
            sample=self.modality.sample,
            learner=self.model,
        )

    def _repr_html_(self) -> str:
        more = [self.conclusion] if self.score_details else []
        return notebook_html(self.opening, self.report, *more)

    @property
    def entry(self) -> dict[str, Any]:
        """This audit as another one lists it under `compared`."""
        named = {"kind": "model", "name": self.model, "folder": self.folder.name}
        return named | {key: getattr(self, key) for key in ("metric", "reliance", "intervals")}

    @property
    def _cues(self) -> dict[str, str]:
        views = relying.cue_views(tuple(self.size)) if self.size else {}
        return {cue: view.name for cue, view in views.items()}

    def loss_table(self) -> Table:
        """List what was taken away, in words, with the share of skill that went with it."""
        rows, side = [], min(self.size or [0])
        lost = relying.losses(self.predictions, self.metric) if len(self.predictions) else {}
        for view in map(View.named, in_order(key for key in lost if "/" not in key)):
            patch, modality = side // max(view.level, 1), self.modality
            grey = "grey" if modality.axes == 2 else "averaged"
            words = {
                "grey": f"{self.words['color']} ({grey})",
                "smooth": f"{modality.texture} (smoothed)",
                "grid": f"{modality.layout} ({modality.pieces} of {patch} {modality.unit} "
                "shuffled)",
                "low": f"resolution (reduced to {view.level} {modality.unit})",
            }
            if view.kind in words:
                share, (low, high) = lost[view.name]
                rows.append([words[view.kind], f"{share:.0%}", f"{low:.0%} to {high:.0%}"])
        return Table(
            "How much of its lead over guessing the model loses",
            ["without", "lost", "95% interval"],
            rows,
        )

    @cached_property
    def _by_view(self) -> dict[str, Resampled]:
        table = self.predictions
        if table.empty:
            table = audits.predictions_of(self.model, self.scores, self.images)
        return relying.scores_by_view(table)

    def point(self, family: str, scramble: str) -> Point:
        """Return a score with its standard error over the images."""
        draws = self._by_view[View.named(scramble, family).key].draws
        return Point(self.scores[family][scramble], float(draws.std()), 1, "trained")

    def score_table(self) -> Table:
        rows = [
            [name, *(point_text(self.metric, self.point(family, name)) for family in self.scores)]
            for name in self.scrambles
        ]
        title = (
            f"{self.model}: {METRIC_TITLES[self.metric]}, ± one standard error. "
            "Each scramble shuffles all samples alike: td moves large blocks, bu nearby values."
        )
        return Table(title, ["scramble", *self.scores], rows)
