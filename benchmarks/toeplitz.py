"""Time a training step of Appendix D's network, sparse and as masked dense matrices.

python benchmarks/toeplitz.py
"""

import copy
import statistics
import time

import torch
from torch.nn import functional

from locascope.paper.theory import toeplitz_network as networks
from locascope.paper.training.fast.stepper import FastStepper
from locascope.paper.training.recipe import Recipe
from locascope.support.devices import device_name
from locascope.support.memory import keeping_freed_memory
from locascope.support.seeds import seeded

SHAPE, BATCH, STEPS = (3, 32, 32), 64, 20


def main() -> None:
    with seeded("benchmark"):
        sparse = networks.toeplitz_network(networks.convolutional_network(SHAPE, 10), SHAPE)
        batches = [(torch.randn(BATCH, *SHAPE), torch.randint(10, (BATCH,))) for _ in range(STEPS)]
    twins = {"masked dense": networks.masked_dense(copy.deepcopy(sparse)), "sparse": sparse}
    recipe, cpu = Recipe(learning_rate=0.01, nesterov=False, weight_decay=0), torch.device("cpu")
    print(f"{device_name(cpu)}, {torch.get_num_threads()} threads, median of {STEPS} steps")
    medians = []
    for name, network in twins.items():
        # Both get the fused optimiser and the tiled head, so only the four layers differ.
        stepper = FastStepper(
            network, functional.cross_entropy, recipe, cpu, "float32", shape=SHAPE
        )
        seconds = []
        with keeping_freed_memory():
            for batch in batches:
                began = time.perf_counter()
                loss = stepper.step(*batch, 0.01)
                seconds.append(time.perf_counter() - began)
        medians.append(statistics.median(seconds))
        print(f"{name:>12}: {1000 * medians[-1]:6.1f} ms a step, last loss {loss:.6f}")
    print(f"{medians[0] / medians[1]:.1f} times as fast")


if __name__ == "__main__":
    main()
