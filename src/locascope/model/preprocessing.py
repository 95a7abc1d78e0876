"""From a sample in its file's own units to what the learner was fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.decoding.decoded import Decoded
from locascope.data.decoding.pictures import on_white
from locascope.data.fitting import Timing, as_learned, retimed
from locascope.data.options import Shape
from locascope.data.provenance import Provenance
from locascope.data.survey import levels_of
from locascope.data.values import ValueMap
from locascope.modalities import MODALITIES
from locascope.modalities.modality import usual_size
from locascope.support.errors import InputError

_LONG = 1.5  # Times the longest signal in training, beyond which a recording is cut into windows.
_FAR_OUT = 10  # Times the range of the values in training.


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """It is fixed in training, so a sample's answer does not depend on what comes with it.

    Attributes:
        size: the usual one in the files.
        sizings: each shape that a sample is brought to in turn, and how.
        names: of the channels, if the files have any.
        takes_one_channel: some samples in training had one, which was repeated.
        has_byte_units: the files held bytes that were values, and not yet levels, as scans do.
        timing, rates, lengths: of signals: the common rate and length, and the least and the most
            in training. Lengths are at the common rate, and rates 0 if the files gave none.
    """

    channels: int
    size: Shape
    sizings: tuple[tuple[Shape, str], ...]
    value_map: ValueMap | None
    takes_one_channel: bool
    names: tuple[str, ...] = ()
    has_byte_units: bool = False
    timing: Timing | None = None
    rates: tuple[float, float] = (0, 0)
    lengths: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, dataset: Dataset, *sizings: tuple[Shape, str]) -> "Preprocessing":
        is_rgb = dataset.axes == 2 and dataset.channels == 3 and not dataset.value_map
        found = cls(
            channels=dataset.channels,
            names=dataset.metadata[0].names,
            size=usual_size(dataset),
            sizings=sizings,
            value_map=dataset.value_map,
            has_byte_units=bool(dataset.value_map and all(m.bits == 8 for m in dataset.metadata)),
            takes_one_channel=is_rgb or any(own.channels == 1 for own in dataset.metadata),
        )
        if dataset.axes > 1:
            return found
        timing, lengths, rates = dataset.timing, dataset.sizes[:, 0], np.zeros(1)
        if timing.rate:
            rates = np.array([round(1 / own.spacing[0], 3) for own in dataset.metadata])
            lengths = lengths * timing.rate / rates
        return replace(
            found,
            size=(timing.length,),
            timing=timing,
            rates=(float(rates.min()), float(rates.max())),
            lengths=(round(lengths.min()), round(lengths.max())),
        )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Preprocessing":
        typed: dict[str, Any] = {
            name: tuple(fields[name]) for name in ("size", "names", "rates", "lengths")
        }
        typed["sizings"] = tuple((tuple(shape), fit) for shape, fit in fields["sizings"])
        value_map, timing = fields["value_map"], fields["timing"]
        typed |= {
            "value_map": value_map and ValueMap(**value_map),
            "timing": timing and Timing(*timing),
        }
        return cls(**fields | typed)

    @property
    def axes(self) -> int:
        return len(self.size)

    def can_be_in_units(self, values: np.ndarray) -> bool:
        """Say whether bytes are no larger than the training files' own, or are rather levels."""
        most = max(band[-1] for band in self.value_map.values) if self.value_map else 255
        return bool(values.max() <= 2 * most)

    def windows(
        self, found: Decoded, name: str
    ) -> Iterator[tuple[np.ndarray, tuple[int, int] | None]]:
        """Check a sample, and yield it prepared; a long recording as windows, with their ends."""
        found = self.checked(found, name)
        levels, rate = levels_of(found, self.value_map), self._rate_of(found, name)
        if self.timing is None:
            yield self.prepared(levels), None
            return
        ratio = rate / self.timing.rate if rate else 1
        if len(levels) <= _LONG * self.lengths[1] * ratio:
            self._check_length(len(levels), ratio, name, has_levels=found.values.dtype == np.uint8)
            yield self.prepared(levels, rate), None
            return
        length = round(self.timing.length * ratio)
        for start in range(0, len(levels), length):
            start = min(start, len(levels) - length)  # The last one overlaps, and needs no padding.
            yield self.prepared(levels[start : start + length], rate), (start, start + length)

    def prepared(self, levels: np.ndarray, rate: float = 0) -> np.ndarray:
        """Turn (*axes, C) levels into (C, *shape). A signal of a known `rate` is cut or padded."""
        if self.timing and rate:
            levels = retimed(levels, rate, self.timing)
        for shape, fit in self.sizings:
            levels = np.moveaxis(as_learned(levels, shape, fit, self.channels), 0, -1)
        return np.moveaxis(levels, -1, 0)

    def from_loaded(self, levels: np.ndarray, how: Provenance) -> Decoded:
        """Undo what `load_data` did to uint8 (*axes, C), where that was not what training did."""
        seconds = how.timing.length / how.timing.rate if how.timing and how.timing.rate else 0
        known = {"loaded_rate": len(levels) / seconds} if seconds else {}
        if how.value_map in (None, self.value_map):
            return Decoded(levels, known)
        return Decoded(how.value_map.inverse(levels), known)

    def _rate_of(self, found: Decoded, name: str) -> float:
        """Return 0 for a signal that is to be stretched to the length, as one without a rate is."""
        if not (self.timing and self.timing.rate):
            return 0
        if not (spacing := found.metadata.get("spacing")):
            usual = 0 if found.values.dtype == np.uint8 else self.timing.rate
            return found.metadata.get("loaded_rate", usual)
        if not self.rates[0] * 0.999 <= (rate := 1 / spacing[0]) <= self.rates[1] * 1.001:
            raise InputError(
                f"{name} has a sample rate of {rate:,g} Hz, but the model was fitted at "
                f"{self.timing.rate:,g} Hz. Resample it to that."
            )
        return rate

    def _check_length(self, length: int, ratio: float, name: str, *, has_levels: bool) -> None:
        """Stretching changes a pitch, which is safe only if training stretched signals too."""
        if not has_levels and length < self.lengths[0] * ratio / 4:
            raise InputError(
                f"{name} has only {length:,} values, and the shortest in training had "
                f"{self.lengths[0]:,}. Give a longer signal."
            )
        is_fixed = self.lengths[0] == self.lengths[1] and not self.rates[0]
        if is_fixed and not has_levels and abs(length / self.size[0] - 1) > 0.05:
            raise InputError(
                f"{name} has {length:,} values, but the model was fitted on {self.size[0]:,}. Give "
                "that many, or a recording that is long enough to cut into such windows."
            )

    def checked(self, found: Decoded, name: str) -> Decoded:
        values = found.values if found.shown is None else found.shown
        kind, channels = MODALITIES[self.axes].sample, values.shape[-1]
        if values.ndim - 1 != self.axes:
            other = MODALITIES.get(values.ndim - 1)
            raise InputError(
                f"{name} is {'one ' + other.sample if other else 'no ' + kind}, but the model was "
                f"fitted on {kind}s. Give it those."
            )
        if values.dtype.kind not in "buif" or not values.size or np.isnan(values).all():
            raise InputError(f"{name} holds no numbers. Mend or remove it.")
        if channels == 4 != self.channels and values.dtype == np.uint8 and self.axes == 2:
            values, channels = on_white(values, 255), 3
        if self.channels == 1 < channels and (values == values[..., :1]).all():
            values = values[..., :1]  # Grey that is stored as colour.
        elif channels != self.channels and not (channels == 1 and self.takes_one_channel):
            raise InputError(
                f"{name} has {channels} channels, but the model was fitted on {self.channels}. "
                "Give it the same channels."
            )
        if values.dtype != np.uint8:
            self._check_units(
                values, name, is_file="format" in found.metadata or "spacing" in found.metadata
            )
        return Decoded(
            values if values.dtype.kind != "b" else values.astype(np.float32), found.metadata
        )

    def _check_units(self, values: np.ndarray, name: str, *, is_file: bool) -> None:
        bands = self.value_map.values if self.value_map else [[0.0, 255.0]]
        low, high = min(band[0] for band in bands), max(band[-1] for band in bands)
        least, most = np.nanmin(values), np.nanmax(values)
        if self.value_map:
            is_off = np.nanmedian(np.abs(values - (low + high) / 2)) > _FAR_OUT * (high - low)
            # A file may be silent, but an array that the map flattens was most likely rescaled.
            ends = self.value_map(np.array([least, most])[:, None].repeat(values.shape[-1], 1))
            is_off |= not is_file and least < most and np.ptp(ends, axis=0).max() < 0.5
        else:  # Such as pixels from 0 to 1, normalised ones, or 16 bits.
            is_off = least < -1 or most > 256 or (most <= 1 and bool((values % 1).any()))
        if is_off:
            raise InputError(
                f"{name} has values from {least:.4g} to {most:.4g}, but the model was fitted on "
                f"{low:.4g} to {high:.4g}. Give them in the units of its training files."
            )
