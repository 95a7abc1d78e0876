"""Probe UCR's sets on their own splits, and time that beside aeon's MiniRocket, in one process.

    python benchmarks/signals.py UCR PUBLISHED.csv [--rival] [-o FILE.csv]

UCR has a folder for each set. PUBLISHED has the columns name, minirocket and, if known,
minirocket_shuffled.
The learners were settled on other sets of the archive. `--rival` needs aeon.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from locascope.probing import rules
from locascope.probing.probe import Request, run_probe


def arrays_in(folder: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    tables = {s: np.loadtxt(folder / f"{folder.name}_{s.upper()}.tsv") for s in ("train", "test")}
    return {split: (rows[:, None, 1:], rows[:, 0].astype(int)) for split, rows in tables.items()}


def probed(data: Path) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        verdict = run_probe(data, folder, Request(draws=False))
        seconds, table = time.monotonic() - began, verdict.predictions
    scores = table.groupby(["learner", "view"]).score.mean()
    return {
        "seconds": round(seconds, 2),
        "tested": int((table.learner == rules.TOP[0]).sum()),
        "of": len(Path(data, f"{data.name}_TEST.tsv").read_text().splitlines()),
        "accuracy": scores[rules.TOP],
        "balanced": verdict.evidence["best"],
        "convolutional": scores[rules.CONV],
        "scrambled": scores[rules.CONV_SCRAMBLED],
        "dense": scores[rules.PLAIN],
        "structure": verdict.structure,
        "shortcuts": " ".join(found["kind"] for found in verdict.shortcuts),
    }


def rival(data: dict) -> dict:
    from aeon.classification.convolution_based import MiniRocketClassifier

    began, model = time.monotonic(), MiniRocketClassifier(n_jobs=2, random_state=0)
    said, labels = model.fit(*data["train"]).predict(data["test"][0]), data["test"][1]
    seconds, hits = round(time.monotonic() - began, 2), pd.Series(said == labels)
    return {
        "rival_seconds": seconds,
        "rival": hits.mean(),
        "rival_balanced": hits.groupby(labels).mean().mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ucr", type=Path)
    parser.add_argument("published")
    parser.add_argument("--rival", action="store_true")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/ucr.csv"))
    given = parser.parse_args()
    published, rows = pd.read_csv(given.published), []
    for name in [published.name[0], *published.name]:  # The first only warms both up.
        data = given.ucr / name
        rows.append({"name": name} | probed(data) | (rival(arrays_in(data)) if given.rival else {}))
        print(*rows[-1].values(), flush=True)
    (table := pd.DataFrame(rows[1:])).round(4).to_csv(given.output, index=False)
    print(table.select_dtypes("number").agg(["mean", "sum"]).round(4).to_string())
    print(f"MiniRocket's published mean is {published.minirocket.mean():.4f}.")
    if "minirocket_shuffled" not in published:
        return
    costs = (
        table.convolutional - table.scrambled,
        published.minirocket - published.minirocket_shuffled,
    )
    print(
        f"The scramble's cost correlates with the published one at {np.corrcoef(*costs)[0, 1]:.2f}."
    )


if __name__ == "__main__":
    main()
