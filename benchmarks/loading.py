"""Time the first and the second load of class folders, and the peak memory of each.

python benchmarks/loading.py [--files 10000 30000 100000]
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

LOAD = """
import sys, time, torch
from locascope.loading import load_data
from locascope.paper.runs.estimate import peak_memory
before, began = peak_memory(torch.device("cpu")), time.perf_counter()
load_data(sys.argv[1])
print(time.perf_counter() - began, (peak_memory(torch.device("cpu")) - before) / 1e6)
"""


def write_files(root: Path, numbers: range) -> None:
    """Write 64x64 JPEGs of smooth noise, all different, into ten class folders."""
    for number in numbers:
        pixels = np.random.default_rng(number).integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((64, 64), Image.Resampling.BILINEAR).save(
            encoded := io.BytesIO(), "JPEG"
        )
        (folder := root / str(number % 10)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(encoded.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 30_000, 100_000])
    counts = sorted(parser.parse_args().files)
    print("| Files | First load (s) | ms a file | Memory added (MB) | Second load (s) | Speed-up |")
    print("|" + "--:|" * 6)
    with tempfile.TemporaryDirectory() as folder:
        root, environment = Path(folder, "images"), os.environ | {"LOCASCOPE_CACHE": folder}
        for written, count in zip([0, *counts], counts, strict=False):
            write_files(root, range(written, count))
            command = [sys.executable, "-c", LOAD, root]
            outputs = [subprocess.check_output(command, env=environment) for _ in range(2)]
            (first, memory), (second, _) = (map(float, output.split()) for output in outputs)
            print(
                f"| {count:,} | {first:.1f} | {1000 * first / count:.2f} | {memory:.0f} "
                f"| {second:.2f} | {first / second:.0f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
