"""What runs will cost, from a few seconds of their own training on this machine."""

import itertools
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from locascope.data.loaded import Data, Outline, Split
from locascope.paper.runs.job import Job, feed_for, initial_network, new_stepper
from locascope.paper.training.stepper import Stepper
from locascope.support.devices import exact_cudnn, usable_cores, using_threads
from locascope.support.errors import InputError, describe
from locascope.support.memory import keeping_freed_memory
from locascope.support.seeds import seeded

_SAMPLE_IMAGES, _SAMPLE_VALUES = 1024, 1 << 24
_BYTES_A_RUN = 26_000  # Five small files and their folder, in blocks of 4 kB.


@dataclass(frozen=True)
class Pace:
    """Seconds to set a network up, to train on an image and to test one; and sizes in bytes."""

    setup: float
    train: float
    test: float
    checkpoint_bytes: int
    weight_bytes: int

    def seconds(self, epochs: int, train: int, test: int, other_tests: int = 0) -> float:
        return (
            self.setup + epochs * train * self.train + (epochs + 1 + other_tests) * test * self.test
        )

    def kept_bytes(self, *, keep_weights: bool) -> int:
        return _BYTES_A_RUN + keep_weights * self.weight_bytes


def noise_like(outline: Outline) -> Data:
    """Return a little random data of the outline's kind. Speed does not depend on the content."""
    with seeded("noise"):
        count = min(max(_SAMPLE_VALUES // math.prod(outline.shape), 128), _SAMPLE_IMAGES)
        images = torch.randint(256, (count, *outline.shape), dtype=torch.uint8)
        if outline.numeric:
            labels = torch.randn(count, outline.outputs)
        else:
            labels = torch.randint(outline.outputs, (count,))
    names = [str(index) for index in range(outline.outputs)]
    split = Split(images, labels)
    classes, targets = ([], names) if outline.numeric else (names, [])
    return Data(name=outline.name, train=split, test=split, classes=classes, targets=targets)


def measure_pace(job: Job, data: Data, device: torch.device, seconds: float = 2.0) -> Pace:
    """Train and test `job`'s network for about `seconds`, or for a few steps if that is longer."""
    try:
        with keeping_freed_memory(), exact_cudnn(), using_threads(usable_cores()):
            return _measured(job, data, device, seconds)
    except (RuntimeError, MemoryError) as error:
        raise InputError(
            f"The network {job.spec.network!r} failed to train on {device} ({describe(error)}). "
            "Mend it, make it smaller, or choose another --device."
        ) from error


def _measured(job: Job, data: Data, device: torch.device, seconds: float) -> Pace:
    with seeded("pace", device=device):
        feed = feed_for(job, data, device)
        torch.optim.SGD([torch.zeros(1)])  # The first optimiser takes seconds to import its parts.
        began = time.perf_counter()
        network = initial_network(job, feed)
        weight_bytes = sum(
            v.nbytes for v in network.parameters() if not torch.nn.parameter.is_lazy(v)
        )
        stepper = new_stepper(job, feed, network)
        setup = time.perf_counter() - began

        def prepare() -> int:
            _, batches = next(feed.training_windows(0))
            batches[-1][0].sum().item()
            return sum(len(targets) for _, targets in batches)

        training = next(feed.training_windows(0))[1][0]
        testing = next(feed.test_batches(feed.view))[0]
        steps = 8 if device.type == "cuda" else 1  # Enough to pass a graph's warm-up.

        def step() -> int:
            losses = [stepper.step(*training, 1e-9) for _ in range(steps)]
            losses[-1].item()
            return steps * len(training[0])

        def test() -> int:
            next(feed.test_batches(feed.view))
            return len(stepper.predict(testing).cpu())

        train = _seconds_an_image(prepare, 0.05 * seconds) + _seconds_an_image(step, 0.75 * seconds)
        return Pace(
            setup, train, _seconds_an_image(test, 0.2 * seconds), _bytes(stepper), weight_bytes
        )


def peak_memory(device: torch.device) -> int:
    """Return the most bytes that this process has held on the device so far."""
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    try:
        import resource
    except ImportError:
        return 0
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def _seconds_an_image(work: Callable[[], int], seconds: float) -> float:
    work()  # The first call allocates and chooses kernels.
    began, images = time.perf_counter(), 0
    for calls in itertools.count(1):
        images += work()
        if (elapsed := time.perf_counter() - began) > seconds and calls >= 2:
            break
    return elapsed / images


def _bytes(stepper: Stepper) -> int:
    return sum(value.nbytes for value in stepper.state().values())
