"""One monotone map for each band, from the files' own values to levels from 0 to 255."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from locascope.support.text import listed

# The quantiles that the map passes through. They lie densest in the tails, where rare things are.
_SHARES = np.array([NormalDist().cdf(z) for z in np.linspace(-4, 4, 129)])
# The most of the levels that lies between two quantiles. That closes the gap to an outlier.
_WIDEST_STEP, _WIDEST_SIGNAL_STEP = 1 / 32, 1 / 8
_MOST_BITS_LOST = 1.5
_DEVIATIONS = 8  # From a feature's mean, beyond which it is clipped.
_USUAL_RANGES = ((0, 1), (-1, 1), (0, 255), (0, 1023), (0, 4095), (0, 16383), (0, 65535))


@dataclass(frozen=True)
class ValueMap:
    """For each band, or one for all: rising `values`, and the `levels` that they become."""

    values: list[list[float]]
    levels: list[list[float]]

    @staticmethod
    def from_json(fields: dict[str, Any] | None) -> "ValueMap | None":
        return (FeatureMap if "by" in fields else ValueMap)(**fields) if fields else None

    @classmethod
    def of(
        cls, samples: Sequence[np.ndarray], *, is_signal: bool = False, beside_8_bits: bool = False
    ) -> "ValueMap":
        """Fit it to (P, C) values from each of some samples.

        A usual range, such as 0 to 1, is kept if it flattens no band. Otherwise each band is
        stretched evenly with its gaps closed, and then halfway to its ranks. That last step would
        distort a signal, which is never rounded and so does without it.
        """
        if len({sample.shape[1] for sample in samples}) > 1:
            samples = [sample.reshape(-1, 1) for sample in samples]
        bands = [band[np.isfinite(band)] for band in np.concatenate(samples, dtype=float).T]
        bands = [band if len(band) else np.zeros(1) for band in bands]
        fitted = [_stretched(band, is_signal) for band in bands]
        low, high = np.quantile(np.concatenate(bands), _SHARES[[4, -5]])
        ranges = (_USUAL_RANGES[0], _USUAL_RANGES[-1]) if beside_8_bits else _USUAL_RANGES
        for usual in [ends for ends in ranges if ends[0] <= low and high <= ends[1]][
            : not is_signal
        ]:
            if all(
                _bits(band, usual, (0, 255)) >= _bits(band, *own) - _MOST_BITS_LOST
                for band, own in zip(bands, fitted, strict=True)
            ):
                return cls([list(map(float, usual))], [[0.0, 255.0]])
        return cls([values for values, _ in fitted], [levels for _, levels in fitted])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Turn (..., C) values into float32 levels. A missing value stays NaN."""
        levels = np.empty(values.shape, np.float32)
        for band in range(values.shape[-1]):
            own, part = min(band, len(self.values) - 1), values[..., band]
            if part.dtype in (np.uint16, np.int16) and part.size > 1000:
                table = self._tables[int(part.dtype.kind == "i"), own]
                levels[..., band] = table.take(part.view("u2"))
            else:
                levels[..., band] = np.interp(part, self.values[own], self.levels[own])
        return levels

    def inverse(self, levels: np.ndarray) -> np.ndarray:
        """Turn (..., C) levels back into values, as nearly as their rounding allows."""
        bands = [min(band, len(self.values) - 1) for band in range(levels.shape[-1])]
        found = [
            np.interp(levels[..., n], self.levels[b], self.values[b]) for n, b in enumerate(bands)
        ]
        return np.stack(found, -1)

    @cached_property
    def _tables(self) -> np.ndarray:
        """(2, bands, 65536): the level of every unsigned and every signed 16-bit value."""
        every = np.arange(1 << 16, dtype=np.uint16)
        bands = list(zip(self.values, self.levels, strict=True))
        tables = [[np.interp(x, *band) for band in bands] for x in (every, every.view(np.int16))]
        return np.array(tables, np.float32)

    @cached_property
    def ends(self) -> np.ndarray:
        """(2, bands): the values beyond which nothing is told apart."""
        return np.transpose([(values[0], values[-1]) for values in self.values])

    @property
    def is_usual(self) -> bool:
        """Say whether it scales a usual range, such as 0 to 1, evenly."""
        return self.levels == [[0, 255]] and tuple(self.values[0]) in _USUAL_RANGES

    @property
    def note(self) -> str:
        ranges = listed((f"{values[0]:.4g} to {values[-1]:.4g}" for values in self.values), 4)
        if self.levels == [[0, 255]]:
            return f"Values from {ranges} were scaled evenly to 256 levels, in all samples alike."
        return (
            f"Values from {ranges} were spread over 256 levels by one rising map for each band, "
            "which gives few levels to outliers and gaps."
        )


@dataclass(frozen=True)
class FeatureMap(ValueMap):
    """It scales each of a sample's (F, 1) features evenly between two `values` of its own."""

    by: str = "feature"

    @classmethod
    def of_rows(cls, rows: np.ndarray) -> "FeatureMap":
        """Fit it to (N, F). Every feature gets the same mean and deviation."""
        known = np.ma.masked_invalid(rows.astype(float))
        mean, deviation = known.mean(0).filled(0), known.std(0).filled(0)
        reach = _DEVIATIONS * np.where(deviation > 0, deviation, np.abs(mean) + 1)
        return cls(np.c_[mean - reach, mean + reach].tolist(), [[0.0, 255.0]])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A missing feature gets its mean."""
        low, high = self.ends[..., None]
        levels = np.nan_to_num(255 * (values - low) / (high - low), nan=127.5)
        return levels.clip(0, 255).astype(np.float32)

    def inverse(self, levels: np.ndarray) -> np.ndarray:
        low, high = self.ends[..., None]
        return low + levels / 255 * (high - low)

    @cached_property
    def ends(self) -> np.ndarray:
        return np.transpose(self.values)

    @property
    def is_usual(self) -> bool:
        return False

    @property
    def note(self) -> str:
        return "Each feature was standardised."


def _stretched(band: np.ndarray, is_signal: bool) -> tuple[list[float], list[float]]:
    quantiles = np.quantile(band, _SHARES, method="nearest")
    values, places = np.unique(quantiles, return_inverse=True)
    if len(values) < 2:  # What differs is too rare for any quantile.
        values, places = np.unique([band.min(), values[0], band.max()]), places * 0
        return values.tolist(), np.linspace(0, 255, len(values)).tolist()
    widest, rank_weight = (_WIDEST_SIGNAL_STEP, 0) if is_signal else (_WIDEST_STEP, 0.5)
    gaps, widest = np.diff(values), max(widest, 2 / len(values))
    # Each candidate caps the gaps at one of them. The mildest that keeps every step small wins.
    caps = np.sort(gaps)[::-1]
    cap = next((cap for cap in caps if cap <= widest * gaps.clip(max=cap).sum()), caps[-1])
    even = np.r_[0, gaps.clip(max=cap).cumsum()]
    ranks = np.bincount(places, _SHARES) / np.bincount(places)
    levels = (1 - rank_weight) * even / even[-1] + rank_weight * (ranks - ranks[0]) / np.ptp(ranks)
    return values.tolist(), (255 * levels).tolist()


def _bits(band: np.ndarray, values: Sequence[float], levels: Sequence[float]) -> float:
    """Return the information that is left in a value once it is rounded to its level."""
    counts = np.bincount(np.interp(band, values, levels).round().astype(int))
    shares = counts[counts > 0] / len(band)
    return float(-shares @ np.log2(shares))
