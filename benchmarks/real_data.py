"""Probe real datasets at several budgets and seeds, and record each verdict, time and memory.

    python benchmarks/real_data.py DATA... [--runs 5:0 2:0 1:0 1:1 1:2] [-o DIR] [--size S]

A run is MINUTES:SEED. Each is the `locascope probe` command, timed from its start to its end.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

HEADER = (
    "data,minutes,seed,seconds,gigabytes,side,train,test,extra,sufficient,close,"
    "color,texture,layout,scale_px,size_px,best,shortcuts"
)


def measured(command: list[str], output: Any = subprocess.DEVNULL) -> tuple[float, float]:
    """Return a command's seconds and its peak gigabytes."""
    began, child = time.monotonic(), subprocess.Popen(command, stdout=output)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return round(time.monotonic() - began), round(usage.ru_maxrss / 1e6, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--runs", nargs="+", default=["5:0", "2:0", "1:0", "1:1", "1:2"])
    parser.add_argument("--size", default="auto")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/real-data"))
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    if not (table := arguments.output / "probes.csv").exists():
        table.write_text(HEADER + "\n")
    for minutes, seed in (run.split(":") for run in arguments.runs):
        for data in arguments.data:
            folder = arguments.output / f"{Path(data).stem}-{arguments.size}-{minutes}-{seed}"
            options = (
                "--minutes",
                minutes,
                "--seed",
                seed,
                "--size",
                arguments.size,
                "-o",
                str(folder),
            )
            cost = measured([sys.executable, "-m", "locascope", "probe", data, *options])
            verdict = json.loads((folder / "verdict.json").read_text())
            evidence = verdict["evidence"]
            row = [
                *(Path(data).stem, minutes, seed, *cost, min(evidence["shape"][1:])),
                *(evidence[key] for key in ("train", "test", "extra")),
                " ".join(verdict["sufficient"]) or verdict["reason"],
                "close call" in verdict["summary"],
                *(*verdict["shares"].values(), verdict["scale_px"], verdict["size_px"]),
                evidence["best"],
                " ".join(shortcut["kind"] for shortcut in verdict["shortcuts"]),
            ]
            print(*row, flush=True)
            with table.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(row)


if __name__ == "__main__":
    main()
