"""Probe long recordings from their own files, with nothing but a table of labels.

    python benchmarks/recordings.py eeg|mit-bih|cwru FOLDER [--steps N] [-o FILE.csv]
    python benchmarks/recordings.py day EMPTY_FOLDER [-o FILE.csv]

`eeg` is Zyma et al.'s (2019) rest against arithmetic, `mit-bih` the beats N, S and V of Moody and
Mark's (2001) records, and `cwru` the drive-end faults at 12 kHz, as CLASS/SIZE/*.mat. Each is
scored on people or bearings that training never saw. `day` first writes 24 hours of 19-channel
noise at 256 Hz as one EDF file, to measure memory. Each run adds a row to the output.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import locascope

# The classes of beats in the AAMI standard EC57, by the symbols of MIT-BIH.
_BEATS = dict.fromkeys("NLRej", "N") | dict.fromkeys("AaJS", "S") | dict.fromkeys("VE", "V")


def eeg(root: Path) -> pd.DataFrame:
    files = sorted(path.name for path in root.glob("*.edf"))
    labels = ["rest" if file.endswith("_1.edf") else "arithmetic" for file in files]
    return pd.DataFrame({"file": files, "label": labels})


def mit_bih(root: Path) -> pd.DataFrame:
    import wfdb

    rows = []
    for path in sorted(root.glob("*.hea")):
        beats = wfdb.read_annotations(path.with_suffix(""), annotator="atr")
        subject = "201" if path.stem == "202" else path.stem  # These two records are of one man.
        rows += [
            (path.name, place, place, _BEATS[symbol], subject)
            for place, symbol in zip(beats.sample, beats.symbol, strict=True)
            if symbol in _BEATS
        ]
    return pd.DataFrame(rows, columns=["file", "start", "end", "label", "subject"])


def cwru(root: Path) -> pd.DataFrame:
    files = [path.relative_to(root) for path in sorted(root.rglob("*.mat"))]
    rows = [(file.as_posix(), file.parts[0], "-".join(file.parts[:2])) for file in files]
    return pd.DataFrame(rows, columns=["file", "label", "bearing"])


def write_day(path: Path) -> None:
    """The odd hours have a faint rhythm of 10 Hz."""
    import edfio

    random, seconds = np.random.default_rng(0), np.arange(24 * 3600 * 256) / 256
    rhythm = 4 * np.sin(2 * np.pi * 10 * seconds) * (seconds // 3600 % 2)
    signals = [
        edfio.EdfSignal(random.normal(rhythm, 20), 256, label=f"EEG {n}", physical_dimension="uV")
        for n in range(19)
    ]
    edfio.Edf(signals).write(path)


def day(root: Path) -> pd.DataFrame:
    root.mkdir(parents=True, exist_ok=True)
    # In a process of its own, so that its memory is not counted.
    writer = multiprocessing.get_context("spawn").Process(target=write_day, args=[root / "day.edf"])
    writer.start()
    writer.join()
    rows = [("day.edf", 3600.0 * h, 3600.0 * (h + 1), ("even", "odd")[h % 2]) for h in range(24)]
    return pd.DataFrame(rows, columns=["file", "start", "end", "label"])


TABLES = {"eeg": eeg, "mit-bih": mit_bih, "cwru": cwru, "day": day}
OPTIONS = {"cwru": {"group": "bearing", "rate": 12_000}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=TABLES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/recordings.csv"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        TABLES[given.name](given.folder).to_csv(table := Path(scratch, "labels.csv"), index=False)
        began, options = time.monotonic(), OPTIONS.get(given.name, {})
        verdict = locascope.probe(
            given.folder, Path(scratch, "probe"), steps=given.steps, labels=table, **options
        )
        seconds = round(time.monotonic() - began)
    print(*verdict.evidence["notes"], verdict, sep="\n")
    row = {
        "data": given.name,
        "step": verdict.step,
        "score": verdict.evidence["best"],
        "low": verdict.evidence["best_interval"][0],
        "high": verdict.evidence["best_interval"][1],
        "structure": verdict.structure,
        "seconds": seconds,
        "gigabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2),
    }
    print(row)
    given.output.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame([row]).to_csv(
        given.output, mode="a", header=not given.output.exists(), index=False
    )


if __name__ == "__main__":
    main()
