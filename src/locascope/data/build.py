"""From a source to a stored dataset: decode, label, split, and say what was done."""

import tempfile
from pathlib import Path

import numpy as np

from locascope.data import store
from locascope.data.labels import Labels, interpret
from locascope.data.limits import check_room
from locascope.data.options import LoadOptions
from locascope.data.source import SPLITS, Source
from locascope.data.splitting import choose_test
from locascope.data.spool import Spool, Spooled, fill
from locascope.support.errors import InputError
from locascope.support.text import listed


def build(source: Source, options: LoadOptions, folder: Path) -> None:
    """Write the dataset into `folder`, holding only a few images in memory."""
    if options.label and not source.columns:
        raise InputError("The data has no table to choose a --label from. Give one with --labels.")
    if source.count and options.size:
        check_room(folder, 2 * source.count * 3 * options.size[0] * options.size[1])
    with tempfile.TemporaryFile(dir=folder) as scratch:
        spool = Spool(scratch)
        fill(spool, source, options)
        if not spool.entries:
            raise InputError(f"No image could be read. {listed(spool.skipped, 1)}".strip())
        shape = spool.common_shape()
        labels = interpret([entry.sample for entry in spool.entries], source, options.numeric)
        if len(labels.classes) == 1:
            raise InputError(
                f"Every image has the label {labels.classes[0]!r}. Choose another column or table."
            )
        splits, split_notes = _assign_splits(spool.entries, labels, options)
        records = {}
        for split in SPLITS:
            if len(members := np.flatnonzero(splits == split)):
                entries = [spool.entries[index] for index in members]
                records[split] = [entry.record for entry in entries]
                images = spool.images(entries, shape[0])
                store.write_images(store.images_path(folder, split), (len(members), *shape), images)
                np.save(store.labels_path(folder, split), labels.values[members])
    store.write_description(
        folder,
        classes=labels.classes,
        targets=labels.targets,
        notes=[*source.notes, *_pixel_notes(spool, options), *labels.notes, *split_notes],
        skipped=spool.skipped,
        known_as=source.known_as,
        records=records,
        value_range=spool.deep_range() if any(entry.deep for entry in spool.entries) else None,
    )


def _assign_splits(
    entries: list[Spooled], labels: Labels, options: LoadOptions
) -> tuple[np.ndarray, list[str]]:
    splits = np.array([entry.sample.split or "train" for entry in entries], dtype="U5")
    groups = [entry.sample.group for entry in entries]
    if options.group and not any(groups):
        raise InputError(f"The data has no groups called {options.group!r}. Give them in a table.")
    notes = []
    if "train" not in splits:
        notes.append("There is no training split, so all images are pooled.")
        splits[:] = "train"
    if "test" not in splits and "val" in splits:
        notes.append("There is no test split, so the validation split serves as one.")
        splits[splits == "val"] = "test"
    if "test" not in splits:
        digests = [entry.digest for entry in entries]
        share, seed = options.test_share, options.seed
        splits[choose_test(labels.values, digests, groups, share=share, seed=seed)] = "test"
        together = "Exact duplicates and groups" if any(groups) else "Exact duplicates"
        notes.append(
            f"No test split was given, so {np.mean(splits == 'test'):.0%} of the images were set "
            f"aside, stratified, with seed {seed}. {together} stay on one side."
        )
    sides = [{groups[i] for i in np.flatnonzero(splits == split)} for split in ("train", "test")]
    if shared := sorted(group for group in sides[0] & sides[1] if group):
        notes.append(f"The given split has groups on both sides: {listed(shared)}.")
    return splits, notes


def _pixel_notes(spool: Spool, options: LoadOptions) -> list[str]:
    notes = []
    if options.size is not None and spool.original_sizes != {options.size}:
        ordered = sorted(spool.original_sizes, key=lambda size: size[0] * size[1])
        sizes = " up to ".join(dict.fromkeys(f"{h}x{w}" for h, w in (ordered[0], ordered[-1])))
        height, width = options.size
        if options.fit == "crop":
            small = any(h < height or w < width for h, w in ordered)
            remark = "; smaller images were enlarged" if small else ""
            notes.append(f"Cropped from {sizes} to the central {height}x{width}{remark}.")
        else:
            shrunk = any(h > height or w > width for h, w in ordered)
            remark = ", which erases finer texture (--fit crop keeps it)" if shrunk else ""
            notes.append(f"Resized from {sizes} to {height}x{width}{remark}.")
    if any(entry.deep for entry in spool.entries):
        low, high = spool.deep_range()
        notes.append(f"Values from {low:g} to {high:g} were scaled to 8 bits, all images alike.")
    return notes
