"""Write datasets that strain a probe's time and memory, for `real_data.py` to probe.

    python benchmarks/heavy.py DIR

They take 14 GB.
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


def volumes(root: Path, count: int) -> None:
    """NIfTI files of 128 voxels a side, in 16 bits. The class is the direction of a grain."""
    import nibabel

    noise = RANDOM.integers(200, size=(192, 192, 192), dtype=np.int16)
    grains = [noise + np.roll(noise, 1, axis) + np.roll(noise, 2, axis) for axis in (0, 1)]
    for number in range(count):
        field = (
            RANDOM.integers(300, size=(8, 8, 8), dtype=np.int16)
            .repeat(16, 0)
            .repeat(16, 1)
            .repeat(16, 2)
        )
        grain = grains[number % 2][tuple(slice(at, at + 128) for at in RANDOM.integers(64, size=3))]
        (folder := root / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(field + grain, np.eye(4)), folder / f"{number}.nii")


def sounds(root: Path, count: int) -> None:
    """Ten seconds each at 16 kHz: noise, with a tone near the class's pitch."""
    import soundfile

    times = np.arange(160_000) / 16_000
    for number in range(count):
        tone = np.sin(2 * np.pi * RANDOM.uniform(400, 600) * (1 + number % 4) * times)
        (folder := root / "abcd"[number % 4]).mkdir(parents=True, exist_ok=True)
        soundfile.write(
            folder / f"{number}.wav", 0.1 * (tone + RANDOM.normal(size=len(times))), 16_000
        )


if __name__ == "__main__":
    (out := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    arrays(out / "200-channels.npz", 3000, (32, 32, 200), 4)
    arrays(out / "1000-classes.npz", 20_000, (32, 32, 3), 1000)
    arrays(out / "500000-images.npz", 500_000, (32, 32, 3), 10)
    photographs(out / "24-megapixels", 160)
    volumes(out / "2000-volumes", 2000)
    sounds(out / "10-hours", 3600)
