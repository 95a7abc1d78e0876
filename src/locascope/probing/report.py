"""A probe's `results.csv` and `report.html`, from its output folder alone."""

from pathlib import Path

import numpy as np
import pandas as pd

from locascope.data.target import Tags
from locascope.evaluation.predictions import write_predictions
from locascope.probing import figures, rules, wording
from locascope.probing.classes import confusions, shares_by_class
from locascope.probing.record import Record
from locascope.probing.stored import read_probe
from locascope.probing.verdict import Verdict
from locascope.reporting import checks
from locascope.reporting import score as score_wording
from locascope.reporting.concepts import ConceptReport
from locascope.reporting.page import (
    Block,
    Code,
    Heat,
    Notice,
    Picture,
    Section,
    review_blocks,
    write_page,
)
from locascope.reporting.rows import Row
from locascope.reporting.style import house_style, save_figure
from locascope.reporting.tables import Table
from locascope.support.files import read_arrays, write_csv, write_json
from locascope.support.text import METRIC_NAMES, interval_text, listed, score_text, shortened

_MOST_CLASSES, _MOST_CONFUSED = 40, 20


def write_probe_report(folder: Path) -> Verdict:
    judged, record, table = read_probe(folder)
    verdict = Verdict(**vars(judged))
    write_json(folder / "verdict.json", verdict.as_json())
    if not (folder / "predictions.parquet").exists():
        write_predictions(folder, table)
    _write_rows(folder, table, record)
    pictures, metric = read_arrays(folder / "pictures.npz"), verdict.evidence["metric"]
    has_tags = metric == Tags.metric
    with house_style():
        caption = (
            "How much of what was learned comes from each kind of evidence, and the scores behind "
            "that, with 95% intervals. These come from the learners that can be tested on shuffled "
            f"{verdict.modality.pieces}, so they may be below the best score."
        )
        figure = Picture(
            save_figure(figures.verdict_figure(verdict, record), folder, "verdict"), caption
        )
        own = _own_blocks(verdict, record)
    scramble = wording.scramble_text(verdict.evidence)
    models = [verdict.model_table()] if verdict.evidence["models"] else []
    code = [Code(verdict.code)] if verdict.code else []
    cautions = map(Notice, verdict.warnings[len(verdict.shortcuts) :])
    sections: list[Section] = [
        ("", [verdict.opening]),
        ("Review the files", review_blocks(folder)),
        ("Is the score real?", checks.checklist(record.checks)),
        *checks.finding_sections(record.checks, pictures),
        ("Scenes and styles", ConceptReport.read(folder).blocks() * (verdict.modality.axes == 2)),
        (
            "What the label rests on",
            [
                Notice(verdict.structure_text, "answer"),
                verdict.share_lines(),
                *cautions,
                figure,
                scramble,
            ],
        ),
        (
            "Which model, and would more data help?",
            [verdict.advice, *models, *code, *own],
        ),
        ("What tells each class", checks.cue_blocks(record.checks, pictures)),
        ("By your other columns", checks.attribute_tables(verdict.by_attribute, metric)),
        (
            "By class",
            []
            if verdict.shares["color"] is None or has_tags
            else _class_blocks(verdict, record, table, pictures),
        ),
        ("By tag", [score_wording.table_by_tag(verdict.score_details)] if has_tags else []),
        ("Where the label can be read", checks.region_blocks(record.checks, record.data.classes)),
        ("Method", [verdict.method, _rules(verdict), record.data.notes]),
        ("Every score", [_score_table(verdict, record)]),
    ]
    title = f"What the labels of {record.data.name} rest on"
    write_page(verdict.report, title, [section for section in sections if section[1]])
    return verdict


def _write_rows(folder: Path, table: pd.DataFrame, record: Record) -> None:
    task, metric = ("object", "accuracy") if record.data.classes else ("regression", "mse")
    metric = Tags.metric if "guessing" in table else metric
    means = (
        table.astype({"score": float}).groupby(["learner", "view", "seed"], sort=False).score.mean()
    )
    rows = [
        (task, name, "free", view, view, seed, metric, float(value), "trained")
        for (name, view, seed), value in means.items()
    ]
    write_csv(folder / "results.csv", Row._fields, rows)


def _rules(verdict: Verdict) -> list[str]:
    modality = verdict.modality
    return [
        "The three percentages divide a learner's lead over guessing. The first is the part that "
        f"is left with shuffled single {modality.element}s. The second is what {modality.pieces} "
        f"of up to {rules.TEXTURE_REACH:.0%} of the {modality.side} add, and the third is "
        "the rest.",
        f"The task is named after the simplest thing that keeps {rules.NEARLY_ALL:.0%} of that "
        f"lead: single {modality.element}s (global), those {modality.pieces} (texture), or a plain "
        "model (positional). If none does, it is hierarchical.",
    ]


def _own_blocks(verdict: Verdict, record: Record) -> list[Block]:
    names = dict.fromkeys(row["network"] for row in verdict.evidence["scores"])
    if not (own := [name for name in names if name not in {*record.titles, *rules.OURS}]):
        return []
    caption = (
        "Your networks, trained from scratch under each view. freshK shuffles pieces of K values "
        "across anew for each sample; full is one fixed shuffle of all values."
    )
    return [
        Picture(save_figure(figures.own_figure(verdict, own), verdict.folder, "networks"), caption)
    ]


def _class_blocks(
    verdict: Verdict, record: Record, table: pd.DataFrame, pictures: checks.Pictures
) -> list[Block]:
    found = shares_by_class(table, record.data.side)
    metric = verdict.evidence["metric"]
    modality = verdict.modality
    title = (
        f"The best learner's score on each class{verdict.adjustment}, and what the class rests on"
    )
    if len(found) > _MOST_CLASSES:
        found = found.nsmallest(_MOST_CLASSES, "score")
        title = f"{title}. These are the {_MOST_CLASSES} hardest"
    rows = [
        [
            str(name),
            f"{count:,}",
            score_text(metric, score),
            *("" if np.isnan(s) else f"{s:.0%}" for s in shares),
        ]
        for name, count, score, *shares in found.itertuples(index=False)
    ]
    names = wording.share_names(modality, record.data.tones).values()
    blocks: list[Block] = [Table(title, ["", f"{modality.sample}s", "score", *names], rows)]
    if metric != "r2" and len(counts := confusions(table)):
        mistakes = counts.sum(axis=1) + counts.sum() - 2 * np.diag(counts)
        shown = counts.index.isin(mistakes.nlargest(_MOST_CONFUSED).index)
        names_shown = [shortened(str(name), 24) for name in counts.index[shown]]
        values = counts.loc[shown, shown].to_numpy()
        cells = [
            [name, *(str(n or "") for n in row)]
            for name, row in zip(names_shown, values, strict=True)
        ]
        shades = (values / values.sum(1, keepdims=True).clip(min=1)).tolist()
        among = "" if shown.all() else f", among the {_MOST_CONFUSED} classes confused most"
        caption = (
            f"Test {modality.sample}s by their class (down) and by what the best learner took them "
            f"for (across){among}."
        )
        blocks.append(Heat([(Table("", ["", *names_shown], cells), shades)], caption))
    labels = [f"{name.capitalize()}: {listed(ids, 2)}" for name, ids in record.examples.items()]
    rows = [[label, f"examples-{row}"] for row, label in enumerate(labels)]
    return blocks + checks.galleries([*rows, ["; ".join(labels), "examples"]], pictures)


def _score_table(verdict: Verdict, record: Record) -> Table:
    metric = verdict.evidence["metric"]
    rows = [
        [
            record.titles.get(row["network"], row["network"]),
            wording.view_text(row["scramble"], verdict.modality),
            score_text(metric, row["score"]),
            interval_text(metric, row["interval"]),
        ]
        for row in verdict.evidence["scores"]
        if row["network"] != rules.AS_IT_IS[0]
    ]
    title = (
        f"Each learner, and what it was shown. Those called best were chosen on training "
        f"{verdict.modality.sample}s"
    )
    return Table(
        title, ["", "shown", METRIC_NAMES[metric] + verdict.adjustment, "95% interval"], rows
    )
