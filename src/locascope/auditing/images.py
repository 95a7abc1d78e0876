"""Reading just the images that an audit tests, at the model's own resolution."""

import heapq
from contextlib import ExitStack
from typing import Any

import torch

from locascope.data.labels import hidden_among, interpret
from locascope.data.load import open_source
from locascope.data.loaded import Data, Split
from locascope.data.options import LoadOptions
from locascope.data.samples import decoded
from locascope.data.source import Sample
from locascope.learners.trained import Model
from locascope.support.errors import InputError
from locascope.support.seeds import derive_seed

_PREFERENCE = {"test": 0, "val": 1}


def read_test_images(
    data: Any, model: Model, count: int, *, labels: Any = None, **reading: Any
) -> Data:
    """Take a seeded sample of the test split, or failing that of the validation split or of all.

    The first note has a place for the `count` that is tested in the end.
    """
    options = LoadOptions.of(size=model.size, labels=labels, **reading)
    with ExitStack() as cleanup:
        opened = open_source(data, options, cleanup, labels=labels)
        source = opened.located.read()
        everyone: list[Sample] = []  # A few may lack some class.
        kept: dict[int, list[tuple[int, int, Sample]]] = {}  # For each split, a heap of the best.
        for index, sample in enumerate(source.samples):
            if not isinstance(sample.content, Exception):
                everyone.append(sample._replace(content=None))
            heap = kept.setdefault(_PREFERENCE.get(sample.split or "", 2), [])
            push = heapq.heappush if len(heap) < count else heapq.heappushpop
            push(heap, (-derive_seed("audit", index), index, sample))
        hidden = hidden_among(everyone)[0]
        labelled = {s.name: s for s, gone in zip(everyone, hidden, strict=True) if not gone}
        closed = {
            _PREFERENCE[s.split]
            for s, gone in zip(everyone, hidden, strict=True)
            if gone and s.split
        }
        if not kept:
            raise InputError(f"{opened.name} has no images. Check it with `locascope inspect`.")
        samples = [sample for *_, sample in sorted(kept[min(kept.keys() - closed)], reverse=True)]
        images, spool = decoded(samples, options, model.fitted)
    if images.shape[1] == 1:
        images = images.expand(-1, model.channels or 1, -1, -1)
    split = samples[0].split if samples[0].split in _PREFERENCE else None
    notes = [
        f"Tested on {{count:,}} images of the {split} split."
        if split
        else "Tested on {count:,} images from all of the data, which has no test split. If the "
        "model was trained on some of them, its scores are too high."
    ]
    notes += [f"Skipped {skipped}." for skipped in spool.skipped]
    found = interpret(list(labelled.values()), source, options.numeric)
    rows = {name: row for row, name in enumerate(labelled)}
    values = torch.from_numpy(found.values[[rows[entry.sample.name] for entry in spool.entries]])
    tested = Split(images, values, [entry.record for entry in spool.entries])
    name = source.known_as or opened.name
    return Data(name=name, train=tested, test=tested, classes=found.classes, notes=tuple(notes))
