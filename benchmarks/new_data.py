"""Is a user told when a model fails on new data, and do 40 labels mend it?

    python benchmarks/new_data.py PAIR... --skewed DIR --foreign DIR [--runs DIR] [--rows FILE.csv]

It goes on from the probes and models that `worlds.py` left in --runs. --skewed holds the same pairs
with uneven classes in their worlds, and --foreign images that are like no pair's. For its own
source, a model is fitted anew to two thirds of the data, less the last class if there are over two.
"""

import argparse
import hashlib
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch
from rows import Rows
from sklearn.metrics import roc_auc_score
from worlds import labels_of

import locascope
from locascope.learners import siglip
from locascope.model.answers import TO_LABEL, Answers
from locascope.model.estimating import accuracy_interval
from locascope.model.labelled import Draw

DRAWS, OWN_DRAWS, MINUTES = 200, 20, 1

_compute_features = locascope.Model.features
_known: dict[bytes, torch.Tensor] = {}


def remembered_features(model: locascope.Model, samples: torch.Tensor) -> torch.Tensor:
    """Most models share the frozen image encoder, which then sees each image only once."""
    if model.description.pipeline.backbone != siglip.NAME:
        return _compute_features(model, samples)
    keys = [hashlib.sha256(sample.numpy().tobytes()).digest() for sample in samples]
    if missing := [place for place, key in enumerate(keys) if key not in _known]:
        found = _compute_features(model, samples[missing])
        _known.update(zip([keys[place] for place in missing], found, strict=True))
    return torch.stack([_known[key] for key in keys])


def part_of(answers: Answers, places: np.ndarray) -> Answers:
    taken = {"features": answers.features[places], "outputs": answers.outputs[places]}
    return replace(answers, rows=answers.rows.iloc[answers.answered[places]], **taken)


def on_own_source(pair: Path, model: locascope.Model) -> dict[str, object]:
    files = np.array(sorted(map(str, pair.glob("data/*/*"))))
    labels, random = np.array([Path(f).parent.name for f in files]), np.random.default_rng(0)
    is_new_class = (labels == labels[-1]) & (len(set(labels)) > 2)
    is_held_out = random.random(len(files)) < 1 / 3
    table = pd.DataFrame({"file": files, "label": labels})[~is_held_out & ~is_new_class]
    verdict = locascope.probe(table, steps=1, adjust_for="none")
    model = verdict.fit(minutes=MINUTES, backbone=model.description.pipeline.backbone or None)
    own = model.answer(list(files[is_held_out & ~is_new_class]))
    count = len(own.answered)
    batches = (part_of(own, random.permutation(count)[: count // 2]) for _ in range(OWN_DRAWS))
    row = {
        "own_samples": count,
        "own_unfamiliar": np.mean(own.excess > 0),
        "own_batches_flagged": sum(not batch.batch.is_alike for batch in batches),
    }
    if not is_new_class.any():
        return row
    new = model.answer(list(files[is_held_out & is_new_class]))
    is_new = np.arange(count + len(new.answered)) >= count
    top = torch.cat([own.values, new.values]).amax(1)
    return row | {
        "auroc": roc_auc_score(is_new, np.r_[own.excess, new.excess]),
        "auroc_of_top_probability": roc_auc_score(is_new, -top),
    }


def estimates(answers: Answers, is_right: np.ndarray) -> dict[str, float]:
    """Repeat the draw of `predict`, and the interval of `evaluate`, with other random numbers."""
    errors, holds = [], []
    for seed in range(DRAWS):
        with mock.patch("numpy.random.default_rng", return_value=np.random.default_rng(seed)):
            drawn = is_right[answers.to_label()]
        low, high = accuracy_interval(drawn.sum(), Draw(len(is_right), TO_LABEL, 0, 0))
        errors.append(abs(drawn.mean() - is_right.mean()))
        holds.append(low <= is_right.mean() <= high)
    return {"estimate_error": np.mean(errors), "interval_holds": np.mean(holds)}


def on_next_source(world: Path, model: locascope.Model, run: Path) -> dict[str, object]:
    answers = model.answer(world / "world")
    table = answers.table()
    truth = labels_of(world)[table.file].to_numpy()
    is_right, is_drawn = (table.predicted == truth).to_numpy(), table.to_label == "yes"
    table["label"] = np.where(is_drawn, truth, "")
    evaluated = locascope.evaluate(model, world / "world", labels=table, run=run)
    how = {"add": world / "world", "add_labels": table, "minutes": MINUTES}
    added = locascope.Verdict.load(run).fit(**how)
    is_right_after = (added.predict_table(world / "world").predicted == truth).to_numpy()
    return {
        "says": model.score,
        "accuracy": is_right.mean(),
        "unfamiliar": np.mean(answers.excess > 0),
        "is_flagged": not answers.batch.is_alike,
        "estimate": evaluated.score,
        **estimates(answers, is_right[answers.answered]),
        "others_before": is_right[~is_drawn].mean(),
        "others_after": is_right_after[~is_drawn].mean(),
        "says_after": added.score,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", nargs="+", type=Path)
    parser.add_argument("--skewed", type=Path, required=True)
    parser.add_argument("--foreign", type=Path, required=True)
    parser.add_argument("--runs", type=Path, default=Path("runs/worlds"))
    parser.add_argument("--rows", type=Path, default=Path("runs/new-data.csv"))
    given = parser.parse_args()
    rows, foreign = Rows(given.rows), sorted(map(str, given.foreign.rglob("*.jpg")))
    foreign = list(np.random.default_rng(0).permutation(foreign)[:100])
    mock.patch.object(locascope.Model, "features", remembered_features).start()
    for writer in ("probing.fitting", "evaluating"):  # The pages would take longer than all else.
        mock.patch(f"locascope.{writer}.write_model_page").start()
    for pair in given.pairs:
        model = locascope.load_model(given.runs / f"{pair.name}-default.safetensors")
        if not rows.has(pair=pair.name, batch="own"):
            row = on_own_source(pair, model)
            if model.schema.axes == 2:
                row["foreign_unfamiliar"] = np.mean(model.answer(foreign).excess > 0)
            rows.add(pair=pair.name, batch="own", **row)
        for batch, world in (("even", pair), ("skewed", given.skewed / pair.name)):
            if not rows.has(pair=pair.name, batch=batch):
                row = on_next_source(world, model, given.runs / pair.name)
                rows.add(pair=pair.name, batch=batch, **row)


if __name__ == "__main__":
    main()
