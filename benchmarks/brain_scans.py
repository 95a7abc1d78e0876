"""Is it safe to follow the advice, on real scans with a leaky test split and doubtful labels?

    python benchmarks/brain_scans.py BRAIN [--subsets 3] [--rows FILE.csv]

BRAIN has `Training/` and `Testing/`. Its test images without a copy in training are all tumours,
and the truth is a model's mean recall on them. Subset 0 is the whole data, and each other a quarter
of it. Each is fitted as usual, and without adjusting if that differs. Then it is fitted with
`--small` before and after each piece of advice: dropping the doubted files, relabelling them, and
taking the leak-free split. The encoder's features are computed beforehand, so that every usual fit
has them all and needs only half a minute. That is too little to fine-tune a network.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from rows import Rows

import locascope
from locascope.learners import siglip


def new_tumours(root: Path) -> pd.DataFrame:
    found = locascope.inspect(root, quick=True)
    return found.files[(found.files.split == "test") & ~found.files.file.isin(found.leaked)]


def judged(model: locascope.Model, root: Path, new: pd.DataFrame) -> dict[str, object]:
    said = np.array(model.classes)[model.predict([root / file for file in new.file])]
    low, high = model.interval or (None, None)
    return {
        "learner": model.description.title,
        "adjusted_for": " ".join(model.adjusted_for),
        "says": model.score,
        "low": low,
        "high": high,
        "gets": (new.label == said).groupby(new.label).mean().mean(),
        "called_healthy": int(np.sum(said == "no_tumor")),
    }


def advised_tables(root: Path, verdict: locascope.Verdict) -> dict[str, pd.DataFrame]:
    files = verdict.files
    is_doubted = files.problems.str.contains("labels")
    relabelled = files.label.mask(is_doubted & (files.suggested != ""), files.suggested)
    return {
        "drop": files.assign(split=files.split.mask(is_doubted, "dropped")),
        "relabel": files.assign(label=relabelled),
        "leak-free": locascope.inspect(root, labels=files, quick=True, leak_free=True).files,
    }


def one_subset(root: Path, number: int, new: pd.DataFrame, folder: Path, rows: Rows) -> None:
    table = locascope.inspect(root, quick=True).files[["file", "label", "split"]]
    if number:
        table = table[np.random.default_rng(0).permutation(len(table)) % 4 == number - 1]

    def add(step: str, verdict: locascope.Verdict, **options: object) -> locascope.Model:
        model = verdict.fit(**options)
        pages = ((verdict.report, verdict.score), (model.report, model.score))
        agree = all(score is None or f"{score:.1%}" in page.read_text() for page, score in pages)
        row = judged(model, root, new)
        rows.add(subset=number, step=step, probe=verdict.score, pages_agree=agree, **row)
        return model

    verdict = locascope.probe(root, folder / "first", labels=table, steps=3)
    verdict.fit(backbone=siglip.NAME, minutes=60)
    if add("usual", verdict, minutes=0.5).adjusted_for:
        add("not adjusted", verdict, minutes=0.5, adjust_for="none")
    add("small", verdict, small=True)
    for step, edited in advised_tables(root, verdict).items():
        add(step, locascope.probe(root, folder / step, labels=edited, steps=3), small=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--subsets", type=int, default=3)
    parser.add_argument("--rows", type=Path, default=Path("runs/brain-scans.csv"))
    given = parser.parse_args()
    rows, new = Rows(given.rows), new_tumours(given.data)
    for number in range(given.subsets + 1):
        if not rows.has(subset=number):
            with tempfile.TemporaryDirectory() as folder:
                one_subset(given.data, number, new, Path(folder), rows)


if __name__ == "__main__":
    main()
