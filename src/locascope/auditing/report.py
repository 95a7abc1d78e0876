"""An audit's result, and its files."""

import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.auditing import reliance as relying
from locascope.auditing.figure import reliance_figure
from locascope.evaluation.bootstrap import Evidence, bootstrap
from locascope.evaluation.predictions import read_predictions, rows_of
from locascope.reporting.curves import Points, curves_figure
from locascope.reporting.legend import legend_figure
from locascope.reporting.page import Block, Notice, Picture, Section, write_page
from locascope.reporting.report import read_samples
from locascope.reporting.shortcuts import regions_figure, shortcut_blocks
from locascope.reporting.style import house_style, save_figure
from locascope.reporting.tables import METRIC_TITLES, Table, point_text
from locascope.runs.output import opened_record, write_record
from locascope.runs.results import Point, Row
from locascope.support.errors import InputError
from locascope.support.files import read_arrays, write_csv
from locascope.views.view import View, in_order

CAVEAT = (
    "This is what the model uses, measured on images of a kind that it was not trained for. What "
    "the data offers is another question, which `locascope probe` answers."
)

_MOST_CLASSES, _LEAST_IMAGES = 20, 5


@dataclass(frozen=True)
class Audit:
    """What a model relies on. `audit.json` holds the same fields, less `folder`.

    Attributes:
        scores: by family and scramble, from 0 to 1.
        reliance: by `color`, `texture` and `layout`, the share of its skill lost without it.
        intervals: for each of those, the 95% interval.
        shortcuts: the regions that it should not depend on, with the images whose answer changes.
        shape_bias: Geirhos' measure, if the cue-conflict images were given.
        size: the height and width that it saw.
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
    shortcuts: list[dict[str, Any]] = field(default_factory=list)
    shape_bias: float | None = None
    size: list[int] | None = None
    compared: list[dict[str, Any]] = field(default_factory=list)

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
        """For each `class`, its `images`, its `score`, and its reliance on each cue."""
        return relying.reliance_by_class(self.predictions, self._cues, self.metric)

    @property
    def summary(self) -> str:
        if not self.reliance:
            return "This audit is from version 0.1, which measured only the scrambles."
        tasks = (entry for entry in self.compared if entry["kind"] == "task")
        sentences = [relying.conclusion(self.reliance, self.intervals)]
        return " ".join(sentences + [relying.against_task(self.entry, t) for t in tasks]).strip()

    @property
    def entry(self) -> dict[str, Any]:
        """This audit as another one lists it under `compared`."""
        named = {"kind": "model", "name": self.model, "folder": self.folder.name}
        return named | {key: getattr(self, key) for key in ("metric", "reliance", "intervals")}

    @property
    def _cues(self) -> dict[str, str]:
        views = relying.cue_views((self.size[0], self.size[1])) if self.size else {}
        return {cue: view.name for cue, view in views.items()}

    def loss_table(self) -> Table:
        """List what was taken away, in words, with the share of skill that went with it."""
        rows, side = [], min(self.size or [0])
        lost = relying.losses(self.predictions, self.metric) if len(self.predictions) else {}
        for view in map(View.named, in_order(key for key in lost if "/" not in key)):
            words = {
                "grey": "colour (grey)",
                "smooth": "texture (smoothed)",
                "grid": f"layout ({side // max(view.level, 1)} px patches shuffled)",
                "low": f"resolution (reduced to {view.level} px)",
            }
            if view.kind in words:
                share, (low, high) = lost[view.name]
                rows.append([words[view.kind], f"{share:.0%}", f"{low:.0%} to {high:.0%}"])
        return Table("What the model loses", ["without", "skill lost", "95% interval"], rows)

    @cached_property
    def _evidence(self) -> Evidence:
        if len(table := self.predictions):
            counts = table.groupby("view").id.transform("size").to_numpy()
            return bootstrap(table[counts == self.images], balanced=False)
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
    table, chance = audit.predictions, None
    if len(table):
        chance = table.label[table.view == "none"].value_counts(normalize=True).iloc[0]
    with house_style():
        curves = curves_figure(
            points,
            title=title,
            metric=audit.metric,
            networks=[audit.model],
            families=families,
            scrambles=audit.scrambles,
            chance=chance,
            as_it_is=True,
        )
        caption = (
            "The model under the paper's fixed scrambles. tdK moves blocks of 1/2^K of the side, "
            "and buK moves pixels within blocks of 2^K px. Bars show one standard error."
        )
        blocks: list[Block] = [
            Picture(save_figure(curves, folder, "curves"), caption),
            audit.score_table(),
        ]
        for image in read_samples(folder).get("audit", ()):
            png = save_figure(legend_figure(image, audit.scrambles, families), folder, "scrambles")
            blocks.append(Picture(png, "Each scramble, on an image and on a map of its origins."))
        sections: list[Section] = [
            (
                "Read this first",
                shortcut_blocks(audit.shortcuts, read_arrays(folder / "pictures.npz")),
            ),
            (
                "The conclusion" * bool(audit.shortcuts),
                [Notice(audit.summary, "answer"), *_reliance_blocks(audit), audit.notes],
            ),
            ("The paper's scrambles", blocks),
        ]
    write_page(audit.report, f"Audit of {title}", [section for section in sections if section[1]])


def _reliance_blocks(audit: Audit) -> list[Block]:
    if not (table := audit.loss_table()).rows:
        return []
    classes = audit.by_class.query(f"images >= {_LEAST_IMAGES}").nlargest(_MOST_CLASSES, "images")
    rows = [
        [str(name), str(images), *("" if np.isnan(share) else f"{share:.0%}" for share in shares)]
        for name, images, *shares in classes.itertuples(index=False)
    ]
    header = ["", "images", audit.metric, *relying.WORDS.values()]
    figure = reliance_figure([audit.entry, *audit.compared])
    caption = "The share of skill lost without each cue, with 95% intervals."
    if any(entry["kind"] == "task" for entry in audit.compared):
        caption += (
            " For the task, the probe's learners were fitted anew without the cue. A better "
            "learner may lose still less."
        )
    blocks: list[Block] = [Picture(save_figure(figure, audit.folder, "reliance"), caption)]
    blocks += [table, CAVEAT]
    blocks += [Table("The skill lost without each cue, by class", header, rows)] * bool(rows)
    changed, _ = relying.spoiled(audit.predictions)
    for image in read_samples(audit.folder).get("audit", ()) if changed.size else ():
        figure = regions_figure([("", changed.mean(1), image)], "answers spoiled (%)")
        caption = (
            f"The share of {changed.shape[1]} right answers that is lost when one cell is covered."
        )
        blocks.append(Picture(save_figure(figure, audit.folder, "regions"), caption))
    return blocks
