"""Time `status` and `report` on output folders of the paper's shape, filled with made-up results.

python benchmarks/many_runs.py [--runs 1000 3000 10000]
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from locascope.paper.runs.manifest import Entry, Manifest
from locascope.paper.study.study import PAPER_NETWORKS
from locascope.views.view import fixed_names

TASKS, SCRAMBLES = ["object", "stylized", "texture", "color"], fixed_names((32, 32))


def fill(folder: Path, runs: int) -> None:
    entries = []
    grid = itertools.product(TASKS, PAPER_NETWORKS, SCRAMBLES, range(runs // 200))
    for number, (task, network, scramble, seed) in enumerate(grid):
        family = None if scramble == "none" else "tree"
        entries.append(Entry(str(number), task, network, family, scramble, seed))
        history = [random.uniform(0.1, 0.9) for _ in range(100)]
        result = {
            "metric": "mse" if task == "color" else "accuracy",
            "value": history[-1],
            "also_tested": {} if family else {f"tree/{name}": history[0] for name in SCRAMBLES},
            "train_loss": history,
            "test_metric": history,
            "environments": [{"device": "none", "torch": "none", "precision": "float32"}],
        }
        (run := folder / "runs" / str(number)).mkdir(parents=True)
        (run / "result.json").write_text(json.dumps(result, indent=1))
    data = {"name": "nothing", "shape": [3, 32, 32], "train": 0, "test": 0, "notes": []}
    Manifest(
        data=data | {"classes": list("0123456789"), "targets": []},
        tasks=TASKS,
        networks=list(PAPER_NETWORKS),
        families=["tree"],
        scrambles=SCRAMBLES,
        runs=entries,
    ).write(folder)
    np.savez(folder / "samples.npz", object=np.zeros((1, 3, 32, 32), np.uint8))


def seconds_for(command: str, folder: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "locascope", command, folder], check=True, capture_output=True
    )
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, nargs="+", default=[1000, 3000, 10_000])
    print("| Runs | `status` (s) | `report` (s) |\n|--:|--:|--:|")
    for runs in parser.parse_args().runs:
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder), runs)
            status, report = (seconds_for(command, folder) for command in ("status", "report"))
        print(f"| {runs:,} | {status:.2f} | {report:.1f} |", flush=True)


if __name__ == "__main__":
    main()
