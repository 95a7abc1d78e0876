"""See whether a preset's networks level off in its epochs, without touching the test images.

    python benchmarks/levelling.py PRESET [--data DATA] [--styles DIR] [--task TASK]... [-o DIR]

Each is trained once on unscrambled images, and judged on a tenth of the training split.
"""

import argparse
from dataclasses import replace

import numpy as np

from locascope import Local, Study
from locascope.paper.claims.levelling import is_level, late_gain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("preset")
    parser.add_argument("--data", default="cifar10")
    parser.add_argument("--styles", help="paintings for the stylized task")
    parser.add_argument("--task", action="append")
    parser.add_argument("-o", "--output", default="runs/levelling")
    given = parser.parse_args()
    study = Study.from_file(given.preset, data=given.data)
    if given.styles:
        study = replace(study, render={**study.render, "styles": given.styles})
    train = study.dataset.train
    held, kept = np.split(np.random.default_rng(0).permutation(len(train)), [len(train) // 10])
    data = replace(study.dataset, train=train.take(kept), test=train.take(held), val=None)
    changes = {"tasks": given.task or study.tasks, "scrambles": "none", "seeds": 1, "claims": False}
    results = replace(study, data=data, **changes).run(given.output, engine=Local(threads=1))
    print("| Task | Network | Held out | Late gain | Level | Minutes |\n|---|---|--:|--:|---|--:|")
    for run in results.runs:
        if found := run.result:
            curve, losses = np.array(found["test_metric"]), np.array(found["train_loss"])
            gain, level = (
                late_gain(found["metric"], curve),
                is_level(found["metric"], curve, losses),
            )
            cells = f"{curve[-1]:.3g} | {gain:.2f} | {level} | {found['seconds'] / 60:.1f}"
            print(f"| {run.entry.task} | `{run.entry.network}` | {cells} |")


if __name__ == "__main__":
    main()
