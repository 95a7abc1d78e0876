"""What a user should know about a dataset before training on it."""

import hashlib
from pathlib import Path
from typing import Any

from locascope.data.dataset import Data, Split
from locascope.support.errors import InputError
from locascope.support.files import cache_folder, make_output_folder, replacing
from locascope.support.pictures import labelled_sheet
from locascope.support.text import listed

_SHEET_ROWS, _SHEET_COLUMNS = 30, 10
_IMBALANCED = 3


def facts_of(data: Data) -> dict[str, Any]:
    """Return what `locascope inspect --json` prints."""
    facts: dict[str, Any] = {
        "name": data.name,
        "shape": list(data.shape),
        "classes": data.classes,
        "train": len(data.train),
        "val": len(data.val or ()),
        "test": len(data.test),
        "duplicates_across_splits": shared_images(data),
        "notes": list(data.notes),
        "skipped": list(data.skipped),
        "fingerprint": data.fingerprint,
    }
    findings = [
        f"{count:,} {split} images are also in the training split, which flatters any score."
        for split, count in facts["duplicates_across_splits"].items()
        if count
    ] or ["No test image is a copy of a training image."]
    if data.skipped:
        findings.append(f"{len(data.skipped):,} unreadable images were skipped.")
    if not data.classes:
        return facts | {"targets": _target_ranges(data), "findings": findings}

    tallies = {
        name: split.labels.bincount(minlength=len(data.classes)).tolist()
        for name, split in data.splits.items()
    }
    counts = {
        name: {split: tally[index] for split, tally in tallies.items()}
        for index, name in enumerate(data.classes)
    }
    imbalance = max(tallies["train"]) / min(filter(None, tallies["train"]))
    if imbalance >= _IMBALANCED:
        findings.append(
            f"The largest class has {imbalance:.1f} times the training images of the smallest. "
            "Plain accuracy will favour it; `probe` uses balanced accuracy."
        )
    for split in ("train", "test"):
        if absent := [name for name in data.classes if not counts[name][split]]:
            findings.append(f"Classes with no {split} images: {listed(absent)}.")
    return facts | {"counts": counts, "imbalance": round(imbalance, 3), "findings": findings}


def write_contact_sheet(data: Data, path: Path | None = None) -> Path:
    """Draw training images as networks get them: a row for each class, or for each target range."""
    path = path or cache_folder() / "sheets" / f"{data.fingerprint[:16]}.png"
    if path.suffix.casefold() not in (".png", ".jpg", ".jpeg"):
        raise InputError(
            f"The contact sheet is a picture. Give a name that ends in .png, not {path}."
        )
    labels = data.train.labels
    if data.classes:
        shown = labels.unique()[:_SHEET_ROWS].tolist()
        groups = [(data.classes[label], (labels == label).nonzero()[:, 0]) for label in shown]
    else:
        fifths = labels[:, 0].argsort().chunk(5)
        groups = [
            (f"{labels[part[0], 0]:.3g} to {labels[part[-1], 0]:.3g}", part) for part in fifths
        ]
    rows = []
    for name, members in groups:
        spread = members[:: max(1, len(members) // _SHEET_COLUMNS)][:_SHEET_COLUMNS]
        rows.append((name, data.train.images[spread].numpy()))
    make_output_folder(path.parent)
    with replacing(path) as temporary:
        labelled_sheet(rows).save(temporary)
    return path


def shared_images(data: Data) -> dict[str, int]:
    """Count the images of each other split that the training split has too."""

    def digests(split: Split) -> list[bytes]:
        return [hashlib.sha256(image.tobytes()).digest()[:12] for image in split.images.numpy()]

    trained = set(digests(data.train))
    others = {name: split for name, split in data.splits.items() if name != "train"}
    return {name: sum(map(trained.__contains__, digests(split))) for name, split in others.items()}


def _target_ranges(data: Data) -> dict[str, dict[str, float]]:
    return {
        name: {
            "least": column.min().item(),
            "mean": column.mean().item(),
            "greatest": column.max().item(),
            "deviation": column.std(correction=0).item(),
        }
        for name, column in zip(data.targets, data.train.labels.T, strict=True)
    }
