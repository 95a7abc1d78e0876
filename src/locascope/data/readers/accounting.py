"""Checking a reading of a folder against all of its files, so that no guess goes unnoticed."""

import re
from collections import Counter
from pathlib import Path

from locascope.data.readers.listing import is_image, suffix_of
from locascope.data.source import Sample, plain_text, split_named, split_of, words_of
from locascope.support.errors import InputError
from locascope.support.text import listed

WAYS_IN = "`locascope inspect DATA --table FILE.csv` writes a table to edit and give with --labels."

_MASK = r"(masks?|seg|segmentation|gt|ground_?truth|annotations?|labels?)"
_MASK_NAME = re.compile(rf"(?i)[ _.-]{_MASK}(_\d+)?$|^{_MASK}[ _.-]")
_MASK_FOLDER = re.compile(
    r"(?i)(\w+[ _-])?(masks|segmentations?|gt|ground[ _-]?truth|annotations|labels)"
)
_STORAGE = re.compile(
    r"(?i)(.*[\W_])?(images?|imgs?|jpegimages|masks)([\W_\d].*)?|"
    r"(.*[\W_])?(part|batch|shard|fold|chunk)[\W_]*\d+"
)
_VERSIONS = {
    *("color", "colour", "gray", "grey", "grayscale", "greyscale", "segmented", "raw", "original"),
    *("augmented", "processed", "preprocessed", "resized", "cropped", "thumbnails", "v1", "v2"),
}


def masks_among(images: list[str]) -> set[str]:
    """Return the images that are named as the mask of another, or lie in a folder of such."""
    parts = {file: file.rpartition(".")[0].rpartition("/")[::2] for file in images}
    places, folders = set(parts.values()), {folder for folder, _ in parts.values()}
    storage = {f.rpartition("/")[0] for f in folders if re.search(r"(?i)(^|/)(images?|imgs?)$", f)}

    def holds_masks(folder: str) -> bool:
        above, _, name = folder.rpartition("/")
        # A class can be called "mask", but is then not beside "images".
        is_class = re.match(r"(?i)(no|not|non|with|without)[ _-]", name)
        return not is_class and (
            any(map(_MASK_FOLDER.fullmatch, folder.split("/")))
            or (name.casefold() in ("mask", "label") and above in storage)
        )

    of_masks = set(filter(holds_masks, folders))
    if any(re.search(r"(?i)(no|without)[ _-]?masks", folder) for folder in folders):
        of_masks = set()
    stems = {stem for folder, stem in places if folder not in of_masks}
    masks = set()
    for file, (folder, stem) in parts.items():
        bare = _MASK_NAME.sub("", stem)
        if bare in stems if folder in of_masks else bare != stem and (folder, bare) in places:
            masks.add(file)
    return masks


def doubt_about(classes: set[str]) -> str | None:
    """Say what these folders look like, if not like classes."""
    splits = [split_named(name) for name in classes]
    if len(set(splits) - {None}) > 1 and "train" in splits:
        return "splits"
    if all(map(_STORAGE.fullmatch, classes)):
        return "places to store files"
    return None


def check_classes(root: Path, classes: list[str], samples: list[Sample]) -> list[str]:
    """Stop if the class folders seem to be something else. Return notes on lesser doubts."""
    inner: dict[int, set[str]] = {}
    for label, folder in {(sample.label, sample.name.rpartition("/")[0]) for sample in samples}:
        parts = folder.split("/")
        below = parts[parts.index(classes[label]) + 1 :] if classes[label] in parts else []
        inner.setdefault(label, set()).update(n for n in below[:1] if not split_named(n))
    shared = sorted(set.intersection(*inner.values()))
    is_mirrored = len(shared) > 1 and all(len(names) == len(shared) for names in inner.values())
    doubt = doubt_about(set(classes))
    if is_mirrored and any(_VERSIONS & set(words_of(name)) for name in classes):
        doubt = (
            f"versions of one set, each with the classes {listed(shared, 3)}. Give one of them as "
            "the data"
        )
    if doubt:
        raise InputError(
            f"The folders {listed(classes)} in {root} look like {doubt}. If they are the classes, "
            f"say --labels folders. {WAYS_IN}"
        )
    if is_mirrored:
        return [
            f"Every class has the same folders inside: {listed(shared)}. If those are the classes, "
            "give one top folder as the data."
        ]
    return []


def account_for(
    root: Path, files: list[str], samples: list[Sample], masks: set[str], unused: list[str]
) -> list[str]:
    """Say what became of each file that is no sample. `unused` tables name none of the images."""
    used = {sample.id or sample.name for sample in samples}
    left = [
        name
        for file in files
        if is_image(file) and file not in masks and (name := plain_text(file)) not in used
    ]
    has_split = len({sample.split or "train" for sample in samples}) > 1
    for table in () if has_split else unused:
        tells_of_split = {"split", "splits", "partition"} & set(words_of(table.rpartition("/")[2]))
        if tells_of_split and (root / table).read_bytes().count(b"\n") >= len(samples) / 2:
            raise InputError(
                f"{root / table} looks like a split, but names no image, so it cannot be used. To "
                f"have a split made, say --labels folders or give the labels' table. {WAYS_IN}"
            )
    trained = [file for file in left if split_of(file.rpartition("/")[0]) == "train"]
    if len(trained) > len(samples) and not any(s.split in ("train", None) for s in samples):
        raise InputError(
            f"The {len(trained):,} training images of {root}, such as {trained[0]}, have no "
            "labels, "
            f"though other images have. Give one table for them all with --labels. {WAYS_IN}"
        )
    notes = []
    if left:
        notes.append(
            f"{len(left):,} images have no label, being in no class folder or table, and were left "
            f"out: {listed(left, 3)}."
        )
    if masks:
        notes.append(
            f"{len(masks):,} masks of other images were left out, such as {plain_text(min(masks))}."
        )
    if unused:
        notes.append(f"Tables that were not used: {listed(map(plain_text, unused))}.")
    return notes


def passed_over(files: list[str]) -> list[str]:
    others = Counter(suffix_of(file) or "no suffix" for file in files if not is_image(file))
    kinds = listed(f"{count:,} ({plain_text(kind)})" for kind, count in others.most_common())
    return [f"Files that are not images were passed over: {kinds}."] if others else []
