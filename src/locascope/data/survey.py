"""One pass over every sample, for its thumbnail, its file's metadata and a digest of its values."""

import hashlib
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import IO, Any, NamedTuple

import numpy as np

from locascope.data.decoding.decode import decode, quiet_decoders
from locascope.data.decoding.decoded import Decoded
from locascope.data.fitting import fitted, rounded, without_gaps
from locascope.data.limits import check_room, stray_rates
from locascope.data.options import Shape
from locascope.data.parallel import in_parallel
from locascope.data.source import Sample, unreadable
from locascope.data.values import ValueMap
from locascope.support.errors import InputError, describe
from locascope.support.files import cache_folder
from locascope.support.progress import progress_bar

THUMBNAILS = {1: (128,), 2: (32, 32), 3: (16, 16, 16)}  # By the number of axes.
MARGIN = 8  # A large JPEG is decoded at no less than so many times the size.

_MAPPED_SAMPLES, _MAPPED_VALUES = 400, 1 << 20

Sizing = tuple[Shape | None, str]  # A shape, or None for the samples' own, and a way to fit it.


class FileMetadata(NamedTuple):
    """What a file says of itself.

    `turn` has, for each axis that a scan's usual loader gives, which of ours it is: counted from 1,
    and negative if it runs the other way.
    """

    size: Shape
    channels: int
    bits: int
    mode: str = ""
    format: str = ""
    tables: str = ""  # A digest of a JPEG's quantisation tables.
    spacing: tuple[float, ...] = ()  # Along each axis, in millimetres or seconds.
    names: tuple[str, ...] = ()  # Of the channels.
    turn: tuple[int, ...] = ()
    units: tuple[str, ...] = ()  # Of the channels. One that the file does not state is empty.


# By a file's path, what an earlier survey found: its metadata, digest and thumbnail.
Known = Mapping[str, tuple[FileMetadata, bytes, np.ndarray]]


class Surveyed(NamedTuple):
    sample: Sample
    metadata: FileMetadata
    digest: bytes
    places: list[tuple[int, Shape]]  # In the scratch file: an offset and a shape for each sizing.


@dataclass
class Survey:
    """It writes each sample's thumbnail into `scratch`, and its values at the `wanted` sizing."""

    samples: Sequence[Sample]
    wanted: Callable[[int], Sizing | None]  # By the number of axes.
    axes: int | None
    scratch: IO[bytes]
    known: Known = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # Files inside the samples' folders.
    remarks: dict[str, list[str]] = field(default_factory=dict)  # The samples that each is on.
    _sizings: dict[int, list[Sizing]] = field(default_factory=dict)

    def sizings(self, axes: int) -> list[Sizing]:
        """A signal's other sizes depend on all the rest, and so come later."""
        thumbnail = THUMBNAILS[axes], "resize"
        if axes not in self._sizings:
            wanted = (axes > 1 and self.wanted(axes)) or thumbnail
            check_room(cache_folder(), 2 * len(self.samples) * math.prod(wanted[0] or ()))
            self._sizings[axes] = list(dict.fromkeys([thumbnail, wanted]))
        return self._sizings[axes]

    def run(self, *, skip_unreadable: bool) -> tuple[list[Surveyed], list[str]]:
        """Return the samples that can be read, and a line on each of the others."""
        found, skipped = list[Surveyed](), list[str]()

        def refuse(sample: Sample, cause: str) -> None:
            if not skip_unreadable:
                raise unreadable(sample.name, cause)
            skipped.append(f"{sample.name}: {cause}")

        with quiet_decoders(), progress_bar("Reading", len(self.samples)) as advance:
            outcomes = in_parallel(self._seen, self.samples)
            for sample, outcome in zip(self.samples, outcomes, strict=True):
                if not isinstance(outcome, str):
                    metadata, digest, columns, arrays = outcome
                    places = [(self._written(array), array.shape) for array in arrays]
                    known = (
                        sample._replace(columns={**columns, **sample.columns})
                        if columns
                        else sample
                    )
                    found.append(Surveyed(known, metadata, digest, places))
                else:
                    refuse(sample, outcome)
                advance(1)
        if found and len(found[0].metadata.size) == 1:
            stray = stray_rates([1 / (*e.metadata.spacing, math.inf)[0] for e in found])
            for place, cause in stray.items():
                refuse(found[place].sample, cause)
            found = [entry for place, entry in enumerate(found) if place not in stray]
        return found, skipped

    @cached_property
    def value_map(self) -> ValueMap:
        """It comes from samples all through the source, so no command's subset can change it."""
        chosen = self.samples[:: -(-len(self.samples) // _MAPPED_SAMPLES)]
        parts: list[np.ndarray] = []
        for samples in (chosen, self.samples):  # Deep ones may be too rare to be among the chosen.
            if not parts:
                seen = list(
                    in_parallel(
                        partial(_some_values, _MAPPED_VALUES // len(chosen), self.axes), samples
                    )
                )
                parts = [
                    values for values in seen if values is not None and values.dtype != np.uint8
                ]
        is_mixed = any(values is not None and values.dtype == np.uint8 for values in seen)
        flat = [values.reshape(-1, values.shape[-1]) for values in parts]
        return ValueMap.of(flat, is_signal=parts[0].ndim == 2, beside_8_bits=is_mixed)

    def _written(self, array: np.ndarray) -> int:
        offset = self.scratch.tell()
        self.scratch.write(array.tobytes())
        return offset

    def _seen(
        self, sample: Sample
    ) -> tuple[FileMetadata, bytes, Mapping[str, str], list[Any]] | str:
        """A string is the cause of a failure."""
        known = self.known.get(sample.content) if isinstance(sample.content, str) else None
        if known and len(self.sizings(2)) == 1:
            return known[0], known[1], {}, [known[2]]
        try:
            found = decode(sample.content, MARGIN * THUMBNAILS[2][0], self.axes)
            values = _shown(found)
            self.left_out += found.left_out
            for remark in dict.fromkeys(found.remarks):
                self.remarks.setdefault(remark, []).append(sample.key)
            if not values.size:
                raise ValueError("it holds no values")
            if values.dtype.kind not in "buif":
                raise ValueError(f"its values are of type {values.dtype}, and no real numbers")
            if values.dtype.kind == "f" and np.isnan(values).all():
                raise ValueError("it holds NaN or no-data values only")
            plain = {"size": values.shape[:-1], "bits": 8 * found.values.itemsize}
            metadata = FileMetadata(channels=values.shape[-1], **{**plain, **found.metadata})
            value_map = None if values.dtype == np.uint8 else self.value_map
            levels, arrays = levels_of(found, value_map), list[np.ndarray]()
            for sizing in self.sizings(values.ndim - 1):
                if arrays and metadata.size != values.shape[:-1]:  # It was decoded in part.
                    levels = levels_of(
                        decode(sample.content, least_side(sizing, MARGIN)), value_map
                    )
                arrays.append(rounded(fitted(levels, *sizing)))
        except InputError:
            raise
        except Exception as error:  # Decoders raise all kinds on damaged files.
            is_plain = type(error) in (ValueError, OSError)
            return (str(error) if is_plain else describe(error)).rstrip(".")
        # The first part draws the split. The second tells apart what resizing makes equal.
        whole = np.ascontiguousarray(values).data
        digest = hash_of(arrays[0]) if value_map is None else hashlib.sha256(whole).digest()[:16]
        return metadata, digest + zlib.crc32(whole).to_bytes(4), found.columns, arrays


def _some_values(most: int, axes: int | None, sample: Sample) -> np.ndarray | None:
    """Return (..., P, C), with as many axes as before. The survey reports what cannot be read."""
    with suppress(Exception):
        values = _shown(decode(sample.content, 0, axes))
        count, most = values[..., 0].size, max(most // min(values.shape[-1], 16), 64)
        places = (
            np.random.default_rng(0).integers(count, size=most)
            if count > most
            else np.arange(count)
        )
        return values[np.unravel_index(places, values.shape[:-1])][(None,) * (values.ndim - 2)]
    return None


def hash_of(planes: np.ndarray) -> bytes:
    """Digest uint8 (C, *axes). It is the same whether grey is stored in one channel or three."""
    content = planes.tobytes() * (3 if len(planes) == 1 else 1)
    return hashlib.blake2b(content, digest_size=16).digest()


def least_side(sizing: Sizing, margin: int) -> int:
    shape, fit = sizing
    return margin * max(shape) if shape and fit == "resize" else 0


def levels_of(found: Decoded, value_map: ValueMap | None) -> np.ndarray:
    """Return (*axes, C) from 0 to 255. That comes first, so that resizing smears no outlier."""
    values = _shown(found)
    return values if values.dtype == np.uint8 or not value_map else without_gaps(value_map(values))


def _shown(found: Decoded) -> np.ndarray:
    return found.values if found.shown is None else found.shown
