"""From a source to a dataset: survey and label it, and say what was done."""

import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from locascope.data import store
from locascope.data.dataset import Columns, Dataset
from locascope.data.labels import codes_among, hidden_among, interpret
from locascope.data.options import LoadOptions
from locascope.data.paths import path_columns
from locascope.data.reviewed import doubted_and_moved, first_labels, first_split
from locascope.data.source import DROPPED, RECORDING, Sample, Source
from locascope.data.survey import Known, Sizing, Survey, Surveyed
from locascope.data.target import Classes, Numbers
from locascope.support.errors import InputError
from locascope.support.text import listed, sides_text


def build(
    source: Source,
    name: str,
    options: LoadOptions,
    folder: Path,
    passing: Path,
    wanted: Callable[[int], Sizing | None],
    known: Known | None = None,
) -> Dataset:
    """Its thumbnails go into `folder`. The `wanted` sizing is decoded too, into `passing`."""
    samples, dropped = _with_doubted(source.samples, options)
    samples, left_out = _without_other_splits(samples)
    with tempfile.TemporaryFile(dir=folder) as scratch:
        survey = Survey(samples, wanted, options.axes, scratch, known or {})
        found, skipped = survey.run(skip_unreadable=options.skip_unreadable)
        if not found:
            raise InputError(f"No sample could be read. {listed(skipped, 1)}".strip())
        if odd := [e for e in found if len(e.metadata.size) != len(found[0].metadata.size)]:
            raise InputError(
                f"{found[0].sample.name} is {sides_text(found[0].metadata.size)}, but "
                f"{odd[0].sample.name} is {sides_text(odd[0].metadata.size)}. Reshape them alike."
            )
        if odd := [e for e in found if e.metadata.names != found[0].metadata.names]:
            raise InputError(
                f"{found[0].sample.name} and {odd[0].sample.name} hold different series. Give "
                "every case the same ones."
            )
        if survey.left_out:
            files = listed(sorted(survey.left_out), 3)
            left_out.append(f"Left out of their series, as scouts or as no images: {files}.")
        if options.axes not in (None, axes := len(found[0].metadata.size)):
            raise InputError(f"{found[0].sample.name} has {axes} axes. Leave --axes out.")
        for leave_out in (hidden_among, codes_among):
            gone, notes = leave_out([entry.sample for entry in found], source, options)
            found = [entry for entry, is_gone in zip(found, gone, strict=True) if not is_gone]
            left_out += notes
        samples = [entry.sample for entry in found]
        labels = interpret(samples, source, options)
        sizings = survey.sizings(axes)
        thumbnails = _stored(survey, found, 0, folder / "thumbnails.npy")
        decoded = {s: _stored(survey, found, 1, passing / "decoded.npy") for s in sizings[1:]}
    splits, notes = _given_splits(samples)
    target = Classes(labels.classes) if labels.classes else Numbers(labels.targets)
    columns = _columns(samples, labels.classes, options, is_windowed=source.is_windowed)
    value_map, contents = vars(survey).get("value_map"), [sample.content for sample in samples]
    return Dataset(
        name=source.known_as or name,
        options=options,
        ids=np.array([sample.key for sample in samples], object),
        labels=labels.values,
        target=target,
        first_labels=first_labels(samples, labels.values, target),
        is_dropped=np.array([sample.key in dropped for sample in samples]),
        given_splits=splits,
        columns=columns,
        is_windowed=source.is_windowed,
        is_split_ours=source.is_split_ours,
        metadata=[entry.metadata for entry in found],
        digests=np.frombuffer(b"".join(e.digest for e in found), np.uint8).reshape(len(found), -1),
        value_map=value_map,
        notes=[*source.notes, *labels.notes, *notes, *([value_map.note] if value_map else [])],
        left_out=[*source.left_out, *left_out, *labels.warnings],
        skipped=skipped,
        known_as=source.known_as,
        thumbnails=torch.from_numpy(thumbnails),
        decoded=decoded,
        contents=lambda: contents,
    )


def _with_doubted(samples: list[Sample], options: LoadOptions) -> tuple[list[Sample], set[str]]:
    """Put doubted samples back into their first split. Also return the keys of the dropped ones."""
    if not (options.for_scoring and any(sample.review for sample in samples)):
        return samples, set()
    restored, dropped = list(samples), set()
    for row in np.flatnonzero(doubted_and_moved(samples)):
        if not isinstance((sample := samples[row]).content, Exception):  # Its file may be gone.
            restored[row] = sample._replace(split=first_split(sample))
            dropped |= {sample.key} if sample.split == DROPPED else set()
    return restored, dropped


def _without_other_splits(samples: list[Sample]) -> tuple[list[Sample], list[str]]:
    """Beside a split called test, one called id_test is another split and no part of it."""
    counts = Counter(sample.split for sample in samples if sample.split)
    others = [
        split
        for split in counts
        if " " in split and (split.partition(" ")[0] in counts or "unlabel" in split)
    ]
    notes = [
        f"{counts[split]:,} samples were left out, since {split!r} is a split of its own."
        for split in others
    ]
    if counts[DROPPED]:
        notes.append(f"Left out, since the table marks them as dropped: {counts[DROPPED]:,}.")
    return [sample for sample in samples if sample.split not in (DROPPED, *others)], notes


def _given_splits(samples: list[Sample]) -> tuple[np.ndarray, list[str]]:
    """Return each sample's split, all `train` if none is for testing, and what was done."""
    splits, notes = np.array([sample.side or "train" for sample in samples], dtype="U5"), []
    parts = sorted({sample.split for sample in samples if sample.split})
    for side in np.unique(splits):
        if len(joined := [part for part in parts if part.startswith(side)]) > 1:
            notes.append(f"The splits {listed(map(repr, joined))} were taken together.")
    if "train" not in splits:
        notes.append("There is no training split, so all samples are pooled.")
        splits[:] = "train"
    if "test" not in splits and "val" in splits:
        notes.append("There is no test split, so the validation split serves as one.")
        splits[splits == "val"] = "test"
    return splits, notes


def _columns(
    samples: list[Sample], classes: list[str], options: LoadOptions, *, is_windowed: bool
) -> Columns:
    ids = [sample.columns[RECORDING] if is_windowed else sample.key for sample in samples]
    columns = path_columns(ids, classes)
    if options.group == "folder":
        columns["folder"] = np.array([name.rpartition("/")[0] for name in ids])
    for name in dict.fromkeys(name for sample in samples for name in sample.columns):
        columns[name] = np.array([sample.columns.get(name, "") for sample in samples], object)
    return columns


def _stored(survey: Survey, found: list[Surveyed], number: int, path: Path) -> np.ndarray:
    """Write one sizing of every sample to a file. Grey among colour, or mono, is repeated."""
    largest = max(found, key=lambda entry: entry.places[number][1])
    shape = largest.places[number][1]

    def pieces() -> Iterator[bytes]:
        for entry in found:
            offset, own = entry.places[number]
            if own[1:] != shape[1:] or (own[0] != shape[0] and (own[0] > 1 or shape[0] > 3)):
                hint = "Choose a size." if own[0] == shape[0] else "Give all the same channels."
                raise InputError(
                    f"{entry.sample.name} has the shape {own} (channels first), but "
                    f"{largest.sample.name} has {shape}. {hint}"
                )
            survey.scratch.seek(offset)
            yield survey.scratch.read(math.prod(own)) * (shape[0] // own[0])

    store.write_images(path, (len(found), *shape), pieces())
    return store.mapped(path)
