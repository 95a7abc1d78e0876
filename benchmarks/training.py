"""Time one training step, augmentation included: plain PyTorch, an expert's, and locascope.

    python benchmarks/training.py [--data DATA] [--network NAME]... [--rounds 2]

Each measurement has a process of its own, so that its peak memory is its own. The contenders
take turns, and the median of all their steps is reported.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.flop_counter import FlopCounterMode

import locascope
from locascope.data.loaded import Data
from locascope.data.named import OUTLINES
from locascope.paper.runs.estimate import noise_like, peak_memory
from locascope.paper.runs.job import Job, feed_for, initial_network, new_stepper
from locascope.paper.study.study import PAPER_NETWORKS
from locascope.paper.training.recipe import PAPER_MEAN, PAPER_STD
from locascope.support.devices import choose_device, device_name, exact_cudnn, has_bfloat16
from locascope.support.memory import keeping_freed_memory

DEVICE = choose_device()
SGD = {"lr": 0.005, "momentum": 0.9, "nesterov": True, "weight_decay": 5e-4}
BYTES_A_WEIGHT = 20  # Read it going forward; read and write it and its momentum going back.

Steps = Iterator[torch.Tensor]  # Each `next` takes one step and gives its loss.


class Pictures(Dataset):
    def __init__(self, data: Data) -> None:
        from torchvision import transforms

        self.pixels, self.labels = data.train.images.permute(0, 2, 3, 1).numpy(), data.train.labels
        self.transform = transforms.Compose(
            [
                transforms.RandomResizedCrop(32, scale=(0.7, 1.0)),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(PAPER_MEAN, PAPER_STD),
                locascope.Scramble("td2"),
            ]
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.transform(Image.fromarray(self.pixels[index])), self.labels[index]


def plain_steps(job: Job, data: Data) -> Steps:
    network = locascope.build_network(job.spec.network, width=job.spec.width).to(DEVICE)
    optimizer = torch.optim.SGD(network.parameters(), **SGD)
    while True:
        for inputs, labels in DataLoader(Pictures(data), 64, shuffle=True):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(inputs.to(DEVICE)), labels.to(DEVICE))
            loss.backward()
            optimizer.step()
            yield loss


def expert_steps(job: Job, data: Data, compiled: bool = False) -> Steps:
    """The expert is lent locascope's batched augmentation."""
    layout = torch.contiguous_format if job.architecture.dense else torch.channels_last
    network = locascope.build_network(job.spec.network, width=job.spec.width).to(
        DEVICE, memory_format=layout
    )
    optimizer = torch.optim.SGD(network.parameters(), fused=True, **SGD)
    forward = torch.compile(network) if compiled else network
    for inputs, labels in batches(job, data):
        optimizer.zero_grad()
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=has_bfloat16(DEVICE)):
            outputs = forward(inputs.contiguous(memory_format=layout))
        loss = nn.functional.cross_entropy(outputs.float(), labels)
        loss.backward()
        optimizer.step()
        yield loss


def locascope_steps(job: Job, data: Data) -> Steps:
    feed = feed_for(job, data, DEVICE)
    stepper = new_stepper(job, feed, initial_network(job, feed))
    for batch in batches(job, data):
        yield stepper.step(*batch, SGD["lr"])


def batches(job: Job, data: Data) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    feed = feed_for(job, data, DEVICE)
    for epoch in itertools.count():
        for _, window in feed.training_windows(epoch):
            yield from window


CONTENDERS: dict[str, Callable[[Job, Data], Steps]] = {
    "plain": plain_steps,
    "expert": expert_steps,
    "compiled": lambda job, data: expert_steps(job, data, compiled=True),
    "locascope": locascope_steps,
}


def job_of(network: str, data: Data) -> Job:
    name, _, width = network.partition(":")
    grid = locascope.Study(networks=name, width=float(width or 1), scrambles="td2").grid
    return grid.jobs(data.outline, "", (PAPER_MEAN, PAPER_STD), {})[0]


def load(name: str | None) -> Data:
    return locascope.load_data(name) if name else noise_like(OUTLINES["cifar10"])


def measure(contender: str, network: str, data: Data, seconds: float) -> dict[str, object]:
    """Quick steps are timed sixteen at a time, so that each timing includes one augmentation."""
    steps = CONTENDERS[contender](job_of(network, data), data)

    def timed(count: int) -> float:
        began = time.perf_counter()
        [next(steps) for _ in range(count)][-1].item()
        return (time.perf_counter() - began) / count

    with ExitStack() as stack:
        for setting in (keeping_freed_memory, exact_cudnn) * (contender == "locascope"):
            stack.enter_context(setting())  # As in a run.
        timed(5 if DEVICE.type == "cuda" else 1)
        count = 16 if timed(1) < 0.15 else 1
        timings: list[float] = []
        while len(timings) < 3 or sum(timings) * count < seconds:
            timings.append(timed(count))
    return {"timings": timings, "memory": peak_memory(DEVICE)}


def ceilings() -> tuple[float, float]:
    """Return the best FLOP/s of a large product, and the best bytes/s of a pass over memory."""

    def fastest(work: Callable[[], torch.Tensor]) -> float:
        timings = []
        for _ in range(6):
            began = time.perf_counter()
            work().flatten()[0].item()
            timings.append(time.perf_counter() - began)
        return min(timings)

    dtype = torch.bfloat16 if has_bfloat16(DEVICE) else torch.float32
    matrix = torch.randn(2048, 2048, dtype=dtype, device=DEVICE)
    products = [lambda: matrix @ matrix]
    if DEVICE.type == "cpu" and torch.backends.mkldnn.is_available():
        products.append(
            lambda: torch.ops.mkldnn._linear_pointwise(matrix, matrix, None, "none", [], "")
        )
    values = torch.ones(1 << 27, device=DEVICE)
    return 2 * 2048**3 / min(map(fastest, products)), 2 * values.nbytes / fastest(values.neg_)


def floor(network: str, data: Data, flops_a_second: float, bytes_a_second: float) -> float:
    """Return the seconds that locascope's own products or memory traffic need, if nothing waits."""
    job = job_of(network, data)
    feed = feed_for(job, data, DEVICE)
    stepper = new_stepper(job, feed, initial_network(job, feed))
    in_place = {torch.ops.aten.addmm_: lambda _, a, b, **options: 2 * a[0] * a[1] * b[1]}
    batch = next(batches(job, data))
    with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        stepper.step(*batch, 0.0)
    weights = sum(value.numel() for value in stepper.tensors().values())
    return max(
        counter.get_total_flops() / flops_a_second, BYTES_A_WEIGHT * weights / bytes_a_second
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="32x32 colour images of 10 classes; by default noise")
    parser.add_argument("--network", action="append", help="NAME, or NAME:WIDTH")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=2, help="for each measurement")
    parser.add_argument("--only", choices=CONTENDERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    networks = arguments.network or PAPER_NETWORKS
    if arguments.only:
        print(
            json.dumps(
                measure(arguments.only, networks[0], load(arguments.data), arguments.seconds)
            )
        )
        return

    times: dict[str, dict[str, list[float]]] = {network: {} for network in networks}
    memory: dict[tuple[str, str], float] = {}
    for turn, network, contender in itertools.product(
        range(arguments.rounds), networks, CONTENDERS
    ):
        # A dense step is a few library calls and the optimiser, which leaves nothing to compile.
        if contender == "compiled" and (turn or network.endswith(("-fc", "-net"))):
            continue
        command = [sys.executable, __file__, "--only", contender, "--network", network]
        command += ["--seconds", str(arguments.seconds)]
        command += ["--data", arguments.data] if arguments.data else []
        done = subprocess.run(command, stdout=subprocess.PIPE, check=contender != "compiled")
        if done.returncode == 0:  # Compiling needs a compiler.
            found = json.loads(done.stdout)
            times[network].setdefault(contender, []).extend(found["timings"])
            memory[network, contender] = found["memory"] / 1e9

    os.environ["LOCASCOPE_KERNELS"] = "0"  # Only PyTorch's products can be counted.
    flops, bandwidth = ceilings()
    precision = "bfloat16" if has_bfloat16(DEVICE) else "float32"
    print(f"{device_name(DEVICE)}, torch {torch.__version__}, {precision}: ", end="")
    print(f"{flops / 1e9:.0f} GFLOP/s, {bandwidth / 1e9:.0f} GB/s. Times are ms a step.\n")
    print("| Network | Plain | Expert | locascope | Floor | x plain | x expert | x floor ", end="")
    print("| GB, plain | GB, locascope |\n|---|" + "--:|" * 9)
    all_ratios = []
    for network in networks:
        ms = {name: 1000 * statistics.median(values) for name, values in times[network].items()}
        expert = min(ms["expert"], ms.get("compiled", ms["expert"]))
        least, ours = 1000 * floor(network, load(arguments.data), flops, bandwidth), ms["locascope"]
        all_ratios.append(ratios := (ms["plain"] / ours, expert / ours, ours / least))
        cells = [f"{ms['plain']:.1f}", f"{expert:.1f}" + " (compiled)" * (expert < ms["expert"])]
        cells += [f"{value:.1f}" for value in (ours, least, *ratios)]
        cells += [f"{memory[network, name]:.2f}" for name in ("plain", "locascope")]
        print(f"| `{network}` | {' | '.join(cells)} |")
    means = (f"{statistics.geometric_mean(column):.1f}" for column in zip(*all_ratios, strict=True))
    print(f"| geometric mean | | | | | {' | '.join(means)} | | |")


if __name__ == "__main__":
    main()
