"""Probe real datasets as whole commands, and record each verdict, time and memory.

    python benchmarks/real_data.py DATA... [--seeds 0 1 2 3 4] [--minutes M] [-o DIR]

Without `--minutes` each probe stops by itself.
"""

import argparse
import csv
from pathlib import Path

from commands import locascope_command, timed

import locascope

HEADER = (
    "data,minutes,seed,first_seconds,seconds,gigabytes,step,train,test,sufficient,close,"
    "color,texture,layout,scale_px,size_px,best,score,shortcuts"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--minutes")
    parser.add_argument("--axes")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/real-data"))
    given = parser.parse_args()
    given.output.mkdir(parents=True, exist_ok=True)
    if not (table := given.output / "probes.csv").exists():
        table.write_text(HEADER + "\n")
    options = [
        f"--{name}={value}" for name in ("minutes", "axes") if (value := getattr(given, name))
    ]
    for seed in given.seeds:
        for data in given.data:
            folder = given.output / f"{Path(data).stem}-{given.minutes or 'default'}-{seed}"
            run = timed(locascope_command("probe", data, "--seed", seed, "-o", folder, *options))
            verdict = locascope.Verdict.load(folder)
            evidence, costs = verdict.evidence, (round(run.when("Step 1")), round(run.seconds))
            row = [
                *(Path(data).stem, given.minutes, seed, *costs, round(run.gigabytes, 2)),
                *(verdict.step, evidence["train"], evidence["test"]),
                *(" ".join(verdict.sufficient) or verdict.reason, evidence["is_close"]),
                *(*verdict.shares.values(), verdict.scale_px, verdict.size_px, evidence["best"]),
                verdict.score,
                " ".join(shortcut["kind"] for shortcut in verdict.shortcuts),
            ]
            print(*row, flush=True)
            with table.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(row)


if __name__ == "__main__":
    main()
