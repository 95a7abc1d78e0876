"""Write datasets that strain a probe's time and memory, for `real_data.py` to probe.

python benchmarks/heavy.py DIR
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

RANDOM = np.random.default_rng(0)


def arrays(path: Path, count: int, shape: tuple[int, ...], classes: int) -> None:
    """Noise with a faint tint for each class."""
    labels = np.arange(count) % classes
    images = RANDOM.integers(200, size=(count, *shape), dtype=np.uint8)
    images += RANDOM.integers(55, size=(classes, 1, 1, shape[-1]), dtype=np.uint8)[labels]
    np.savez(path, images=images, labels=labels, classes=np.arange(classes).astype(str))


def photographs(root: Path, count: int) -> None:
    """24-megapixel JPEGs of about 7 MB, each a different smooth field under one grain."""
    grain = RANDOM.integers(16, size=(4000, 6000, 1), dtype=np.uint8)
    for number in range(count):
        field = RANDOM.integers(180, size=(20, 30, 3), dtype=np.uint8) + np.uint8(40 * (number % 2))
        pixels = np.asarray(Image.fromarray(field).resize((6000, 4000), Image.Resampling.BILINEAR))
        (folder := root / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels + grain).save(folder / f"{number}.jpg", quality=90)


if __name__ == "__main__":
    (out := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    arrays(out / "200-channels.npz", 3000, (32, 32, 200), 4)
    arrays(out / "1000-classes.npz", 20_000, (32, 32, 3), 1000)
    arrays(out / "500000-images.npz", 500_000, (32, 32, 3), 10)
    photographs(out / "24-megapixels", 160)
