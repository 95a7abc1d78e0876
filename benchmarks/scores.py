"""Does the one score come true? It is simulated on data whose truth is known.

    python benchmarks/scores.py [DESIGN ...] [--draws 200] [--rows docs/results/scores.csv]

Each draw is probed and fitted through the public API. The truth is what that very model scores on
2,000 new samples: from new groups, and with the sites no longer going with the label. Every draw
also has a column that is pure chance. An alarm is a shortcut that was not planted.
"""

import argparse
import contextlib
import io
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, r2_score

import locascope

LENGTH, NEW = 16, 2000


@dataclass(frozen=True)
class Design:
    """`signal` is the label's strength, and `rare` the number of samples in the second class.

    With `groups`, each has one label, unless they `cross` the classes.
    """

    count: int = 240
    signal: float = 1.0
    groups: int = 0
    cross: bool = False
    sites: int = 0
    rare: int = 0
    numeric: bool = False
    given: bool = False


DESIGNS = {
    "plain": Design(),
    "plain, given split": Design(given=True),
    "3 groups": Design(groups=3, cross=True),
    "6 groups": Design(groups=6, signal=1.6),
    "6 groups, no signal": Design(groups=6, signal=0),
    "6 groups with both classes": Design(groups=6, cross=True),
    "6 groups, given split": Design(groups=6, cross=True, given=True),
    "12 groups": Design(groups=12, signal=1.6),
    "12 groups, no signal": Design(groups=12, signal=0),
    "12 groups, given split": Design(groups=12, signal=1.6, given=True),
    "40 groups": Design(groups=40, signal=1.3),
    "40 groups, given split": Design(groups=40, signal=1.3, given=True),
    "2 sites": Design(400, sites=2),
    "2 sites, given split": Design(600, sites=2, given=True),
    "20 sites": Design(400, sites=20),
    "20 sites, no signal": Design(400, signal=0, sites=20),
    "a class of 3": Design(83, rare=3),
    "a class of 10": Design(rare=10, signal=1.3),
    "numbers": Design(numeric=True, signal=1.5),
    "numbers, given split": Design(numeric=True, signal=1.5, given=True),
    "numbers, 12 groups": Design(groups=12, cross=True, numeric=True, signal=1.5),
    "numbers, 2 sites": Design(400, sites=2, numeric=True, signal=1.5),
}


def drawn(design: Design, seed: int, *, is_new: bool = False) -> pd.DataFrame:
    """Return signals in the columns t0 to t15, with their label and the other columns."""
    world, random = np.random.default_rng(seed), np.random.default_rng([seed, 1 + is_new])
    count = NEW if is_new else design.count
    groups = np.arange(count) % ((count // 4 if is_new else design.groups) or count)
    labels = groups % 2
    if design.cross or not design.groups:
        labels = random.permutation(count) % 2
    if design.rare and not is_new:
        labels = (random.permutation(count) < design.rare).astype(int)
    amounts = random.normal(size=count) if design.numeric else 2 * labels - 1.0
    pattern = np.sin(np.arange(LENGTH) * 2 * np.pi / 8) / np.sqrt(LENGTH / 2)
    values = design.signal * amounts[:, None] * pattern + random.normal(size=(count, LENGTH))
    columns = {"label": amounts if design.numeric else np.array(["a", "b"])[labels]}
    if design.groups:
        values += random.normal(0, 0.5, (groups.max() + 1, LENGTH))[groups]
        columns["patient"] = np.char.mod("p%d", groups)
    if design.sites:
        side = (amounts > 0) ^ (random.random(count) < (0.5 if is_new else 0.15))
        sites = 2 * random.integers(design.sites // 2, size=count) + side
        values += world.normal(0, 0.8, (design.sites, LENGTH))[sites]
        columns["site"] = np.char.mod("s%d", sites)
    columns["blood"] = np.array(["A", "B", "AB", "O"])[random.integers(4, size=count)[groups]]
    if design.given:
        columns["split"] = np.where(groups // 2 % 3 == 0, "test", "train")
    return pd.DataFrame(values).add_prefix("t").assign(**columns)


def one_draw(design: Design, seed: int, folder: Path) -> dict[str, object]:
    options: dict = {"group": "none"} if design.sites else {}  # The model will meet the same sites.
    options |= {"steps": 1, "backbone": None, "label": "label", "axes": 1}
    with (  # The pages would take longer than all else.
        mock.patch("locascope.probing.report.write_probe_report", locascope.Verdict.load),
        mock.patch("locascope.probing.fitting.write_model_page"),
        mock.patch("locascope.probing.runner.Review"),
    ):
        verdict = locascope.probe(drawn(design, seed), folder, **options)
        model, new = verdict.fit(), drawn(design, seed, is_new=True)
    said = model.predict(new.iloc[:, :LENGTH].to_numpy()[:, None]).numpy()
    if design.numeric:
        truth = r2_score(new.label, said[:, 0])
    else:
        truth = balanced_accuracy_score(new.label, np.array(model.classes)[said])
    low, high = model.interval or (None, None)
    alarms = set(verdict.adjusted.confounders if verdict.adjusted else ()) - {"site"}
    return {
        "seed": seed,
        "probe": verdict.score,
        "score": model.score,
        "low": low,
        "high": high,
        "truth": round(truth, 4),
        "alarm": int(bool(alarms)),
    }


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    scored = rows.dropna(subset="score").astype({"score": float, "low": float, "high": float})
    columns = {
        "holds": (scored.low <= scored.truth) & (scored.truth <= scored.high),
        "error": scored.score - scored.truth,
        "width": scored.high - scored.low,
        "truth": scored.truth,
    }
    by_design = rows.groupby("design", sort=False)
    counts = by_design.agg(
        draws=("seed", "size"), scored=("score", "count"), alarms=("alarm", "mean")
    )
    return counts.join(pd.DataFrame(columns).groupby(scored.design).mean()).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=Path, help="A table to add to. Its draws are not repeated.")
    given = parser.parse_args()
    rows = pd.read_csv(given.rows).to_dict("records") if given.rows and given.rows.exists() else []
    for name in given.designs:
        done = {row["seed"] for row in rows if row["design"] == name}
        for seed in sorted(set(range(given.first_seed, given.first_seed + given.draws)) - done):
            with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
                os.environ["LOCASCOPE_CACHE"] = folder
                rows.append({"design": name} | one_draw(DESIGNS[name], seed, Path(folder, "run")))
        if given.rows:
            pd.DataFrame(rows).to_csv(given.rows, index=False)
        print(
            summary(pd.DataFrame(rows)).loc[[name]].to_string(header=name == given.designs[0]),
            flush=True,
        )


if __name__ == "__main__":
    main()
