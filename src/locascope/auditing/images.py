"""Reading just the images that an audit tests, at the model's own resolution."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch

from locascope.data.dataset import Data, Split
from locascope.data.labels import interpret
from locascope.data.load import open_source
from locascope.data.options import LoadOptions
from locascope.data.samples import decoded
from locascope.data.source import Sample
from locascope.learners.trained import Model
from locascope.support.seeds import derive_seed

_PREFERENCE = {"test": 0, "val": 1}


def read_test_images(
    data: Any, model: Model, count: int, *, labels: Any = None, **reading: Any
) -> Data:
    """Take a seeded sample of the test split, or failing that of the validation split or of all."""
    options = LoadOptions.of(size=model.size, labels=labels, **reading)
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
        images, spool = decoded(samples, options, model.fitted)
    if images.shape[1] == 1:
        images = images.expand(-1, model.channels or 1, -1, -1)
    split = samples[0].split if samples[0].split in _PREFERENCE else None
    notes = [
        f"Tested on {len(images):,} images of {f'the {split} split' if split else 'the data'}."
    ]
    notes += [f"Skipped {skipped}." for skipped in spool.skipped]
    found = interpret(list(labelled.values()), source, options.numeric)
    rows = {name: row for row, name in enumerate(labelled)}
    values = torch.from_numpy(found.values[[rows[entry.sample.name] for entry in spool.entries]])
    tested = Split(images, values, [entry.record for entry in spool.entries])
    name = source.known_as or opened.name
    return Data(name=name, train=tested, test=tested, classes=found.classes, notes=tuple(notes))
