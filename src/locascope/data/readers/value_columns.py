"""Which columns of a table with a row for each sample hold its values, and in what order."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from locascope.data.options import Expected, LoadOptions
from locascope.data.readers.grids import Grid
from locascope.data.readers.hints import is_about_samples, label_rank, says_label
from locascope.data.recordings.naming import told_apart
from locascope.data.source import natural_key, words_of
from locascope.support.errors import InputError, check_choice
from locascope.support.text import listed

LEAST_VALUES = 15
PIXEL = re.compile(r"(?i)pi?x(el)?|\d+x\d+")

_NUMBER = r"[-+\u2212]?\d+(?:[.,]\d+)?(?:[eE][-+]\d+)?"
_CHANNEL = re.compile(r"(?i)(?<![a-z])(ch|chan|channel|lead|sensor|dim|axis)[\W_]*$")
_LEAST_RUN = 8  # Columns that are numbered alike, from which on they are a signal of their own.
_MOST_CODES = 50
_MOST_SPARE = 3  # Columns beyond what a model takes, that are more likely codes than values.
_LOOKED_AT = 5000  # Rows.
_TIME_WORDS = {"time", "timestamp", "date", "year"}

Channels = dict[str, list[int]]  # The columns of each, in order. A single channel has no name.


def value_columns(name: str, grid: Grid, options: LoadOptions) -> Channels:
    """Columns that are numbered alike are a channel. Without such, all measurements are one."""
    header, numbers = list(map(str, grid.frame.columns)), _numbers_in(grid, options)
    if not (expected := options.expected):
        return _found(name, grid, numbers, options)
    if found := _as_expected(name, header if grid.has_header else [], numbers, expected):
        return found
    found = _found(name, grid, numbers, options)
    extra = sum(map(len, found.values())) - expected.values
    if 0 < extra <= _MOST_SPARE:
        raise InputError(
            f"{name} has {expected.values + extra:,} columns that could be values, but the model "
            f"was fitted on {expected.values:,}. Remove the others, such as labels or ids."
        )
    return found


def _as_expected(
    name: str, header: list[str], numbers: dict[int, np.ndarray], expected: Expected
) -> Channels:
    """Find a model's columns by their headings, or take all if they are just as many."""
    places = {heading.casefold(): column for column, heading in enumerate(header)}
    found = [places.get(heading.casefold(), -1) for heading in expected.columns]
    stems = _stems(header)
    taken = {stems[column] for column in found if column >= 0}
    # Further columns that are numbered alike make a longer sample.
    if sum(stem in taken for stem in stems) > sum(column >= 0 for column in found):
        return {}
    if found and -1 not in found:
        # If they are fewer than a sample's values, each row is one of its channels.
        names = expected.names if expected.names and len(found) == expected.values else ("",)
        return dict(zip(names, np.reshape(found, (len(names), -1)).tolist(), strict=True))
    # Columns that each have a name of their own, as measurements do, stand for no others.
    if header and len(set(_stems([*expected.columns]))) > max(len(found) / 2, len(expected.names)):
        lacking = [h for h, column in zip(expected.columns, found, strict=True) if column < 0]
        raise InputError(
            f"{name} lacks {listed(lacking)}, which the model was fitted on. Add them."
        )
    is_one_run = len({stems[column] for column in numbers} if header else ()) <= 1
    if len(numbers) == expected.values and is_one_run:
        return {"": _in_order(list(numbers), header) if header else list(numbers)}
    return {}


def _found(name: str, grid: Grid, numbers: dict[int, np.ndarray], options: LoadOptions) -> Channels:
    header, count = list(map(str, grid.frame.columns)), len(grid.frame)
    runs, named = _runs_and_others(header, numbers, count)
    in_runs = {column for columns in runs.values() for column in columns}
    has_label = any(
        label_rank(heading, y_is_axis=False) for c, heading in enumerate(header) if c not in in_runs
    )
    has_label |= any(asked.casefold() in map(str.casefold, header) for asked in options.label)
    if options.channel:
        return _asked(name, runs, header, options)
    if max(map(len, runs.values()), default=0) < LEAST_VALUES or len(named) > len(in_runs):
        if not (columns := sorted({*named, *in_runs})):
            raise InputError(f"No column of {name} holds measurements. Give it one for each value.")
        most = min(_MOST_CODES, count / 2) if has_label else count
        return {"": _without_codes(columns, numbers, most, has_label=has_label)}
    if len(runs) > 1:
        return _of_several(name, runs, header)
    ((stem, columns),) = runs.items()
    # Such as 0 between -4ms and 4ms, or 1s after 996ms.
    strays = [c for c in named if columns[0] < c < columns[-1] and re.search(r"\d", header[c])]
    strays += [c for c in named if _is_time(header[c]) and _is_time(header[columns[0]])]
    columns = sorted({*columns, *strays}) if strays else _in_order(columns, header)
    if len(columns) < len(header) and (stem != "#" or (has_label and grid.has_header)):
        return {"": columns}
    # The label, or a subject, may be numbered as the values are. UCR's archive has it first.
    is_ucr = name.endswith(".tsv") and not (grid.has_header or has_label or columns[0])
    if is_ucr and not (numbers[0] % 1).any():
        return {"": columns[1:]}
    has_label |= len(numbers) < len(header)
    return {"": _without_codes(columns, numbers, count, has_label=has_label)}


def _numbers_in(grid: Grid, options: LoadOptions) -> dict[int, np.ndarray]:
    """Return some rows of each column of numbers, unless the user has given it another role."""
    given = {
        name.casefold()
        for name in (*options.label, *(options.labelled_by or ()), options.group or "")
        if name
    }
    rows = np.sort(np.random.default_rng(0).permutation(len(grid.frame))[:_LOOKED_AT])
    return {
        column: values
        for column, (heading, cells) in enumerate(grid.frame.iloc[rows].items())
        if str(heading).casefold() not in given and (values := _numbers(cells)) is not None
    }


def _runs_and_others(
    header: list[str], numbers: dict[int, np.ndarray], rows: int
) -> tuple[Channels, list[int]]:
    """Return the columns that are numbered alike by their stems, and the other measurements.

    Columns of 0 and 1 are tags, unless they are all that there is, or are as many as a channel's.
    """
    stems, found = _stems(header), defaultdict(list)
    for column in numbers:
        found[stems[column]].append(column)
    flags = {c for c, values in numbers.items() if ((np.abs(values) == 1) | (values == 0)).all()}
    flags = flags if len(numbers) - len(flags) >= LEAST_VALUES else set()
    lengths = {len(columns) for columns in found.values() if not flags.issuperset(columns)}
    runs = {
        stem: columns
        for stem, columns in found.items()
        if len(columns) >= _LEAST_RUN and len(columns) in lengths and not says_label(stem)
    }
    taken = flags.union(*runs.values())
    return runs, [
        c for c in numbers if c not in taken and _is_measured(header[c], numbers[c], rows)
    ]


def _of_several(name: str, runs: Channels, header: list[str]) -> Channels:
    if len(lengths := {len(columns) for columns in runs.values()}) == 1:
        return _named(runs, header)
    if all(_is_time(header[column]) for columns in runs.values() for column in columns):
        return {"": sorted(column for columns in runs.values() for column in columns)}
    spans = (f"{header[columns[0]]} to {header[columns[-1]]}" for columns in runs.values())
    raise InputError(
        f"{name} has runs of columns of different lengths, {listed(sorted(lengths))}: "
        f"{listed(spans, 8)}. Say which to use, as with --channel "
        f"{shlex.quote(next(iter(_named(runs, header))))}. Several are laid end to end."
    )


def _numbers(cells: Any) -> np.ndarray | None:
    """Return the numbers in a column that is meant to hold them, though a few may be faulty."""
    import pandas as pd

    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan)
        return values[~np.isnan(values)]
    if cells.dtype.kind != "O" or not all(
        isinstance(cell, str | int | float) for cell in cells.dropna()[:20]
    ):
        return None
    texts = cells.dropna().astype(str)
    values = pd.to_numeric(texts[texts != ""].str.replace(",", "."), errors="coerce")
    return values.dropna().to_numpy(float) if len(values) and values.notna().mean() > 0.8 else None


def _is_measured(heading: str, values: np.ndarray, rows: int) -> bool:
    """A label, a date, a running number or a person's id is not."""
    words = set(words_of(heading))
    if (
        not len(values)
        or says_label(heading)
        or words in ({"y"}, {"split"}, {"age"})
        or words <= _TIME_WORDS
    ):
        return False
    counts = len(np.unique(values)) == len(values) > 8 and np.ptp(values) < 2 * rows
    return bool((values % 1).any()) or not (counts or is_about_samples(heading))


def _without_codes(
    columns: list[int], numbers: dict[int, np.ndarray], most: float, *, has_label: bool
) -> list[int]:
    """Take from either end the columns of at `most` so many whole codes, such as labels."""

    def is_code(column: int, most: float) -> bool:
        values = numbers[column]
        return not (values % 1).any() and 1 < len(np.unique(values)) <= most

    rows, kept = max(len(numbers[column]) for column in columns), list(columns)
    if 2 * sum(bool((numbers[column] % 1).any()) for column in columns) >= len(columns):
        for end in (0, -1):
            while len(numbers[kept[end]]) > rows / 2 and is_code(kept[end], most):
                kept.pop(end)
        return kept
    # All are whole, as pixels are. The last pixel is as often blank as its neighbour.
    ends = [] if has_label else [end for end in (0, -1) if is_code(columns[end], rows / 2)]
    beside = {0: numbers[columns[1 % len(columns)]], -1: numbers[columns[-2 % len(columns)]]}
    apart = [end for end in ends if not _is_like(numbers[columns[end]], beside[end])]
    codes = {columns[end] for end in apart or ends[:1]}
    return [column for column in columns if column not in codes]


def _is_like(values: np.ndarray, beside: np.ndarray) -> bool:
    if len(values) != len(beside):
        return False
    usual = Counter(values.tolist()).most_common(1)[0][0]
    if min(np.mean(values == usual), np.mean(beside == usual)) > 0.7:
        return True
    return (
        bool(np.ptp(beside))
        and np.ptp(values) > np.ptp(beside) / 2
        and np.corrcoef(values, beside)[0, 1] > 0.5
    )


def _stems(header: list[str]) -> list[str]:
    """Blank out the number that counts the values. In ch1_0 to ch3_63 another names the channel."""
    known = set(header)
    # pandas calls columns of one name x, x.1, x.2.
    stems = [
        re.sub(_NUMBER, "#", f"{h}.1" if f"{h}.2" in known and f"{h}.0" not in known else h)
        for h in header
    ]
    for stem in {stem for stem in stems if stem.count("#") == 2}:
        places = [column for column, found in enumerate(stems) if found == stem]
        numbers = [re.findall(_NUMBER, header[column]) for column in places]
        if PIXEL.match(header[places[0]]) or any(len(pair) != 2 for pair in numbers):
            continue
        parts, sizes = stem.split("#"), [len(set(each)) for each in zip(*numbers, strict=True)]
        # It is the one that follows a word for a channel, or else the one with fewer values.
        named = [place for place in (0, 1) if _CHANNEL.search(parts[place])]
        is_grid = sizes[0] * sizes[1] == len(places) or min(sizes) ** 2 < len(places) / 2
        if len(named) == 1 or (is_grid and sizes[0] != sizes[1]):
            kept = named[0] if len(named) == 1 else int(sizes[1] < sizes[0])
            for column, pair in zip(places, numbers, strict=True):
                first, second = (pair[place] if place == kept else "#" for place in (0, 1))
                stems[column] = parts[0] + first + parts[1] + second + parts[2]
    return stems


def _in_order(columns: list[int], header: Sequence[str]) -> list[int]:
    """Sorting as text puts t10 before t2. Wavelengths that fall all the way keep their order."""
    found = [re.findall(_NUMBER, header[column]) for column in columns]
    if len(set(map(len, found))) > 1 or not found[0]:
        return columns
    varying = [each for each in zip(*found, strict=True) if len(set(each)) > 1]
    if len(varying) == 1:
        keys: list[Any] = [float(n.replace(",", ".").replace("\u2212", "-")) for n in varying[0]]
        # In ch-1, ch-2 the dash is no minus.
        keys = [-key for key in keys] if all(n[0] == "-" for n in varying[0]) else keys
    else:
        keys = [natural_key(header[column]) for column in columns]
    if keys == sorted(keys, reverse=True):
        return columns
    return [column for _, column in sorted(zip(keys, columns, strict=True))]


def _is_time(heading: str) -> bool:
    return re.fullmatch(rf"(?i){_NUMBER} ?([mu\u00b5]?s|min|h)?", heading) is not None


def _named(runs: Channels, header: Sequence[str]) -> Channels:
    """Name each run by its stem, without the number and its unit of time."""
    names = told_apart([re.sub(r"[\W_]*#( ?[mu]?s\b)?[\W_]*", " ", stem) for stem in runs])
    return {
        name: _in_order(columns, header) for name, columns in zip(names, runs.values(), strict=True)
    }


def _asked(name: str, runs: Channels, header: Sequence[str], options: LoadOptions) -> Channels:
    if not runs:
        raise InputError(
            f"{name} has no runs of columns such as acc_0, acc_1. Leave --channel out."
        )
    known = _named(runs, header)
    places = {str(number): name for number, name in enumerate(known, 1)}
    names = [name if name in known else places.get(name, name) for name in options.channel]
    for name in names:
        check_choice("channel", name, known)
    if len({len(known[name]) for name in names}) > 1:
        return {"": [column for name in names for column in known[name]]}
    return {name: known[name] for name in names}
