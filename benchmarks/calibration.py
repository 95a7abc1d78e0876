"""Probe newly drawn tasks whose structure is known, or check the coverage of the intervals.

    python benchmarks/calibration.py verdicts --draw 1 [--axes 2] [--tasks 40] [-o FILE.csv]
    python benchmarks/calibration.py coverage DATA [--samples 20] [--each 1000] [-o FILE.csv]

The learners and rules were settled on draw 0. Any other gives new sizes, strengths and classes.
Every probe has the default settings.
"""

import argparse
import random
import tempfile
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import generated
import generated_axes
import numpy as np

import locascope
from locascope.demo.generators import Design
from locascope.probing.probe import Request, run_probe
from locascope.support.files import write_csv

_FINE = ("stripes", "streaks", "grain", "weave")
_SIZES = {1: (128, 200, 256, 400), 2: (16, 24, 32), 3: (16, 24)}
_SHARES = ("color", "texture", "layout")


def drawn_designs(draw: int, count: int, axes: int) -> list[Design]:
    """Every generator in turn. The last four images are textures of 2-pixel grain at 128 pixels."""
    rng, designs = random.Random(draw), []
    names = list((generated if axes == 2 else generated_axes).GENERATORS)
    for number in range(count - len(_FINE) * (axes == 2)):
        name, size = names[number % len(names)], rng.choice(_SIZES[axes])
        scale = rng.choice([3, 4]) if size == 16 else rng.choice([4, 5, 6])
        strength, classes = round(rng.uniform(0.7, 1.1), 2), rng.choice([2, 3, 4])
        sizes = {"size": size, "classes": classes, "scale": scale, "images": 1000}
        designs.append(Design(generator=name, strength=strength, **sizes))
    sizes = {"size": 128, "classes": 2, "scale": 2, "images": 500}
    return designs + [
        Design(generator=name, strength=round(rng.uniform(0.3, 0.6), 2), **sizes)
        for name in _FINE * (axes == 2)
    ]


def verdict_on(data: Any, **load: Any) -> locascope.Verdict:
    with tempfile.TemporaryDirectory() as folder:
        return run_probe(data, folder, Request(load=load, draws=False))


def verdicts(draw: int, count: int, axes: int, output: Path) -> None:
    header = ["axes", *(field.name for field in fields(Design)), "truth", "verdict", *_SHARES]
    rows, right = [], 0
    for number, design in enumerate(drawn_designs(draw, count, axes)):
        if axes == 2:
            truth = generated.structure_of(design)
            verdict = verdict_on(generated.data_of(design, draw))
        else:
            truth = generated_axes.GENERATORS[design.generator][0]
            verdict = verdict_on(
                generated_axes.arrays_of(design, axes, 1000 * draw + number), axes=axes
            )
        right += truth == verdict.structure
        kinds = " ".join(shortcut["kind"] for shortcut in verdict.shortcuts)
        found = verdict.structure, *verdict.shares.values(), verdict.evidence["best"], verdict.step
        rows.append((axes, *asdict(design).values(), truth, *found, kinds))
        print(*rows[-1], verdict.reason or "", flush=True)
        write_csv(output, [*header, "best", "step", "shortcuts"], rows)
    print(f"{right} of {len(rows)} right.")


def coverage(source: str, samples: int, each: int, output: Path) -> None:
    """Probe disjoint samples. A share's long-run value is taken as its mean over the others."""
    data, rows = locascope.load_data(source, None), []
    images, labels = (
        np.concatenate([getattr(s, name) for s in data.splits.values()])
        for name in ("images", "labels")
    )
    order = np.random.default_rng(0).permutation(len(labels))
    for number, chosen in enumerate(order[: samples * each].reshape(samples, each)):
        verdict = verdict_on((images[chosen], labels[chosen]))
        rows += [
            (data.name, number, verdict.step, name, verdict.shares[name], *verdict.intervals[name])
            for name in _SHARES
        ]
        write_csv(output, ["data", "sample", "step", "share", "value", "low", "high"], rows)
    for name in _SHARES:
        values, lows, highs = np.array([row[4:] for row in rows if row[3] == name]).T
        others = (values.sum() - values) / (len(values) - 1)
        print(
            f"{name}, {values.mean():.1%}: {((lows <= others) & (others <= highs)).sum()} of "
            f"{samples} cover."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["verdicts", "coverage"])
    parser.add_argument("data", nargs="?")
    parser.add_argument("--draw", type=int, default=1)
    parser.add_argument("--axes", type=int, default=2)
    parser.add_argument("--tasks", type=int, default=40)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--each", type=int, default=1000)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/calibration.csv"))
    given = parser.parse_args()
    if given.check == "verdicts":
        verdicts(given.draw, given.tasks, given.axes, given.output)
    else:
        coverage(given.data, given.samples, given.each, given.output)


if __name__ == "__main__":
    main()
