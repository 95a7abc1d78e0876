"""Decoding just some samples, into memory and at any size."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Data, Split
from locascope.data.options import LoadOptions
from locascope.data.source import Sample, Source
from locascope.data.spool import Fitter, Spool, fill
from locascope.support.errors import InputError
from locascope.support.files import naming


def decoded(
    samples: Sequence[Sample],
    options: LoadOptions,
    fitter: Fitter | None = None,
    value_range: tuple[float, float] | None = None,
) -> tuple[Tensor, Spool]:
    """Return uint8 (N, C, H, W), and the spool, which says which samples those are."""
    with naming(Path(tempfile.gettempdir())), tempfile.TemporaryFile() as scratch:
        fill(spool := Spool(scratch), Source(samples=samples, count=len(samples)), options, fitter)
        if not spool.entries:
            raise InputError("No image could be read. Check the data with `locascope inspect`.")
        shape = spool.common_shape()
        pixels = bytearray().join(spool.images(spool.entries, shape[0], value_range))
    return torch.from_numpy(np.frombuffer(pixels, np.uint8).reshape(-1, *shape)), spool


def decoded_again(data: Data, split: Split, size: Any, fit: str = "resize") -> Tensor:
    """Return a split of `data`, or a part of one, as uint8 (N, C, H, W) at another size.

    Files are opened by their paths. Other images are picked from one more pass over their source.
    Where that is gone, the loaded pixels are resized.
    """
    records = split.records
    contents: dict[int, Any] = {r.place: r.file for r in records if os.path.isfile(r.file or "")}  # noqa: PTH113
    with ExitStack() as cleanup:
        if (lacking := {record.place for record in records} - set(contents)) and data.reopen:
            stream = enumerate(data.reopen(cleanup).located.read().samples)
            contents |= {place: sample.content for place, sample in stream if place in lacking}
        samples = [
            Sample(record.id, contents.get(record.place, image.permute(1, 2, 0).numpy()), None)
            for record, image in zip(records, split.images, strict=True)
        ]
        images, _ = decoded(samples, LoadOptions.of(size=size, fit=fit), None, data.value_range)
    return images.expand(-1, data.shape[0], -1, -1)
