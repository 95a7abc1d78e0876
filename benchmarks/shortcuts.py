"""Plant shortcuts in real images, and count those that `inspect` finds and its false alarms.

    python benchmarks/shortcuts.py marks DATA... --draw 1 [--cases 48] [-o FILE.csv]
    python benchmarks/shortcuts.py others DATA... --draw 1 [--cases 24] [-o FILE.csv]
    python benchmarks/shortcuts.py controls DATA... --draw 1 [--cases 20] [-o FILE.csv]
    python benchmarks/shortcuts.py columns DATA --draw 1 [--cases 100]

Each DATA is images without a shortcut of their own. The rules were settled on draws 0 to 3. A case
is two to four classes of up to 120 images, written as JPEG files. A quarter of the controls have
random labels. One DATA of the controls should have bright, saturated subjects, which look like ink:
a folder with Caltech-101's butterfly, flamingo, garfield, lotus, stop_sign, strawberry, sunflower
and water_lilly.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import marks
import numpy as np
import pandas as pd
import planted
from PIL import Image

import locascope
from locascope.data.dataset import Dataset
from locascope.loading import open_dataset
from locascope.support.files import write_csv

OTHERS = {
    "corner": "region",
    "border": "region",
    "tint": "color",
    "size": "metadata",
    "compression": "metadata",
    "copies": "duplicates",
}
PLANTS = {
    "marks": marks.KINDS,
    "others": list(OTHERS),
    "controls": [*["nothing"] * 3, "random labels"],
}

_EACH, _LARGEST = 120, 320


def _change(plant: str, image: Image.Image, random: np.random.Generator) -> Callable:
    if plant in marks.KINDS:
        return marks.marker(plant, random)
    makers = {"corner": planted.marker, "border": planted.framer, "tint": planted.tinter}
    return makers[plant](image, random) if plant in makers else lambda image: image


def write_case(
    dataset: Dataset, plant: str, random: np.random.Generator, root: Path
) -> tuple[list[str], float]:
    """Return the classes that got the shortcut, and the share of their images."""
    alone = np.unique(dataset.clusters, return_index=True)[1]
    chosen = random.permutation(len(dataset.classes))[: random.integers(2, 5)]
    rows = np.concatenate(
        [random.permutation(alone[dataset.labels[alone] == c])[:_EACH] for c in chosen]
    )
    names = np.array(dataset.classes)[dataset.labels[rows]]
    names = random.permutation(names) if plant == "random labels" else names
    side = min(int(np.median(dataset.sizes.min(1))), _LARGEST)
    pixels = dataset.read(rows, (side, side)).permute(0, 2, 3, 1).squeeze(3).numpy()
    images = [Image.fromarray(image).convert("RGB") for image in pixels]
    targets = [
        dataset.classes[c] for c in chosen[: 1 + (len(chosen) > 2 and random.random() < 0.5)]
    ]
    share = float(random.choice([0.2, 0.3, 0.5, 0.75, 1][plant in OTHERS :]))
    change = _change(plant, images[0], random)
    for number, (image, name) in enumerate(zip(images, names, strict=True)):
        (root / name).mkdir(exist_ok=True)
        quality = 92
        if name in targets and random.random() < share:
            image = image.resize((side + 4, side + 2)) if plant == "size" else change(image)
            quality -= 5 * (plant == "compression")
            if plant == "copies":
                copy = planted.COPIES[random.choice(list(planted.COPIES))](image, random)
                copy.save(root / name / f"{number}b.jpg", quality=quality)
        image.save(root / name / f"{number}.jpg", quality=quality)
    return targets, share


def cases(check: str, datasets: list[Dataset], draw: int, count: int, output: Path) -> None:
    rows = []
    for number in range(count):
        plant = PLANTS[check][number % len(PLANTS[check])]
        random = np.random.default_rng([draw, number])
        dataset = datasets[
            number % len(datasets) if check == "controls" else random.integers(len(datasets))
        ]
        with tempfile.TemporaryDirectory() as folder:
            targets, share = write_case(dataset, plant, random, Path(folder))
            found = locascope.inspect(folder).shortcuts
        named = {c for s in found if s["kind"] == OTHERS.get(plant, "region") for c in s["classes"]}
        right = bool(named & set(targets))
        if check == "controls":
            targets, share, right = [], 0, not found
        alarms = "; ".join(f"{s['title']} {s['size']:.2f} {' '.join(s['classes'])}" for s in found)
        rows.append((dataset.name, plant, " ".join(targets), share, right, alarms))
        print(*rows[-1], sep=" | ", flush=True)
        write_csv(output, ["data", "planted", "classes", "share", "right", "found"], rows)
    print(f"{sum(row[4] for row in rows)} of {count} right.")


def columns(source: str, dataset: Dataset, draw: int, count: int) -> None:
    """Add columns of random categories and numbers, four at a time, to a table of 200 images."""
    random, alarms = np.random.default_rng(draw), 0
    rows = random.permutation(len(dataset))[:200]
    table = pd.DataFrame(
        {"file": dataset.ids[rows], "label": np.array(dataset.classes)[dataset.labels[rows]]}
    )
    for _ in range(count // 4):
        labels = table.copy()
        for category, number in (("ward", "age"), ("shelf", "weight")):
            shares = random.dirichlet(np.ones(random.integers(2, 12)))
            labels[category] = [
                f"kind {k}" for k in random.choice(len(shares), len(rows), p=shares)
            ]
            labels[number] = random.normal(50, 15, len(rows)).round(1)
        alarms += sum(
            s["kind"] == "attribute" for s in locascope.inspect(source, labels=labels).shortcuts
        )
    print(f"{alarms} of {count} random columns raised an alarm.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=[*PLANTS, "columns"])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--draw", type=int, default=1)
    parser.add_argument("--cases", type=int, default=48)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/shortcuts.csv"))
    given = parser.parse_args()
    with ExitStack() as cleanup:
        datasets = [cleanup.enter_context(open_dataset(source, {})) for source in given.data]
        if given.check == "columns":
            return columns(given.data[0], datasets[0], given.draw, given.cases)
        return cases(given.check, datasets, given.draw, given.cases, given.output)


if __name__ == "__main__":
    main()
