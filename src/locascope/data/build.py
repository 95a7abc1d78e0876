"""From a source to a stored dataset: decode, label, split, and say what was done."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data import store
from locascope.data.labels import Labels, hidden_among, interpret
from locascope.data.limits import check_room
from locascope.data.options import LoadOptions
from locascope.data.source import SPLITS, Sample, Source, split_named
from locascope.data.splitting import choose_test
from locascope.data.spool import Spool, Spooled, fill
from locascope.support.errors import InputError
from locascope.support.text import listed


def build(source: Source, options: LoadOptions, folder: Path) -> None:
    """Write the dataset into `folder`, holding only a few images in memory."""
    if source.count and options.size:
        check_room(folder, 2 * source.count * 3 * options.size[0] * options.size[1])
    with tempfile.TemporaryFile(dir=folder) as scratch:
        spool = Spool(scratch)
        fill(spool, source, options)
        if not spool.entries:
            raise InputError(f"No image could be read. {listed(spool.skipped, 1)}".strip())
        hidden, hidden_notes = hidden_among([entry.sample for entry in spool.entries])
        spool.entries = [
            entry for entry, gone in zip(spool.entries, hidden, strict=True) if not gone
        ]
        shape = spool.common_shape()
        labels = labels_of([entry.sample for entry in spool.entries], source, options)
        splits, split_notes = _assign_splits(spool.entries, labels, options)
        is_given = "test" in given_splits([entry.sample for entry in spool.entries], options)[0]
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
        notes=[
            *source.notes,
            *hidden_notes,
            *pixel_notes(spool, options),
            *labels.notes,
            *split_notes,
        ],
        skipped=spool.skipped,
        known_as=source.known_as,
        records=records,
        made_split=None if is_given else (options.test_share, options.seed),
        value_range=spool.deep_range() if any(entry.deep for entry in spool.entries) else None,
    )


def given_splits(samples: list[Sample], options: LoadOptions) -> tuple[np.ndarray, list[str]]:
    """Return each sample's split, all `train` if none is for testing, and what was done."""
    splits = np.array([sample.split or "train" for sample in samples], dtype="U5")
    if options.group and not any(sample.group for sample in samples):
        raise InputError(f"The data has no groups called {options.group!r}. Give them in a table.")
    notes = []
    if "train" not in splits:
        notes.append("There is no training split, so all images are pooled.")
        splits[:] = "train"
    if "test" not in splits and "val" in splits:
        notes.append("There is no test split, so the validation split serves as one.")
        splits[splits == "val"] = "test"
    return splits, notes


def labels_of(samples: list[Sample], source: Source, options: LoadOptions) -> Labels:
    if options.label and not source.columns:
        raise InputError("The data has no table to choose a --label from. Give one with --labels.")
    labels = interpret(samples, source, options.numeric)
    if len(labels.classes) == 1:
        raise InputError(
            f"Every image has the label {labels.classes[0]!r}. Choose another column or table."
        )
    return labels


def _assign_splits(
    entries: list[Spooled], labels: Labels, options: LoadOptions
) -> tuple[np.ndarray, list[str]]:
    samples = [entry.sample for entry in entries]
    (splits, notes), groups = given_splits(samples, options), [sample.group for sample in samples]
    if "test" not in splits:
        digests = [entry.digest for entry in entries]
        share, seed = options.test_share, options.seed
        splits[choose_test(labels.values, digests, groups, share=share, seed=seed)] = "test"
        together = "Exact duplicates and groups" if any(groups) else "Exact duplicates"
        notes.append(
            f"No test split was given, so {np.mean(splits == 'test'):.0%} of the images were set "
            f"aside, stratified, with seed {seed}. {together} stay on one side."
        )
    return splits, [*notes, *straddling([entry.sample for entry in entries], labels, splits)]


def straddling(samples: list[Sample], labels: Labels, splits: np.ndarray) -> list[str]:
    """Point out groups, or what seem to be groups, that are on both sides of the split."""
    groups = [sample.group for sample in samples]
    if not any(groups):
        ids = [sample.id or sample.name for sample in samples]
        return _folder_notes(ids, labels, splits if "test" in splits else None)
    sides = [{groups[i] for i in np.flatnonzero(splits == split)} for split in ("train", "test")]
    shared = sorted(group for group in sides[0] & sides[1] if group)
    return [f"The given split has groups on both sides: {listed(shared)}."] if shared else []


def _folder_notes(ids: list[str], labels: Labels, splits: np.ndarray | None) -> list[str]:
    """Point out folders within the classes, as of videos, if they are on both sides or will be."""
    sides: dict[tuple[Any, str], set[Any]] = {}
    for row, name in enumerate(ids):
        if (
            len(parts := name.split("/")) > 1
            and parts[-2] not in labels.classes
            and not split_named(parts[-2])
        ):
            label = labels.values[row] if labels.classes else None
            sides.setdefault((label, parts[-2]), set()).add(row if splits is None else splits[row])
    shared = [name for (_, name), found in sides.items() if len(found) > 1]
    if len(set(shared)) < 3 or len(sides) <= len(labels.classes):
        return []
    return [
        f"{len(shared):,} folders, such as {shared[0]}, have images on both sides of the split. If "
        "each holds one video, patient or scene, keep them whole with --group folder."
    ]


def pixel_notes(spool: Spool, options: LoadOptions) -> list[str]:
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
    if (channels := spool.entries[0].shape[0]) > 4:
        notes.append(
            f"The {channels} channels are taken as bands of one flat image. If they are slices of "
            "a "
            "volume or frames, note that nothing is scrambled or measured along them."
        )
    if all(max(size) >= 8 * min(size) for size in spool.original_sizes):
        height, width = min(spool.original_sizes)
        notes.append(
            f"At {height}x{width}, these look like signals. They are taken as flat images, whose "
            "rows are neighbours, and a square --size squeezes them."
        )
    if any(entry.deep for entry in spool.entries):
        low, high = spool.deep_range()
        notes.append(f"Values from {low:g} to {high:g} were scaled to 8 bits, all images alike.")
    return notes
