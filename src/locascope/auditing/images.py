"""Reading just the images that an audit tests, at the model's own resolution."""

import heapq
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from locascope.auditing.subject import Subject
from locascope.data.dataset import Data
from locascope.data.labels import Labels, interpret
from locascope.data.load import open_source
from locascope.data.options import LoadOptions
from locascope.data.source import Sample
from locascope.data.spool import Spool, fill
from locascope.errors import InputError
from locascope.seeds import derive_seed

_PREFERENCE = {"test": 0, "val": 1}


@dataclass(frozen=True)
class TestImages:
    name: str
    images: Tensor  # uint8 (N, C, H, W)
    labels: Labels
    notes: list[str]


def read_test_images(
    data: Any, subject: Subject, count: int, *, labels: Any = None, **reading: Any
) -> TestImages:
    """Take a seeded sample of the test split, or failing that of the validation split or of all."""
    options = LoadOptions.of(size=subject.size, **reading)
    if isinstance(data, Data):
        arrays = {"x_test": data.test.images, "y_test": data.test.labels}
        data = arrays | ({"classes": data.classes} if data.classes else {})
    with ExitStack() as cleanup:
        opened = open_source(data, options, cleanup, labels=labels)
        source = opened.located.read()
        labelled: dict[str, Sample] = {}  # All of them, since a few may lack some class.

        def ranked() -> Iterator[tuple[tuple[int, int], Sample]]:
            for index, sample in enumerate(source.samples):
                if not isinstance(sample.content, Exception):
                    labelled[sample.name] = sample._replace(content=None)
                yield (_PREFERENCE.get(sample.split or "", 2), derive_seed("audit", index)), sample

        taken = heapq.nsmallest(count, ranked(), key=lambda pair: pair[0])
        samples = [sample for rank, sample in taken if rank[0] == taken[0][0][0]]
        spool = Spool(cleanup.enter_context(tempfile.TemporaryFile()))
        fill(spool, replace(source, samples=samples, count=len(samples)), options, subject.fitted)
        if not spool.entries:
            raise InputError(f"No image of {opened.name} could be read. Check it with `inspect`.")
        shape = spool.common_shape()
        pixels = bytearray().join(spool.images(spool.entries, shape[0]))
    images = torch.from_numpy(np.frombuffer(pixels, np.uint8).reshape(-1, *shape))
    if shape[0] == 1:
        images = images.expand(-1, subject.channels or 1, -1, -1)
    split = samples[0].split if samples[0].split in _PREFERENCE else None
    notes = [
        f"Tested on {len(images):,} images of {f'the {split} split' if split else 'the data'}."
    ]
    notes += [f"Skipped {skipped}." for skipped in spool.skipped]
    found = interpret(list(labelled.values()), source, options.numeric)
    rows = {name: row for row, name in enumerate(labelled)}
    found = found._replace(values=found.values[[rows[e.sample.name] for e in spool.entries]])
    return TestImages(source.known_as or opened.name, images, found, notes)
