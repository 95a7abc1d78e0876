"""From a source to a dataset: survey and label it, and say what was done."""

import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from locascope.data import store
from locascope.data.account import Entry, left_out, notes_in, used
from locascope.data.dataset import Columns, Dataset
from locascope.data.labels import interpret
from locascope.data.options import LoadOptions
from locascope.data.paths import path_columns
from locascope.data.reviewed import doubted_and_moved, first_labels, first_split
from locascope.data.source import DROPPED, RECORDING, Sample, Source
from locascope.data.survey import Known, Sizing, Survey, Surveyed
from locascope.data.unlabelled import without_codes, without_hidden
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
    samples, account = _without_other_splits(samples)
    with tempfile.TemporaryFile(dir=folder) as scratch:
        survey = Survey(samples, wanted, options.axes, scratch, known or {})
        if source.value_map:
            survey.value_map = source.value_map
        found, skipped = survey.run(skip_unreadable=options.skip_unreadable)
        if not found:
            raise InputError(f"No sample could be read. {listed(skipped, 1)}".strip())
        account += left_out("samples", "as unreadable", skipped, note="")
        axes = _checked_axes(found, source, options)
        by_sample = {id(entry.sample): entry for entry in found}
        samples, hidden = without_hidden([entry.sample for entry in found])
        labels = interpret(samples, source, options)
        samples, coded = without_codes(samples, labels.target.targets, labels.values)
        labels = interpret(samples, source, options) if coded else labels
        found, sizings = [by_sample[id(sample)] for sample in samples], survey.sizings(axes)
        thumbnails = _stored(survey, found, 0, folder / "thumbnails.npy")
        decoded = {s: _stored(survey, found, 1, passing / "decoded.npy") for s in sizings[1:]}
    splits, notes = _given_splits(samples)
    notes += [f"{listed(sorted(keys), 3)} {remark}." for remark, keys in survey.remarks.items()]
    account += left_out("files", "as scouts or as no images", sorted(survey.left_out))
    account = [
        *source.account,
        *used("samples", "as data", len(samples)),
        *account,
        *hidden,
        *coded,
    ]
    metadata, target = [entry.metadata for entry in found], labels.target
    if source.channels:
        metadata = [each._replace(names=source.channels, units=source.units) for each in metadata]
    if not any(entry.kind == "channels" and entry.is_used for entry in account):
        account += used("channels", "as values", metadata[0].names or thumbnails.shape[1])
    columns = _columns(samples, target.classes, options, is_windowed=source.is_windowed)
    value_map, contents = vars(survey).get("value_map"), [sample.content for sample in samples]
    dataset = Dataset(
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
        events=source.events,
        value_columns=source.value_columns,
        is_split_ours=source.is_split_ours,
        metadata=metadata,
        digests=np.frombuffer(b"".join(e.digest for e in found), np.uint8).reshape(len(found), -1),
        value_map=value_map,
        notes=[*source.notes, *labels.notes, *notes, *([value_map.note] if value_map else [])],
        left_out=list(
            dict.fromkeys(
                [
                    *notes_in(account),
                    *source.warnings,
                    *labels.warnings,
                    *_of_namesakes(found, source),
                ]
            )
        ),
        account=account,
        skipped=skipped,
        known_as=source.known_as,
        thumbnails=torch.from_numpy(thumbnails),
        decoded=decoded,
        contents=lambda: contents,
    )
    return replace(dataset, account=_with_time(dataset) if axes == 1 else account)


def _checked_axes(found: list[Surveyed], source: Source, options: LoadOptions) -> int:
    """Return the number of axes, having checked that all samples are of one kind."""
    first, names = found[0], found[0].metadata.names
    if odd := [e for e in found if len(e.metadata.size) != len(first.metadata.size)]:
        raise InputError(
            f"{first.sample.name} is {sides_text(first.metadata.size)}, but "
            f"{odd[0].sample.name} is {sides_text(odd[0].metadata.size)}. Reshape them alike."
        )
    for entry in (e for e in found if e.metadata.names != names):
        # The bands of a TIFF are often named after their file, which says nothing of their order.
        if entry.metadata.format != "TIFF" or sorted(entry.metadata.names) == sorted(names):
            raise InputError(
                f"{first.sample.name} and {entry.sample.name} hold different series or bands. "
                "Give every sample the same ones, in one order."
            )
    if options.axes not in (None, axes := len(first.metadata.size)):
        raise InputError(f"{first.sample.name} has {axes} axes. Leave --axes out.")
    if options.channel and not any(e.kind == "channels" for e in source.account):
        raise InputError("--channel is for recordings and tables of signals. Leave it out.")
    return axes


def _with_time(dataset: Dataset) -> list[Entry]:
    """Return the account of signals, which lose what lies beyond their common length."""
    times = [entry for entry in dataset.account if entry.kind == "time" and entry.is_used]
    if not (timing := dataset.timing).rate:
        return dataset.account + used(
            "time", "in samples", 0 if times else int(dataset.sizes.sum()), "values"
        )
    seconds = dataset.sizes[:, 0] * [metadata.spacing[0] for metadata in dataset.metadata]
    beyond = round(float((seconds - timing.length / timing.rate).clip(min=0).sum()), 3)
    whole = times[0].count if times else float(seconds.sum())  # Windows may overlap.
    return [
        *(entry for entry in dataset.account if entry not in times),
        *used("time", "in samples", round(whole - beyond, 3), "s"),
        *left_out("time", "as beyond the usual length", beyond, "s", note=""),
    ]


def _of_namesakes(found: list[Surveyed], source: Source) -> list[str]:
    """Warn if class folders may be tags, as CVAT exports them. A few are copies to review."""
    if source.classes is None or not isinstance(found[0].sample.label, int):
        return []
    classes = defaultdict(set)
    for sample, _, digest, _ in found:
        classes[sample.split, sample.name.rpartition("/")[2], digest].add(sample.label)
    if (count := sum(len(each) > 1 for each in classes.values())) < max(3, len(classes) / 20):
        return []
    return [f"{count:,} files lie in several class folders. If those are tags, say --tags."]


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


def _without_other_splits(samples: list[Sample]) -> tuple[list[Sample], list[Entry]]:
    """Beside a split called test, one called id_test is another split and no part of it."""
    counts = Counter(sample.split for sample in samples if sample.split)
    others = [
        split
        for split in counts
        if " " in split and (split.partition(" ")[0] in counts or "unlabel" in split)
    ]
    account = left_out("samples", "since the table marks them as dropped", counts[DROPPED])
    for split in others:
        reason = f"since {split!r} is a split of its own"
        note = f"{counts[split]:,} samples were left out, {reason}."
        account += left_out("samples", reason, counts[split], note=note)
    return [sample for sample in samples if sample.split not in (DROPPED, *others)], account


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
