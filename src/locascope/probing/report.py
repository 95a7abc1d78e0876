"""A probe's `verdict.json` and `report.html`, from its output folder alone."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.findings.bootstrap import ArmName, bootstrap
from locascope.findings.predictions import rows_of, write_predictions
from locascope.probing import rules
from locascope.probing.figures import verdict_figure
from locascope.probing.networks import BUILT_IN
from locascope.probing.plan import Budget
from locascope.probing.verdict import Verdict, verdict_from
from locascope.probing.wording import METRIC_NAMES, score_text
from locascope.reporting.legend import image_grid, scrambled
from locascope.reporting.losses import losses_figure
from locascope.reporting.page import Block, Notice, Picture, Section, write_page
from locascope.reporting.report import method_blocks, overview, read_samples, write_rows
from locascope.reporting.style import house_style, save_figure
from locascope.reporting.tables import Table
from locascope.runs.output import reading_record
from locascope.runs.results import Results
from locascope.support.errors import InputError
from locascope.support.files import read_json, write_json

_SAMPLE_ROWS = 3
_RULES = [
    "A skill is a score above guessing. Colour's share is the skill on single pixels, as a part "
    f"of the best skill. Texture's is what patches of up to {rules.TEXTURE_REACH:.0%} of the side "
    "add. Layout's is the rest.",
    f"The structure is the first that keeps {rules.NEARLY_ALL:.0%} of the best skill: single "
    "pixels (global), those patches (texture), or the dense network (positional). If none does, it "
    "is hierarchical.",
    "Intervals are 95%, over the seeds and a resampling of the test images.",
]


class UnfinishedProbeError(InputError):
    """Some measurement that the verdict needs has no finished run."""

    exit_status = 1


def write_probe_report(folder: Path) -> Verdict:
    results = Results.load(folder)
    write_rows(results)
    verdict = _verdict(results)
    write_json(folder / "verdict.json", verdict.as_json())
    with house_style():
        caption = "Left: how the performance above guessing divides. Right: the scores behind that."
        picture = Picture(save_figure(verdict_figure(verdict), folder, "verdict"), caption)
        lead: list[Block] = [
            Notice(verdict.summary, "answer"),
            picture,
            verdict.share_lines(),
            verdict.advice,
        ]
        sections: list[Section] = [
            ("", [*lead, *map(Notice, verdict.warnings), verdict.method]),
            ("What the networks saw", _sample_blocks(results)),
            ("Scores and learning curves", _curve_blocks(results, verdict)),
            ("Method", [*overview(results), _RULES, *method_blocks(results)]),
        ]
    write_page(
        results.report, f"What the labels of {results.manifest.data['name']} rest on", sections
    )
    return verdict


def _verdict(results: Results) -> Verdict:
    with reading_record(path := results.folder / "probe.json", "Run the probe again."):
        record = read_json(path)
        cautions = record["cautions"]
    seeds = Counter[ArmName]()
    for run in results.runs:
        seeds[run.entry.network, run.entry.scramble] += run.result is not None
    if not (fewest := min(count for arm, count in seeds.items() if arm[0] in BUILT_IN)):
        causes = [f" {run.entry.title} {run.state}: {run.cause}" for run in results.failed[:1]]
        raise UnfinishedProbeError(
            f"The probe in {results.folder} has too few finished runs for a verdict."
            f"{''.join(causes)} The same `locascope probe` command goes on with it."
        )
    if missing := sum(run.state != "done" for run in results.runs):
        cautions.append(f"{missing} of {len(results.runs)} runs are not done, and are left out.")
    write_predictions(results.folder, table := _predictions(results, record))
    evidence, budget = bootstrap(table), replace(Budget(**record["budget"]), seeds=fewest)
    return verdict_from(
        evidence, budget, data=record["data"], cautions=cautions, folder=results.folder
    )


def _predictions(results: Results, record: dict[str, Any]) -> pd.DataFrame:
    """Format 1 has no ids, no units of the targets, and of each prediction only its score."""
    labels, classes = np.load(results.folder / "test_labels.npy"), record["data"]["classes"]
    ids = record.get("ids") or [f"image {index}" for index in range(len(labels))]
    mean, deviation = np.array(record.get("targets") or (0, 1))

    def named(values: Any) -> Any:
        if values is None:
            return None
        return np.array(classes)[values] if classes else mean + deviation * values

    parts = []
    for entry, folder in ((run.entry, run.folder.path) for run in results.runs if run.result):
        with np.load(folder / "scores.npz") as stored:
            values = named(labels), named(stored.get("predictions")), stored["scores"]
        rows = rows_of(ids, *values, learner=entry.network, view=entry.scramble, seed=entry.seed)
        parts.append(
            rows if classes else rows.assign(spread=np.square(labels - labels.mean(0)).mean(1))
        )
    return pd.concat(parts)


def _sample_blocks(results: Results) -> list[Block]:
    scrambles = results.manifest.scrambles
    images = read_samples(results.folder).get(results.manifest.tasks[0], ())[:_SAMPLE_ROWS]
    if not len(images):
        return []
    rows = {f"image {n}": scrambled(image, scrambles, "free") for n, image in enumerate(images, 1)}
    caption = (
        "full is one fixed shuffle of the pixels: it keeps all information, but convolution can no "
        "longer use it. freshK shuffles K-pixel patches anew for each image: only what lies within "
        "a patch is left."
    )
    return [Picture(save_figure(image_grid(rows, scrambles), results.folder, "scrambles"), caption)]


def _curve_blocks(results: Results, verdict: Verdict) -> list[Block]:
    metric = verdict.evidence["metric"]
    rows = [
        [
            f"{row['network']}, {row['scramble']}",
            score_text(metric, row["score"]),
            " to ".join(score_text(metric, end) for end in row["interval"]),
        ]
        for row in verdict.evidence["scores"]
    ]
    blocks: list[Block] = [
        Table(
            "Each network is trained and tested under one scramble",
            ["", METRIC_NAMES[metric], "95% interval"],
            rows,
        )
    ]
    if (figure := losses_figure(results, results.manifest.tasks[0], "free")) is not None:
        figure.suptitle("")
        caption = "Learning under each scramble. Lines that still climb would gain from more time."
        blocks.append(Picture(save_figure(figure, results.folder, "losses"), caption))
    return blocks
