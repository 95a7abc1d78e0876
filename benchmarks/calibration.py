"""Probe newly drawn tasks whose structure is known, or check the coverage of the intervals.

    python benchmarks/calibration.py verdicts --draw 1 [--tasks 44] [--part 1/2] [-o FILE.csv]
    python benchmarks/calibration.py coverage [--repeats 20]

The learners and rules were settled on draw 0. Any other gives new sizes, strengths and classes.
"""

import argparse
import random
import tempfile
from collections import Counter
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
from generated import GENERATORS, data_of, structure_of

import locascope
from locascope.probing.generators import Design
from locascope.probing.plan import Plan
from locascope.probing.probe import Request, run_probe
from locascope.probing.rules import STRUCTURES
from locascope.support.files import write_csv

_FINE = {"stripes": 2, "streaks": 2, "grain": 2, "weave": 2}  # Grain in pixels, at 128 a side.
_COVERED = [
    Design(generator="spot_color", size=16, classes=3, scale=2, strength=0.3, images=600),
    Design(generator="grain", size=16, classes=4, strength=0.25, scale=3, images=600),
    Design(generator="place", size=16, classes=4, strength=0.3, scale=3, images=600),
]


def drawn_designs(draw: int, count: int) -> list[Design]:
    """Every generator in turn, and last four textures of 2-pixel grain at 128 pixels."""
    rng, designs = random.Random(draw), []
    for number in range(count - len(_FINE)):
        name, size = list(GENERATORS)[number % len(GENERATORS)], rng.choice([16, 24, 32])
        scale = rng.choice([3, 4]) if size == 16 else rng.choice([4, 5, 6])
        strength, classes = round(rng.uniform(0.7, 1.1), 2), rng.choice([2, 3, 4])
        designs.append(
            Design(
                generator=name,
                size=size,
                classes=classes,
                strength=strength,
                scale=scale,
                images=1000,
            )
        )
    return designs + [
        Design(
            generator=name,
            size=128,
            classes=2,
            strength=round(rng.uniform(0.3, 0.6), 2),
            scale=scale,
            images=500,
        )
        for name, scale in _FINE.items()
    ]


def verdict_on(design: Design, seed: int, folder: str) -> locascope.Verdict:
    data = data_of(design, seed)
    if design.size > 64:  # As arrays, so that the probe chooses the size.
        arrays = {name: (split.images, split.labels) for name, split in data.splits.items()}
        return locascope.probe(arrays, folder, minutes=1)
    plan = Plan(size=(design.size,) * 2, zoom=64 / design.size, train=500, test=200, epochs=4)
    return run_probe(data, folder, Request(), plan)


def verdicts(arguments: argparse.Namespace) -> None:
    part, parts = map(int, arguments.part.split("/"))
    rows, confusion = [], Counter()
    header = [*(field.name for field in fields(Design)), "truth", "verdict"]
    header += ["color", "texture", "layout", "best", "size_px", "shortcuts"]
    for design in drawn_designs(arguments.draw, arguments.tasks)[part - 1 :: parts]:
        with tempfile.TemporaryDirectory() as folder:
            verdict = verdict_on(design, arguments.draw, folder)
        confusion[structure_of(design), verdict.structure] += 1
        found = (
            verdict.structure,
            *verdict.shares.values(),
            verdict.evidence["best"],
            verdict.size_px,
        )
        kinds = " ".join(shortcut["kind"] for shortcut in verdict.shortcuts)
        rows.append((*asdict(design).values(), structure_of(design), *found, kinds))
        print(*rows[-1], verdict.reason or "", flush=True)
        write_csv(arguments.output, header, rows)
    right = sum(confusion[name, name] for name in (*STRUCTURES, "inconclusive"))
    print(f"{right} of {len(rows)} right.")


def coverage(arguments: argparse.Namespace) -> None:
    """The long-run value of a share is taken as its mean over the repeats."""
    covered = []
    for design in _COVERED:
        plan, found = Plan(size=(16, 16), train=480, test=120, epochs=2), []
        for seed in range(arguments.repeats):
            with tempfile.TemporaryDirectory() as folder:
                found.append(run_probe(data_of(design, seed), folder, Request(backbone=None), plan))
        found = [verdict for verdict in found if verdict.shares["color"] is not None]
        for name in ("color", "texture", "layout"):
            value = np.mean([verdict.shares[name] for verdict in found])
            inside = [v.intervals[name][0] <= value <= v.intervals[name][1] for v in found]
            print(
                f"{design.generator} {name} {value:.3f}: {sum(inside)} of {len(inside)}", flush=True
            )
            covered += inside
    print(f"{sum(covered)} of {len(covered)} intervals cover, or {np.mean(covered):.1%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["verdicts", "coverage"])
    parser.add_argument("--draw", type=int, default=1)
    parser.add_argument("--tasks", type=int, default=44)
    parser.add_argument("--part", default="1/1", help="to share the tasks among processes")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/calibration.csv"))
    arguments = parser.parse_args()
    (verdicts if arguments.check == "verdicts" else coverage)(arguments)


if __name__ == "__main__":
    main()
