"""Probe generated tasks whose structure is known, and print the confusion table.

    python benchmarks/calibration.py set-aside|development [--minutes 0.4] [-o DIR]

The probe's networks, recipe and rules were settled on the development tasks alone. The set-aside
tasks have other sizes, strengths and classes, and each structure has a generator new to them.
"""

import argparse
from collections import Counter
from dataclasses import asdict, fields
from pathlib import Path

from generated import data_of, structure_of

import locascope
from locascope.probing.generators import Design
from locascope.probing.rules import STRUCTURES
from locascope.support.files import write_csv

DEVELOPMENT = [
    Design(generator="tint"),
    Design(generator="contrast", size=16),
    Design(generator="stripes"),
    Design(generator="grain", size=16),
    Design(generator="place"),
    Design(generator="mosaic", size=16),
    Design(generator="arrangement", scale=6),
    Design(generator="spacing", size=16, classes=2),
    Design(generator="shuffled_stripes", size=16),
]
SET_ASIDE = [
    Design(generator="tint", size=24, classes=6, strength=0.7, scale=3),
    Design(generator="contrast", classes=3, strength=0.6),
    Design(generator="coverage", size=16, classes=3, scale=3),
    Design(generator="coverage", classes=5, strength=0.6, scale=6),
    Design(generator="spot_color", size=24, classes=3, scale=3),
    Design(generator="stripes", size=24, classes=6, strength=0.6, scale=5),
    Design(generator="grain", classes=3, strength=0.8, scale=6),
    Design(generator="streaks", size=16, classes=2, scale=3),
    Design(generator="streaks", classes=4, strength=0.6, scale=5),
    Design(generator="weave", size=24, classes=3, scale=3),
    Design(generator="place", size=24, classes=2, strength=0.7),
    Design(generator="place", size=16, classes=3, scale=3),
    Design(generator="mosaic", classes=8, strength=0.7),
    Design(generator="band", size=16, classes=4),
    Design(generator="band", classes=3, strength=0.6, scale=6),
    Design(generator="arrangement", size=16, classes=2, strength=0.7),
    Design(generator="arrangement", size=24, classes=8, scale=5),
    Design(generator="spacing", size=24, classes=3, scale=5),
    Design(generator="corner", size=16, classes=4),
    Design(generator="corner", classes=2, strength=0.8, scale=7),
    Design(generator="shuffled_stripes", classes=2, scale=6),
    Design(generator="shuffled_mosaic", size=16, classes=10),
    Design(generator="shuffled_mosaic", size=24, classes=3, images=300),
    Design(generator="clouds", size=16, classes=2, images=1000),
    Design(generator="clouds", size=24, classes=5),
]
SETS = {"development": DEVELOPMENT, "set-aside": SET_ASIDE}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", choices=SETS)
    parser.add_argument("--minutes", type=float, default=0.4, help="for each task")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/calibration"))
    arguments = parser.parse_args()
    rows, confusion = [], Counter()
    for number, design in enumerate(SETS[arguments.tasks]):
        folder = arguments.output / f"{arguments.tasks}-{number}"
        verdict = locascope.probe(data_of(design), folder, minutes=arguments.minutes)
        confusion[structure_of(design), verdict.structure] += 1
        found = (verdict.structure, *verdict.shares.values(), verdict.evidence["best"])
        rows.append((*asdict(design).values(), structure_of(design), *found))
        print(*rows[-1], flush=True)
    header = [*(field.name for field in fields(Design)), "truth", "verdict"]
    header += ["color", "texture", "layout", "best"]
    write_csv(arguments.output / f"{arguments.tasks}.csv", header, rows)
    answers = (*STRUCTURES, "inconclusive")
    print(f"\n| Truth, down; verdict, across | {' | '.join(answers)} |\n|---|" + "--:|" * 5)
    for truth in answers:
        print(f"| {truth} | {' | '.join(str(confusion[truth, got] or '') for got in answers)} |")
    print(f"\n{sum(confusion[name, name] for name in answers)} of {len(rows)} right.")


if __name__ == "__main__":
    main()
