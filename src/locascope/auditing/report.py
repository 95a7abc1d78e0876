"""An audit's result, and its files."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.findings.bootstrap import Evidence, bootstrap
from locascope.findings.predictions import read_predictions, rows_of, scores_by_class
from locascope.reporting.curves import Points, curves_figure
from locascope.reporting.legend import legend_figure
from locascope.reporting.page import Block, Picture, write_page
from locascope.reporting.report import read_samples
from locascope.reporting.style import house_style, save_figure
from locascope.reporting.tables import METRIC_TITLES, Table, point_text
from locascope.runs.output import opened_record, write_record
from locascope.runs.results import Point, Row
from locascope.support.errors import InputError
from locascope.support.files import write_csv
from locascope.views.view import View


@dataclass(frozen=True)
class Audit:
    """`scores` are by family and scramble, from 0 to 1. `audit.json` holds all but `folder`."""

    folder: Path
    model: str
    data: str
    metric: str
    images: int
    scores: dict[str, dict[str, float]]
    notes: list[str]

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Audit":
        folder = Path(folder).expanduser()
        if not (path := folder / "audit.json").is_file():
            raise InputError(f"{folder} has no audit.json. Give the folder that an audit wrote.")
        with opened_record(path, "Run the audit again.") as stored:
            return cls(folder, **stored)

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
        return scores_by_class(self.predictions)

    @cached_property
    def _evidence(self) -> Evidence:
        if len(table := self.predictions):
            return bootstrap(table, balanced=False)
        # Format 1 kept only means, which still tell how many images were right.
        scores = {View.named(n, f).key: v for f, of in self.scores.items() for n, v in of.items()}
        order: Any = np.arange(self.images)
        parts = (
            rows_of(
                order, "", None, order + 0.5 < score * self.images, learner=self.model, view=key
            )
            for key, score in scores.items()
        )
        return bootstrap(pd.concat(parts), balanced=False)

    def point(self, family: str, scramble: str) -> Point:
        """Return a score with its standard error over the images."""
        draws = self._evidence.draws[self.model, View.named(scramble, family).key]
        return Point(self.scores[family][scramble], float(draws.std()), 1, "trained")

    def score_table(self) -> Table:
        rows = [
            [name, *(point_text(self.metric, self.point(family, name)) for family in self.scores)]
            for name in self.scrambles
        ]
        title = f"{self.model}: {METRIC_TITLES[self.metric]}, ± one standard error"
        return Table(title, ["scramble", *self.scores], rows)


def write_audit_report(audit: Audit) -> None:
    folder, families = audit.folder, list(audit.scores)
    fields = {key: value for key, value in asdict(audit).items() if key != "folder"}
    write_record(folder / "audit.json", fields)
    points: Points = {
        (audit.model, family, "none", name): audit.point(family, name)
        for family in families
        for name in audit.scrambles
    }
    rows = [
        ("audit", *key, 0, audit.metric, point.mean, "trained") for key, point in points.items()
    ]
    write_csv(folder / "results.csv", Row._fields, rows)
    title = f"{audit.model} on {audit.data}"
    with house_style():
        curves = curves_figure(
            points,
            title=title,
            metric=audit.metric,
            networks=[audit.model],
            families=families,
            scrambles=audit.scrambles,
        )
        caption = "The model as it is, tested under each scramble. Bars show one standard error."
        blocks: list[Block] = [Picture(save_figure(curves, folder, "curves"), caption)]
        blocks += [audit.notes, audit.score_table()]
        for image in read_samples(folder).get("audit", ()):
            png = save_figure(legend_figure(image, audit.scrambles, families), folder, "scrambles")
            blocks.append(Picture(png, "Each scramble, on an image and on a map of its origins."))
    write_page(audit.report, f"Audit of {title}", [("", blocks)])
