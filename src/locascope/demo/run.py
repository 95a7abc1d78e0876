"""Both halves of locascope on generated images, offline and in under three minutes."""

from dataclasses import dataclass
from pathlib import Path

import torch

from locascope.data.loaded import Data
from locascope.demo.generators import Design, arrangement, as_data, tint
from locascope.paper.runs.results import Results
from locascope.paper.study.report import write_study_report
from locascope.paper.study.study import Study
from locascope.paper.study.tables import score_table
from locascope.probing.probe import Request, run_probe
from locascope.probing.verdict import Verdict
from locascope.reporting.page import Block, Notice, Picture
from locascope.reporting.tables import Table
from locascope.support.files import read_json
from locascope.support.output import check_kind
from locascope.support.progress import say
from locascope.support.seeds import seeded

_LABELS = ("colour", "texture", "arrangement")


@dataclass(frozen=True)
class Outcome:
    verdicts: dict[str, Verdict]
    results: Results
    tables: list[Table]


def labelled_three_ways(count: int) -> dict[str, Data]:
    """Return one set of images, labelled by their tint, their stripes or their parts' places."""
    design = Design(generator="demo", size=16, classes=2, images=count)
    with seeded("demo"):
        labels = dict(zip(_LABELS, torch.randint(2, (3, count)), strict=True))
        parts = arrangement(labels["arrangement"], design, slants=labels["texture"])
        signal = 0.6 * tint(labels["colour"], design) + parts
    return {name: as_data(f"images labelled by {name}", signal, labels[name], 2) for name in labels}


def run_demo(output: Path, device: str | None = None, *, images: int = 2500) -> Outcome:
    check_kind(output, "study")
    datasets, verdicts = labelled_three_ways(images), {}
    for name, data in datasets.items():
        say(f"Probing {data.name}.")
        verdicts[name] = run_probe(data, output / name, Request(backbone=None, device=device))

    say("Running the paper's experiment on the arrangement labels.")
    Study(
        data=datasets["arrangement"],
        networks=["three-conv", "shallow-fc"],
        scrambles=["none", "td1", "td2", "bu1", "bu2", "full"],
        family="free",
        seeds=2,
        width={"shallow-fc": 0.02},
        recipe={"epochs": 12, "augment": False, "learning_rate": 0.02},
    ).run(output, device=device)
    results = write_demo_report(output)
    rows = [
        [
            name,
            verdict.structure,
            *("" if s is None else f"{s:.0%}" for s in verdict.shares.values()),
        ]
        for name, verdict in verdicts.items()
    ]
    header = ["labelled by", "verdict", "colour", "texture", "layout"]
    tables = [
        Table("What each label rests on", header, rows),
        score_table(results, "object", "free"),
    ]
    return Outcome(verdicts, results, tables)


def is_demo(folder: Path) -> bool:
    return all((folder / name / "figures" / "verdict.png").exists() for name in _LABELS)


def write_demo_report(folder: Path) -> Results:
    """Write the study's report, with the three probes in front."""
    blocks: list[Block] = ["The same generated images are labelled three ways, and each is probed."]
    for name in _LABELS:
        summary = read_json(folder / name / "verdict.json")["summary"]
        picture = (folder / name / "figures" / "verdict.png").read_bytes()
        caption = f"The probe of images labelled by {name}. Its own report is {name}/report.html."
        blocks += [Notice(f"Labelled by {name}. {summary}", "answer"), Picture(picture, caption)]
    return write_study_report(folder, [("What does the label rest on?", blocks)])
