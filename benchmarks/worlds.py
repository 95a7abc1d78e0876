"""What does a model get on the next source? Default settings, beside what a user would write.

    python benchmarks/worlds.py PAIR... [--runs DIR] [--rows FILE.csv]

Each PAIR is a folder with `data/` in class folders, `world/` with the same classes from another
source, and `world.csv` with its `file` and `label`. The probes and the models stay in DIR, for
`new_data.py`. The baselines are for images: DINOv2-small at 224 px with logistic regression, and
ResNet-18 fine-tuned for 4 epochs with AdamW and small affine changes.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from commands import locascope_command, timed
from PIL import Image
from rows import Rows
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torchvision.transforms import v2

import locascope

NORMALIZE = v2.Normalize([123.7, 116.3, 103.5], [58.4, 57.1, 57.4])


def labels_of(pair: Path) -> pd.Series:
    return pd.read_csv(pair / "world.csv", dtype=str).set_index("file").label


def answers_by_file(model: locascope.Model, folder: Path) -> pd.Series:
    """A long recording gets the commonest answer of its windows, and one with a problem none."""
    table = model.predict_table(folder).fillna({"predicted": ""})
    return table.groupby("file").predicted.agg(lambda said: said.mode()[0])


def ours(pair: Path, runs: Path, rows: Rows) -> None:
    """The commands share a cache that starts empty."""
    folder, truth = runs / pair.name, labels_of(pair)
    with tempfile.TemporaryDirectory() as cache:
        probe = timed(
            locascope_command("probe", pair / "data", "-o", folder), LOCASCOPE_CACHE=cache
        )
        for name, options in (("small", ["--small"]), ("default", [])):
            path = runs / f"{pair.name}-{name}.safetensors"
            command = locascope_command("fit", folder, "-o", path, "--overwrite", *options)
            fit, model = timed(command, LOCASCOPE_CACHE=cache), locascope.load_model(path)
            low, high = model.interval or (None, None)
            said = answers_by_file(model, pair / "world")[truth.index]
            rows.add(
                pair=pair.name,
                model=name,
                gets=balanced_accuracy_score(truth, said),
                says=model.score,
                low=low,
                high=high,
                learner=model.description.title,
                probe_seconds=round(probe.seconds),
                seconds=round(fit.seconds),
                threads=torch.get_num_threads(),
                megabytes=round(path.stat().st_size / 1e6, 1),
            )


def read(files: list[Path], side: int) -> torch.Tensor:
    images = (Image.open(file).convert("RGB").resize((side, side)) for file in files)
    return torch.from_numpy(np.stack(list(images))).movedim(-1, 1)


@torch.no_grad()
def outputs(network: torch.nn.Module, files: list[Path], side: int) -> np.ndarray:
    batches = (read(files[start : start + 32], side) for start in range(0, len(files), 32))
    with torch.autocast("cpu", torch.bfloat16):
        return (
            torch.cat([network.eval()(NORMALIZE(few.float())) for few in batches]).float().numpy()
        )


def with_dino(files: list[Path], labels: np.ndarray, new: list[Path]) -> np.ndarray:
    network = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=224)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return model.fit(outputs(network, files, 224), labels).predict(outputs(network, new, 224))


def fine_tuned(files: list[Path], labels: np.ndarray, new: list[Path]) -> np.ndarray:
    torch.manual_seed(0)
    classes, codes = np.unique(labels, return_inverse=True)
    side = 64 if np.median([min(Image.open(file).size) for file in files]) <= 64 else 224
    images, targets = read(files, side), torch.from_numpy(codes)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=len(classes))
    optimiser, move = torch.optim.AdamW(network.parameters()), v2.RandomAffine(8, (0.1, 0.1))
    batches = [
        few for _ in range(4) for few in torch.randperm(len(files)).split(32) if len(few) > 1
    ]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, len(batches))
    for few in batches:
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(NORMALIZE(move(images[few]).float()))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits.float(), targets[few]).backward()
        optimiser.step()
        schedule.step()
    return classes[outputs(network, new, side).argmax(1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", nargs="+", type=Path)
    parser.add_argument("--runs", type=Path, default=Path("runs/worlds"))
    parser.add_argument("--rows", type=Path, default=Path("runs/worlds.csv"))
    parser.add_argument("--models", nargs="+", default=["default", "DINOv2", "ResNet-18"])
    given = parser.parse_args()
    rows = Rows(given.rows)
    baselines = {"DINOv2": with_dino, "ResNet-18": fine_tuned}
    for name, pair in itertools.product(given.models, given.pairs):
        files, truth = sorted(pair.glob("data/*/*")), labels_of(pair)
        if rows.has(pair=pair.name, model=name):
            continue
        if name == "default":
            ours(pair, given.runs, rows)
        elif files[0].suffix != ".wav":
            labels = np.array([file.parent.name for file in files])
            said = baselines[name](files, labels, [pair / "world" / file for file in truth.index])
            rows.add(pair=pair.name, model=name, gets=balanced_accuracy_score(truth, said))
    table = rows.table.pivot(index="pair", columns="model", values="gets")
    print(table, "\n\nThe mean error over the pairs of images:\n", 1 - table.dropna().mean())


if __name__ == "__main__":
    main()
