"""Telling masks from the images and scans that they belong to, by name or by content."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from locascope.data.decoding.decode import decode, quiet_decoders
from locascope.data.readers.listing import SOUND_SUFFIXES, is_scan, stem_of, suffix_of
from locascope.data.source import words_of

_MASK = r"(masks?|d?seg|segmentation|gt|ground_?truth|annotations?|labels?)"
_MASK_NAME = re.compile(rf"(?i)[ _.-]{_MASK}(_\d+)?$|^{_MASK}[ _.-]")
_IMAGE_NAME = re.compile(r"(?i)[_.-](image|img|0000)$")
_MASK_FOLDER = re.compile(
    r"(?i)(\w+[ _-])?(masks|segmentations?|gt|ground[ _-]?truth|annotations|labels(tr|ts)?)"
)
_IMAGE_FOLDER = re.compile(r"(?i)(^|/)(images?|imgs?|volumes|scans)(tr|ts)?$")
_LOOKED_AT, _MOST_VALUES, _LEAST_FLAT, _LEAST_FLAT_INSIDE = 5, 128, 0.8, 0.4


def is_mask_name(name: str) -> bool:
    return bool(_MASK_NAME.search(f"_{name}") or _MASK_NAME.search(f"{name}_"))


def masks_among(root: Path, images: list[str]) -> set[str]:
    """Return the images that are the mask of another."""
    named = _by_name(images)
    return named | _by_content(root, [file for file in images if file not in named])


def _by_name(images: list[str]) -> set[str]:
    parts = {file: (file.rpartition("/")[0], stem_of(file)) for file in images}
    places = {(folder, _IMAGE_NAME.sub("", stem)) for folder, stem in parts.values()}
    folders = {folder for folder, _ in places}
    storage = {folder.rpartition("/")[0] for folder in folders if _IMAGE_FOLDER.search(folder)}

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
    of_scans = {parts[f][0] for f in filter(is_scan, images) if not is_mask_name(parts[f][1])}

    def is_mask(folder: str, stem: str) -> bool:
        bare = _MASK_NAME.sub("", stem)
        if folder in of_masks:
            return bare in stems
        return (
            is_mask_name(stem) if folder in of_scans else bare != stem and (folder, bare) in places
        )

    return {file for file, place in parts.items() if is_mask(*place)}


def _by_content(root: Path, images: list[str]) -> set[str]:
    """Files that are named alike are masks if they are label maps, and each has a partner.

    A partner has the same number, and lies in the same folder or in one of images beside it.
    """
    folders = {file.rpartition("/")[0] for file in images}
    storage = {folder.rpartition("/")[0] for folder in folders if _IMAGE_FOLDER.search(folder)}
    words = {folder: set(words_of(folder)) for folder in folders}
    kinds, kinds_at, places = defaultdict(list), defaultdict(set), {}
    for file in images:
        folder = file.rpartition("/")[0]
        name = " ".join(word for word in words_of(stem_of(file)) if word not in words[folder])
        above, _, own = folder.rpartition("/")
        home, own = (above, own) if above in storage else (folder, "")
        kinds[kind := (own, re.sub(r"\d+", "", name), suffix_of(file))].append(file)
        places[file] = home, "".join(re.findall(r"\d+", name)[:1])
        kinds_at[places[file]].add(kind)
        if is_scan(file):  # A case's mask has no number, while its contrasts may, as T1 does.
            kinds_at[home, ""].add(kind)
    paired = {
        kind
        for kind, files in kinds.items()
        if kind[2] not in SOUND_SUFFIXES
        and all(len(kinds_at[places[f]]) > 1 for f in files)
        # A lone picture without a number meets other such pictures by chance.
        and (len(files) > 1 or is_scan(files[0]))
    }
    flat = {
        kind
        for kind in paired
        if all(is_label_map(root / f) for f in kinds[kind][:: -(-len(kinds[kind]) // _LOOKED_AT)])
    }
    return {file for kind in flat for file in kinds[kind] if kinds_at[places[file]] - flat}


def is_label_map(path: Path) -> bool:
    """It is made of flat areas with a few values, outside its background too."""
    with quiet_decoders(), suppress(Exception):  # The survey reports what cannot be read.
        values = decode(path).values
        is_flat = (values[1:] == values[:-1]).all(-1)
        if values.ndim < 3 or is_flat.mean() < _LEAST_FLAT:
            return False
        levels, counts = np.unique(values[..., 0], return_counts=True)
        inside = is_flat[values[1:, ..., 0] != levels[counts.argmax()]]
        return len(levels) <= _MOST_VALUES and inside.sum() >= _LEAST_FLAT_INSIDE * len(inside)
    return False
