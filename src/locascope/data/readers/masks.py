"""Telling masks from the images that they belong to."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from locascope.data.decoding.decode import decode, quiet_decoders
from locascope.data.readers.listing import suffix_of

_MASK = r"(masks?|seg|segmentation|gt|ground_?truth|annotations?|labels?)"
_MASK_NAME = re.compile(rf"(?i)[ _.-]{_MASK}(_\d+)?$|^{_MASK}[ _.-]")
_IMAGE_NAME = re.compile(r"(?i)[_.-](image|img)$")
_MASK_FOLDER = re.compile(
    r"(?i)(\w+[ _-])?(masks|segmentations?|gt|ground[ _-]?truth|annotations|labels)"
)
_LOOKED_AT, _LEAST_FLAT = 12, 0.85


def is_mask_name(name: str) -> bool:
    return bool(_MASK_NAME.search(f"_{name}") or _MASK_NAME.search(f"{name}_"))


def masks_among(root: Path, images: list[str]) -> set[str]:
    """Return the images that are the mask of another: by their name, folder or values."""
    parts = {f: f.removesuffix(".gz").rpartition(".")[0].rpartition("/")[::2] for f in images}
    places = {(folder, _IMAGE_NAME.sub("", stem)) for folder, stem in parts.values()}
    folders = {folder for folder, _ in places}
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
    masks, namesakes = set(), defaultdict(list)
    for file, (folder, stem) in parts.items():
        bare = _MASK_NAME.sub("", stem)
        if bare in stems if folder in of_masks else bare != stem and (folder, bare) in places:
            masks.add(file)
        elif stem:
            namesakes[folder, stem].append(file)
    return masks | _flat_namesakes(root, [files for files in namesakes.values() if files[1:]])


def _flat_namesakes(root: Path, namesakes: list[list[str]]) -> set[str]:
    """Of N.jpg and N.png, those of one suffix are masks if only they are made of flat areas."""
    by_suffix = defaultdict(list)
    for file in (file for files in namesakes for file in files):
        by_suffix[suffix_of(file)].append(file)
    flat = {
        suffix
        for suffix, files in by_suffix.items()
        if np.median([_flat_share(root / f) for f in files[:: -(-len(files) // _LOOKED_AT)]])
        >= _LEAST_FLAT
    }
    return {
        file
        for files in namesakes
        for file in files
        if suffix_of(file) in flat and not set(map(suffix_of, files)) <= flat
    }


def _flat_share(path: Path) -> float:
    with quiet_decoders(), suppress(Exception):  # The survey reports what cannot be read.
        values = decode(path).values
        return float((values[1:] == values[:-1]).all(-1).mean())
    return 0
