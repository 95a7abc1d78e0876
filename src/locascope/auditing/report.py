"""An audit's `results.csv`, figures and `report.html`."""

import numpy as np

from locascope.auditing import reliance
from locascope.auditing.figure import reliance_figure
from locascope.auditing.result import CAVEAT, Audit
from locascope.data.target import Tags
from locascope.reporting.checks import attribute_tables, cell_maps, checklist, finding_sections
from locascope.reporting.curves import Points, curves_figure
from locascope.reporting.legend import legend_figure
from locascope.reporting.page import Block, Notice, Picture, Section, review_blocks, write_page
from locascope.reporting.rows import Row
from locascope.reporting.score import table_by_tag
from locascope.reporting.style import house_style, save_figure
from locascope.reporting.tables import Table
from locascope.support.files import read_arrays, write_csv

_MOST_CLASSES, _LEAST_SAMPLES = 20, 5


def write_audit_report(audit: Audit) -> None:
    score = audit.score_details
    with house_style():
        sections: list[Section] = [
            ("", [audit.opening]),
            ("Review the files", review_blocks(audit.folder)),
            ("Is the score real?", checklist(audit.checks)),
            *finding_sections(audit.checks, read_arrays(audit.folder / "pictures.npz")),
            ("What it relies on", _reliance_blocks(audit)),
            ("The score by your columns", attribute_tables(audit.by_attribute, audit.metric)),
            ("By tag", [table_by_tag(score)] if score and score.metric == Tags.metric else []),
            ("How it was tested", [audit.notes]),
            ("The paper's scrambles", _scramble_blocks(audit)),
        ]
    title = f"Audit of {audit.model} on {audit.data}"
    write_page(audit.report, title, [section for section in sections if section[1]])


def _scramble_blocks(audit: Audit) -> list[Block]:
    folder, families = audit.folder, list(audit.scores)
    points: Points = {
        (audit.model, family, "none", name): audit.point(family, name)
        for family in families
        for name in audit.scrambles
    }
    rows = [
        ("audit", *key, 0, audit.metric, point.mean, "trained") for key, point in points.items()
    ]
    write_csv(folder / "results.csv", Row._fields, rows)
    table, chance = audit.predictions, None
    if len(table) and audit.metric in reliance.OF_CLASSES:
        chance = table.label[table.view == "none"].value_counts(normalize=True).iloc[0]
    curves = curves_figure(
        points,
        title=f"{audit.model} on {audit.data}",
        metric=audit.metric,
        networks=[audit.model],
        families=families,
        scrambles=audit.scrambles,
        chance=chance,
        as_it_is=True,
    )
    caption = (
        "The model under the paper's fixed scrambles. tdK moves blocks of 1/2^K of the side, and "
        "buK moves values within blocks of side 2^K. Bars show one standard error."
    )
    blocks: list[Block] = [
        Picture(save_figure(curves, folder, "curves"), caption),
        audit.score_table(),
    ]
    for sample in read_arrays(folder / "samples.npz").get("audit", ()):
        png = save_figure(legend_figure(sample, audit.scrambles, families), folder, "scrambles")
        blocks.append(Picture(png, "Each scramble, on a sample and on a map of its origins."))
    return blocks


def _reliance_blocks(audit: Audit) -> list[Block]:
    if not (table := audit.loss_table()).rows:
        return []
    figure = reliance_figure([audit.entry, *audit.compared], audit.words)
    caption = "How much of the lead over guessing is lost without each, with 95% intervals."
    if any(entry["kind"] == "task" for entry in audit.compared):
        caption += (
            " For the task, the probe's learners were fitted anew without the cue. A better "
            "learner may lose still less."
        )
    blocks: list[Block] = [
        Notice(audit.conclusion, "answer"),
        Picture(save_figure(figure, audit.folder, "reliance"), caption),
        table,
        CAVEAT,
    ]
    classes = audit.by_class.query(f"images >= {_LEAST_SAMPLES}").sort_values(
        "images", ascending=False, kind="stable"
    )
    rows = [
        [str(name), str(count), *("" if np.isnan(share) else f"{share:.0%}" for share in shares)]
        for name, count, *shares in classes.head(_MOST_CLASSES).itertuples(index=False)
    ]
    header = ["", f"{audit.modality.sample}s", audit.metric, *audit.words.values()]
    blocks += [
        Table(
            "For each class, how much of its lead over guessing is lost without each", header, rows
        )
    ] * bool(rows)
    if (
        audit.predictions.view == reliance.CELLS[0].name
    ).any() and audit.metric in reliance.OF_CLASSES:
        changed, _ = reliance.spoiled(audit.predictions)
        caption = (
            f"The percentage of {changed.shape[1]} right answers that is lost when one cell of "
            "the image is covered."
        )
        blocks += (
            [cell_maps([("answers spoiled", changed.mean(1))], caption)] if changed.size else []
        )
    return blocks
