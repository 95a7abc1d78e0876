"""Rank CIFAR-10N's wrong crowd labels, beside Cleanlab on the same features.

    python benchmarks/labels.py CIFAR10 cifar10n.csv [--images 10000] [--rival]

The table has a row for each training image, with its `aggregate` label. `--rival` needs cleanlab.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import locascope
from locascope.evaluation.statistics import area_under_curve
from locascope.learners import dino
from locascope.learners.backbone import load_backbone


def cleanlab_doubts(images: torch.Tensor, labels: np.ndarray) -> np.ndarray:
    """Its documented use: cross-validated probabilities of a logistic regression."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import cross_val_predict
    from sklearn.preprocessing import scale

    backbone = load_backbone(dino.NAME, torch.device("cpu"))
    features = scale(backbone.features(images.float(), 112 / 32).numpy())
    model = LogisticRegressionCV(Cs=[0.001, 0.01, 0.1], cv=3, max_iter=500, scoring="neg_log_loss")
    chances = cross_val_predict(model, features, labels, cv=5, method="predict_proba")
    return -get_label_quality_scores(labels, chances)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("table", type=Path)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--rival", action="store_true")
    given = parser.parse_args()
    train = locascope.load_data(given.data).train.take(range(given.images))
    labels = pd.read_csv(given.table)["aggregate"].to_numpy()[: given.images]
    is_wrong, began = labels != train.labels.numpy(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        files = locascope.probe((train.images, labels), folder, minutes=6).files
    doubts = files.set_index(files.file.str.extract(r"(\d+)")[0].astype(int)).doubt.sort_index()
    print(f"{doubts.notna().sum():,} labels ranked in {time.monotonic() - began:.0f} s.")
    ranked = {"locascope": doubts.fillna(doubts.median()).to_numpy()}
    if given.rival:
        ranked["Cleanlab"] = cleanlab_doubts(train.images, labels)
    for name, own in ranked.items():
        first = is_wrong[np.argsort(-own)[:100]].sum()
        print(
            f"{name}: AUROC {area_under_curve(own, is_wrong):.4f}; {first} of its first 100 are "
            "wrong."
        )


if __name__ == "__main__":
    main()
