"""Try locascope on a machine with a GPU, and bring home a few small files.

    python tools/gpu.py --minutes 60 [--data DATA] [-o DIR] [--styles DIR] [--weights DIR]

It runs the device tests, the training benchmark and a probe, and then the `paper` preset for that
many minutes, the most telling runs first. DIR/packed gets the logs and every finished run. The same
command goes on where it stopped. It needs the `dev` extra.
"""

import argparse
import runpy
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from locascope import InputError, Results, Study
from locascope.support.devices import choose_device, device_name

ROOT = Path(__file__).parents[1]


def stages(study: Study) -> list[Study]:
    """Each holds the one before it, so no finished run ever drops out of the results."""
    ends = replace(study, tasks="object", scrambles=["none", "full"], claims=False)
    unrendered = [task for task in study.grid.tasks if task in ("object", "color")]
    return [ends, replace(study, tasks=unrendered), study]


def run_for(study: Study, folder: Path, minutes: float) -> None:
    """When time is up it stops as Ctrl-C does, with a checkpoint."""
    alarm = threading.Timer(60 * minutes, signal.raise_signal, [signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # `&` in a script ignores it.
    with suppress(KeyboardInterrupt):
        alarm.start()
        try:
            for stage in stages(study):
                stage.run(folder)
        except InputError as error:  # Such as a lack of the AdaIN weights.
            print(f"The study stopped: {error}")
        finally:
            alarm.cancel()
            signal.signal(signal.SIGINT, before)


def check(name: str, arguments: list[str], packed: Path) -> bool:
    """Run one command unless it has passed before. A failure stops nothing else."""
    if (packed / f"{name}.log").exists():
        return True
    print(f"Running the {name}.", flush=True)
    with (log := packed / f"{name}-failed.log").open("w") as file:
        command = [sys.executable, *arguments]
        status = subprocess.run(command, stdout=file, stderr=subprocess.STDOUT).returncode
    if status:
        print(f"That failed: see {log}.")
    else:
        log.replace(packed / f"{name}.log")
    return not status


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, required=True, help="for the paper's runs")
    parser.add_argument("--data", default="cifar10")
    parser.add_argument("--study", default="paper")
    parser.add_argument("--styles")
    parser.add_argument("--weights")
    parser.add_argument("--network", action="append", default=[], help="benchmark only these")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/gpu"))
    given = parser.parse_args(words)
    study = Study.from_file(given.study, data=given.data)
    render = {key: value for key in ("styles", "weights") if (value := getattr(given, key))}
    (packed := given.output / "packed").mkdir(parents=True, exist_ok=True)
    print(f"On {device_name(choose_device())}.")

    probe, folder = given.output / "probe", given.output / "paper"
    networks = [f"--network={name}" for name in given.network]
    commands = {
        "tests": ["-m", "pytest", "-n0", str(ROOT / "tests/test_gpu.py")],
        "benchmark": [str(ROOT / "benchmarks/training.py"), "--rounds=1", *networks],
        "probe": ["-m", "locascope", "probe", given.data, "--minutes=1", "-o", str(probe)],
    }
    passed = [check(name, arguments, packed) for name, arguments in commands.items()]
    if (probe / "verdict.json").exists():
        shutil.copy(probe / "verdict.json", packed)
    run_for(replace(study, render={**study.render, **render}), folder, given.minutes)
    if (folder / "study.json").exists():
        runpy.run_path(str(ROOT / "docs/results/store.py"))["pack"](folder, packed / "paper")
        print(Results.load(folder))
    print(f"Bring home {packed}.")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
