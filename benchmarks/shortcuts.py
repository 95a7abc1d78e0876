"""Plant shortcuts in real images, and count those found and the alarms on clean controls.

    python benchmarks/shortcuts.py DATA... --draw 1 [--planted 36] [--controls 20] [-o FILE.csv]

Each DATA is a dataset without a shortcut of its own. The rules were settled on draw 0. A case is
two to four classes of 120 images, written as JPEG files and read as a probe reads them. Half of the
controls have labels drawn at random.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from planted import COPIES, framer, marker, tinter

import locascope
from locascope.data.pool import open_pool
from locascope.data.samples import decoded_again
from locascope.learners.backbone import DEFAULT, load_backbone
from locascope.learners.features import Palette, color_features
from locascope.probing.answers import Task
from locascope.probing.leaks import leak_shortcuts, sides_for
from locascope.shortcuts.color import color_shortcuts
from locascope.shortcuts.copies import find_copies
from locascope.shortcuts.finding import Labelled, Shortcut
from locascope.shortcuts.metadata import metadata_shortcuts
from locascope.shortcuts.regions import examine_regions
from locascope.support.files import write_csv

KINDS = {
    "mark": "region",
    "border": "region",
    "tint": "color",
    "size": "metadata",
    "compression": "metadata",
    "copies": "duplicates",
}
_EACH, _LARGEST = 120, 128


def write_case(
    data: locascope.Data, plant: str, random: np.random.Generator, root: Path
) -> tuple[list[str], float]:
    """Return the classes that got the shortcut, and the share of their images."""
    labels, side = data.train.labels.numpy(), min(data.train.records[0].height, _LARGEST)
    chosen = random.choice(len(data.classes), min(random.integers(2, 5), len(data.classes)), False)
    rows = np.concatenate([random.permutation(np.flatnonzero(labels == c))[:_EACH] for c in chosen])
    names = np.array(data.classes)[labels[rows]]
    names = random.permutation(names) if plant == "random labels" else names
    pixels = decoded_again(data, data.train.take(rows), side).permute(0, 2, 3, 1).squeeze(3)
    images = [Image.fromarray(image).convert("RGB") for image in pixels.numpy()]
    targets = sorted(set(names)) if random.random() < 1 / 3 else [names[0]]
    share = float(random.choice([0.3, 0.5, 0.75, 1]))
    maker = {"mark": marker, "border": framer, "tint": tinter}.get(plant)
    changes = {name: maker(images[0], random) for name in targets} if maker else {}
    for number, (image, name) in enumerate(zip(images, names, strict=True)):
        (root / name).mkdir(exist_ok=True)
        quality = 92
        if name in targets and random.random() < share:
            place = 1 + targets.index(name)
            image = changes[name](image) if maker else image
            if plant == "size":
                image = image.resize((side + 4 * place, side + 2 * place))
            quality -= 5 * place * (plant == "compression")
            if plant == "copies":
                copy = COPIES[random.choice(list(COPIES))](image, random)
                copy.save(root / name / f"{number}b.jpg", quality=quality)
        image.save(root / name / f"{number}.jpg", quality=quality)
    return targets, share


def shortcuts_in(root: Path) -> list[Shortcut]:
    """Run the probe's four searches, without the learners that its verdict needs."""
    with ExitStack() as cleanup:
        pool = open_pool(root, 0, {}, cleanup)
        side = pool.decode(pool.train[:1], None).images.images.shape[2] // 16 * 16
        images = pool.decode(pool.train, (side, side)).images
    pixels = images.images.float()
    features = load_backbone(DEFAULT, torch.device("cpu")).features(pixels, 64 / side)
    copies = find_copies(images.images, features)
    task = Task(images, pool.labels.classes, copies.groups)
    data = Labelled(images, task.classes, copies.groups)
    sides = sides_for(task, copies, np.zeros(len(images), bool), len(images), None)
    return [
        *leak_shortcuts(task, data, copies, sides, features),
        *metadata_shortcuts(data),
        *examine_regions(data).shortcuts,
        *color_shortcuts(data, color_features(Palette.of(pixels))(pixels)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--draw", type=int, default=1)
    parser.add_argument("--planted", type=int, default=36)
    parser.add_argument("--controls", type=int, default=20)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/shortcuts.csv"))
    arguments = parser.parse_args()
    datasets = [locascope.load_data(source) for source in arguments.data]
    plants = [list(KINDS)[n % len(KINDS)] for n in range(arguments.planted)]
    plants += [("nothing", "random labels")[n % 2] for n in range(arguments.controls)]
    rows = []
    for number, plant in enumerate(plants):
        random = np.random.default_rng([arguments.draw, number])
        data = datasets[random.integers(len(datasets))]
        with tempfile.TemporaryDirectory() as folder:
            targets, share = write_case(data, plant, random, Path(folder))
            found = shortcuts_in(Path(folder))
        if plant in KINDS:
            named = {c for s in found if s.kind == KINDS[plant] for c in s.classes}
            # With the shortcut on every class, naming any of them is right.
            right = bool(named & set(targets))
        else:
            targets, share, right = [], 0, all(s.kind == "color" for s in found)
        alarms = "; ".join(f"{s.kind} {s.size:.2f} {' '.join(s.classes)}" for s in found)
        rows.append((data.name, plant, " ".join(targets), share, right, alarms))
        print(*rows[-1], sep=" | ", flush=True)
        write_csv(arguments.output, ["data", "planted", "classes", "share", "right", "found"], rows)
    print(f"Found {sum(row[4] for row in rows[: arguments.planted])} of {arguments.planted}.")
    alarmed = sum(not row[4] for row in rows[arguments.planted :])
    print(f"{alarmed} of {arguments.controls} controls got a duplicate, metadata or region alarm.")


if __name__ == "__main__":
    main()
