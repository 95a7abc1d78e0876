"""Finding the columns of a recording that only count its time, and the rate that they give."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from locascope.data.readers.ends import SECONDS, unit_in
from locascope.data.source import words_of

_TIME_WORDS = {"t", "time", "timestamp", "datetime", "seconds", "sec", "ms", "elapsed", "millis"}
_STEADY = 0.2  # By this share of the usual step, nearly all steps may differ from it.
_EPOCH = 10**9  # Seconds since 1970, or smaller units, are larger than any measurement that rises.
_JUMP = 128  # Steps, from which on a gap in time parts two sessions.


class Clock(NamedTuple):
    """A column of times, with its usual `step`. Its `rate` is 0 if their unit is unknown."""

    heading: str
    step: float
    rate: float
    is_steady: bool
    is_named: bool

    def jumps(self, times: np.ndarray) -> np.ndarray:
        """Return the places in (L,) `times` that begin another session."""
        steps = np.diff(times) / self.step
        return np.flatnonzero((steps > _JUMP) | (steps < -7)) + 1


def says_time(heading: str) -> bool:
    return bool(set(words_of(heading)) & _TIME_WORDS)


def _holds_numbers(column: Any) -> bool:
    """A faulty cell makes text of the whole column."""
    import pandas as pd

    return column.dtype.kind in "iuf" or bool(
        pd.to_numeric(column.iloc[:50], errors="coerce").notna().mean() > 0.5
    )


def times_in(column: Any) -> np.ndarray:
    """Return (L,) numbers as they are, and dates or times of day in seconds."""
    import pandas as pd

    if _holds_numbers(column):
        return pd.to_numeric(column, errors="coerce").to_numpy(float)
    with warnings.catch_warnings(action="ignore"):
        if column.iloc[:50].astype(str).str.fullmatch(r"\d+:\d\d:[\d.]+").mean() > 0.5:
            return pd.to_timedelta(column, errors="coerce").dt.total_seconds().to_numpy(float)
        dates = pd.to_datetime(column, errors="coerce", format="ISO8601", utc=True)
    return (dates - pd.Timestamp("2020", tz="UTC")).dt.total_seconds().to_numpy(float)


def clocks_in(frame: Any, units: dict[str, str]) -> list[Clock]:
    """Return the columns that rise step by step, first those that give a rate.

    They are headed as times, come first or count the rows. Failing those, they rise evenly.
    """

    def found(*, anywhere: bool) -> list[Clock]:
        clocks = (
            _clock(
                name,
                column,
                units.get(name) or name,
                may_be_unnamed=(anywhere or place == 0) and frame.shape[1] > 1,
            )
            for place, (name, column) in enumerate(frame.items())
        )
        return sorted(filter(None, clocks), key=lambda clock: (not clock.rate, not clock.is_named))

    clocks = found(anywhere=False)
    return clocks if any(clock.rate or clock.is_named for clock in clocks) else found(anywhere=True)


def check_direction(frame: Any) -> None:
    """Stop if the only times fall. They could be in reverse, or count down to something."""
    for name in filter(says_time, frame.columns):
        steps = np.diff(times_in(frame[name]))
        if (steps < 0).sum() > 10 * (steps > 0).sum():
            raise ValueError(
                f"its column {name!r} falls, so the rows seem to run backwards in time, and must "
                "be sorted by it"
            )


def _clock(name: str, column: Any, with_unit: str, *, may_be_unnamed: bool) -> Clock | None:
    is_named = says_time(name)
    is_epoch = column.dtype.kind in "iuf" and column.iloc[0] > _EPOCH
    if not (is_named or may_be_unnamed or is_epoch or column.dtype.kind in "iu"):
        return None
    if (
        not is_named
        and column.dtype.kind not in "iuf"
        and np.isnan(times_in(column.iloc[:9])).all()
    ):
        return None
    steps = np.diff(times_in(column))
    steps = steps[~np.isnan(steps)]
    if (steps > 0).sum() <= 10 * (steps < 0).sum():  # It may begin again with each series.
        return None
    usual = np.median(steps)
    is_steady = bool((np.abs(steps - usual) < _STEADY * usual).mean() > 0.95)
    is_rising = name == "1" and usual > 0 and (steps >= 0).mean() >= 0.99
    if not (is_named or is_epoch or (may_be_unnamed and (is_steady or is_rising))):
        return Clock(name, 1, 0, is_steady, False) if (steps == 1).mean() > 0.9 else None
    step = steps[np.abs(steps - usual) <= _STEADY * usual if is_steady else steps >= 0].mean()
    unit = "s" if not _holds_numbers(column) else unit_in(with_unit) or ("s" if step < 1 else "")
    rate = 1 / (step * SECONDS[unit]) if unit in SECONDS else 0
    return Clock(name, float(step), float(f"{rate:.4g}"), is_steady, is_named)
