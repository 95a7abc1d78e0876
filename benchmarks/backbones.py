"""Time each backbone at each precision, and count the answers that differ from float32's.

    python benchmarks/backbones.py DATA [--images 1000]

An answer is that of the probe's kernel ridge, with the sample left out. `shipped` counts those that
change when a head that was fitted at that precision is given float32 features, as a model's is.
"""

import argparse
import time

import numpy as np
import torch

from locascope.evaluation.subset import Subset
from locascope.learners import dino, mobilenet, resnet
from locascope.learners.backbone import load_backbone
from locascope.loading import open_dataset
from locascope.support.devices import has_int8
from locascope.support.memory import keeping_freed_memory

CPU = torch.device("cpu")
SIDES = {resnet.NAME: 128, mobilenet.NAME: 224, dino.NAME: 112}


def compare(subset: Subset, name: str, side: int) -> None:
    images = subset.dataset.read(subset.rows, (side, side)).float()
    trains, plain = np.arange(len(subset)) % 2 == 0, None
    for precision in ("float32", "bfloat16", *(["int8"] if has_int8(CPU) else [])):
        backbone = load_backbone(name, CPU, precision)
        backbone.features(images[:32])
        began, features = time.perf_counter(), backbone.features(images)
        took = 1000 * (time.perf_counter() - began) / len(images)
        answers = subset.problem(features)[1].fit(0.03).held_out.argmax(1)
        plain = plain or (features, answers)
        kernel, problem = subset.problem(features, trains)
        own, given = (problem.fit(0.03)(kernel(f[~trains])).argmax(1) for f in (features, plain[0]))
        print(
            f"{name} {precision}: {took:.1f} ms, {np.mean(answers.numpy() == subset.labels):.1%}, "
            f"{(answers != plain[1]).sum()} of {len(images)} changed, "
            f"shipped {(own != given).sum()} of {len(own)}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--images", type=int, default=1000)
    given = parser.parse_args()
    with keeping_freed_memory(), open_dataset(given.data, {}) as dataset:
        rows = np.random.default_rng(0).permutation(len(dataset))[: given.images]
        for name, side in SIDES.items():
            compare(Subset.plain(dataset, rows), name, side)


if __name__ == "__main__":
    main()
