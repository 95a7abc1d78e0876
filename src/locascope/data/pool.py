"""A dataset listed but not decoded, from which a probe takes as many images as it has time for."""

import heapq
import inspect
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from locascope.data.build import given_splits, labels_of, pixel_notes, straddling
from locascope.data.dataset import Data, Record, Split, drawing_order
from locascope.data.labels import Labels, hidden_among
from locascope.data.load import load_data, open_source
from locascope.data.options import LoadOptions
from locascope.data.samples import decoded
from locascope.data.source import Sample
from locascope.data.spool import skipped
from locascope.support.errors import InputError, check_choice, check_whole
from locascope.support.seeds import derive_seed

_HELD_BYTES = 1 << 30  # Of images that can be had only once, as from a stream.


@dataclass(frozen=True)
class Drawn:
    """Decoded images. `rows` are their places in the pool; unreadable ones are missing."""

    images: Split
    rows: np.ndarray
    notes: list[str]
    value_range: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class Pool:
    """`train` and `test` are rows, in an order whose every prefix is balanced over the classes.

    `test` is empty if the data came without a split. `loaded` is the `Data`, if one was given.
    """

    name: str
    samples: list[Sample]
    labels: Labels
    train: np.ndarray
    test: np.ndarray
    notes: list[str]
    options: LoadOptions
    loaded: Data | None = None

    def decode(self, rows: Iterable[int], size: tuple[int, int] | None) -> Drawn:
        taken = np.fromiter(rows, int)
        options = replace(self.options, size=size, margin=2)
        images, spool = decoded([self.samples[row] for row in taken], options)
        records: list[Record] = [entry.record for entry in spool.entries]
        taken = taken[[record.place for record in records]]
        split = Split(images, torch.from_numpy(self.labels.values[taken]), records)
        if self.loaded is not None:
            known = [*self.loaded.train.records, *self.loaded.test.records]
            split = replace(split, records=[known[row] for row in taken])
            return Drawn(split, taken, [], self.loaded.value_range)
        notes = [*pixel_notes(spool, options), *(f"Skipped {line}." for line in spool.skipped)]
        is_deep = any(entry.deep for entry in spool.entries)
        return Drawn(split, taken, notes, spool.deep_range() if is_deep else None)


def open_pool(data: Any, seed: int, load: Mapping[str, Any], cleanup: ExitStack) -> Pool:
    """`load` holds keywords of `load_data`. The pool can be decoded until `cleanup` closes."""
    for key in load:
        check_choice("keyword", key, list(inspect.signature(load_data).parameters)[2:])
    reading = dict(load)
    limits = {name: reading.pop(name, None) for name in ("max_train", "max_test")}
    for name, limit in limits.items():
        check_whole(name, 1 if limit is None else limit, least=1)
    apart = {name: reading.pop(name, None) for name in ("labels", "test")}
    options = LoadOptions.of(size=None, labels=apart["labels"], **reading)
    if isinstance(data, Data):
        name, notes = data.name, [*data.notes, *(f"Skipped {line}." for line in data.skipped)]
        samples = [
            Sample(record.id, image.transpose(1, 2, 0), None, split)
            for split, part in (("train", data.train), ("test", data.test))
            for record, image in zip(part.records, part.images.numpy(), strict=True)
        ]
        values = torch.cat([data.train.labels, data.test.labels]).numpy()
        labels = Labels(values, data.classes, data.targets, [])
    else:
        opened = open_source(data, options, cleanup, **apart, group=load.get("group"))
        source = opened.located.read()
        name, samples, notes = source.known_as or opened.name, [], list(source.notes)
        for sample in _held(source.samples):
            if isinstance(sample.content, Exception):
                notes.append(f"Skipped {skipped(sample, sample.content, options)}.")
            else:
                samples.append(sample)
        if not samples:
            raise InputError(f"{name} has no readable image. Check it with `locascope inspect`.")
        hidden, hidden_notes = hidden_among(samples)
        samples = [sample for sample, gone in zip(samples, hidden, strict=True) if not gone]
        labels = labels_of(samples, source, options)
        notes += hidden_notes
    splits, split_notes = given_splits(samples, options)
    split_notes += [] if isinstance(data, Data) else straddling(samples, labels, splits)
    splits[[sample.content is None for sample in samples]] = ""

    def ordered(split: str) -> np.ndarray:
        rows = np.flatnonzero(splits == split)
        order = drawing_order(torch.from_numpy(labels.values[rows]), seed, balanced=True)
        return rows[order.numpy()][: limits[f"max_{split}"]]

    return Pool(
        name=name,
        samples=samples,
        labels=labels,
        train=ordered("train"),
        test=ordered("test"),
        notes=[*notes, *labels.notes, *split_notes],
        options=options,
        loaded=data if isinstance(data, Data) else None,
    )


def _held(stream: Iterable[Sample]) -> list[Sample]:
    """List the samples. If their contents outgrow the memory, a random part keeps them."""
    samples, held = [], 0
    heavy: list[tuple[int, int]] = []
    for index, sample in enumerate(stream):
        samples.append(sample)
        if weight := _weight(sample.content):
            held += weight
            heapq.heappush(heavy, (derive_seed("held", index), index))
        while held > _HELD_BYTES:
            dropped = samples[place := heapq.heappop(heavy)[1]]
            samples[place], held = dropped._replace(content=None), held - _weight(dropped.content)
    return samples


def _weight(content: Any) -> int:
    """Return the bytes that holding an image costs. A view into a larger array costs none."""
    if isinstance(content, np.ndarray):
        whole = getattr(content.base, "nbytes", 0)
        return content.nbytes if whole < 2 * content.nbytes else 0
    if isinstance(content, Image.Image):
        return 4 * content.width * content.height
    return len(content) if isinstance(content, bytes) else 0
