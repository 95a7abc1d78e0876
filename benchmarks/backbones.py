"""Time each backbone at each precision, and count the answers that differ from float32's.

    python benchmarks/backbones.py DATA [--images 1000]

An answer is that of the probe's ridge regression, with the sample left out.
"""

import argparse
import time

import numpy as np
import torch

from locascope.evaluation.cross_validation import left_out_in_turn
from locascope.evaluation.protocol import Protocol
from locascope.learners import dino, mobilenet, resnet
from locascope.learners.backbone import load_backbone
from locascope.learners.ridge import Design
from locascope.loading import open_dataset
from locascope.support.devices import has_int8
from locascope.support.memory import keeping_freed_memory

CPU = torch.device("cpu")
SIDES = {resnet.NAME: 128, mobilenet.NAME: 224, dino.NAME: 112}


def compare(protocol: Protocol, name: str, side: int) -> None:
    images, plain = protocol.dataset.read(protocol.rows, (side, side)).float(), None
    for precision in ("float32", "bfloat16", *(["int8"] if has_int8(CPU) else [])):
        backbone = load_backbone(name, CPU, precision)
        backbone.features(images[:32])
        began, features = time.perf_counter(), backbone.features(images)
        took = 1000 * (time.perf_counter() - began) / len(images)
        outputs = left_out_in_turn(protocol, Design.of(features), [protocol.rows], 0.03)[0]
        plain = outputs.argmax(1) if plain is None else plain
        print(
            f"{name} {precision}: {took:.1f} ms, "
            f"{protocol.predictions(outputs).score().value:.1%}, "
            f"{(outputs.argmax(1) != plain).sum()} of {len(images)} changed",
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
            compare(Protocol.plain(dataset, rows, rows), name, side)


if __name__ == "__main__":
    main()
