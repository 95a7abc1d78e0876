"""A variable: anything about a sample that should not tell its label."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.labels import is_number
from locascope.data.paths import is_from_name, is_from_path
from locascope.data.source import ROW_ORDER
from locascope.evaluation.statistics import contingency

# These are also what `--adjust-for` calls all but the columns and the phrases.
Source = Literal["column", "metadata", "marks", "frames", "background", "color", "text"]

MISSING, OTHER = "(none)", "(other)"
NEARLY_ALWAYS = 0.985

_MOST_VALUES, _LEAST_MEMBERS = 24, 5
_FEW_NUMBERS = 8  # So few different numbers are categories.
_MIN_LEAF, _MIN_DEVIANCE = 5, 14
_SENTENCE = 4  # Spaces. A caption describes the sample, and is no variable.


@dataclass(frozen=True)
class Variable:
    """(N,) `values` are the names of a few categories. `amounts` order the samples within each."""

    name: str
    source: Source
    values: np.ndarray
    amounts: np.ndarray | None = None
    column: str | None = None  # The one that it is derived from, if it is no column itself.
    strata: np.ndarray | None = (
        None  # (N,) numbers, if it is balanced by finer ones than its values.
    )

    @cached_property
    def codes(self) -> np.ndarray:
        """(N,) numbers from 0, one for each value."""
        return np.unique(self.values.astype(str), return_inverse=True)[1]

    @property
    def option(self) -> str:
        return self.column or self.name if self.source in ("column", "text") else self.source


def determines(first: np.ndarray, second: np.ndarray, least: float = NEARLY_ALWAYS) -> bool:
    """Say whether one of two (N,) categories fixes the other, but for a few of its rarer values."""
    counts = contingency(np.unique(first, return_inverse=True)[1], second)
    wrong, guessed = (len(first) - right for right in (counts.max(1).sum(), counts.sum(0).max()))
    return bool(wrong <= 2 * (1 - least) * guessed)


def numbers_in(texts: np.ndarray) -> np.ndarray | None:
    """Return (N,) floats, NaN where a text is none, if most of the cells are numbers."""
    distinct, codes = np.unique(texts.astype(str), return_inverse=True)
    numbers = np.array([float(text) if is_number(text) else np.nan for text in distinct])[codes]
    return numbers if 2 * np.isfinite(numbers).sum() > (texts != "").sum() else None


def is_prose(texts: np.ndarray) -> bool:
    """A long name repeats, and a caption hardly does, unless it is a sentence from a template."""
    some = texts[:200].astype(str)
    is_long = np.median(np.char.count(some, " ")) >= _SENTENCE
    return bool(is_long and (2 * len(set(texts)) > len(texts) or np.char.endswith(some, ".").all()))


def column_variables(dataset: Dataset, asked: Sequence[str] = ()) -> Iterator[Variable]:
    """Yield the user's columns, the folder levels and the parts of the names, but for mere ids."""
    seen = set()
    for name, texts in dataset.columns.items():
        if (
            name in dataset.grouped_by
            and not is_from_path(name)
            and 0 < (texts == "").mean() < 1
            and name != "group"
        ):
            has_one = np.where(texts == "", MISSING, "given")
            yield Variable(f"having a {name}", "column", has_one, column=name)
        variable = (
            None if name == ROW_ORDER else _of_column(name, texts, dataset, is_asked=name in asked)
        )
        if variable is None or not variable.codes.any():
            continue
        # Several parts of a name often say the same.
        partition = np.unique(variable.codes, return_index=True)[1][variable.codes].tobytes()
        if not (is_from_name(name) and partition in seen) or name in asked:
            yield variable
        seen.add(partition)


def _of_column(
    name: str, texts: np.ndarray, dataset: Dataset, *, is_asked: bool
) -> Variable | None:
    if (
        is_from_name(name)
        and not is_asked
        and (not repeats_within_class(texts, dataset) or _counts_within_groups(texts, dataset))
    ):
        return None
    if name not in dataset.grouped_by and not is_from_name(name) and len(set(texts)) > _FEW_NUMBERS:
        if (days := days_in(texts)) is not None:
            return numeric(name, "column", days, lambda day: str(np.datetime64(int(day), "D")))
        if (numbers := numbers_in(texts)) is not None:
            distinct = np.unique(numbers)
            is_counter = len(distinct) == len(texts) > np.ptp(distinct) / 4 and not any(
                distinct % 1
            )
            return None if is_counter and not is_asked else numeric(name, "column", numbers)
    return categorical(name, "column", texts)


def _counts_within_groups(texts: np.ndarray, dataset: Dataset) -> bool:
    """Say whether it numbers or letters the members of each group, as in clip-A and clip-B."""
    values, codes = np.unique(texts.astype(str), return_inverse=True)
    if not all(len(value) == 1 or value.isdecimal() for value in values):
        return False
    is_distinct = len(np.unique(dataset.groups * len(values) + codes)) == len(texts)
    return is_distinct and int((np.bincount(dataset.groups) > 1).sum()) >= _LEAST_MEMBERS


def days_in(texts: np.ndarray) -> np.ndarray | None:
    """Return (N,) days since 1970, NaN where there are none, if most of the cells are ISO dates."""
    import pandas as pd

    cells = pd.Series(texts, dtype=str)
    if 2 * cells.str.match(r"\d{4}-\d\d-\d\d").sum() <= (texts != "").sum():
        return None
    dates = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
    return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)


def metadata_variables(dataset: Dataset) -> Iterator[Variable]:
    """Yield what the files say of themselves, whether it varies or not."""
    sizes, known = dataset.sizes, dataset.metadata
    spacings = np.array([own.spacing or (np.nan,) * dataset.axes for own in known], float)
    if dataset.axes == 1:
        lengths = sizes[:, 0] * np.nan_to_num(spacings[:, 0], nan=1)
        amounts = {"length": lengths, "sample rate": (1 / spacings[:, 0]).round(2)}
    else:
        sides = sizes.prod(1) ** (1 / dataset.axes)
        amounts = {"size": sides.round(2), "aspect": (sizes[:, -1] / sizes[:, 0]).round(4)}
        if np.isfinite(spacings).any():
            amounts |= {f"spacing along axis {n}": own for n, own in enumerate(spacings.T, 1)}
    yield from (numeric(name, "metadata", numbers) for name, numbers in amounts.items())
    kinds = {"format": "format", "bit depth": "bits", "channels": "channels"}
    if dataset.axes == 2:
        kinds |= {"colour mode": "mode", "JPEG tables": "tables"}
    for name, key in kinds.items():
        texts = np.array([str(getattr(own, key)) for own in known])
        yield categorical(name, "metadata", texts) or Variable(
            name, "metadata", texts[:1].repeat(len(texts))
        )


def repeats_within_class(texts: np.ndarray, dataset: Dataset) -> bool:
    """A running number starts again in each class and split, but repeats in none."""
    has_value, splits = texts != "", np.unique(dataset.given_splits, return_inverse=True)[1]
    codes = np.unique(texts.astype(str), return_inverse=True)[1]
    cells = (codes * (dataset.strata.max() + 1) + dataset.strata) * 3 + splits
    return has_value.sum() - len(np.unique(cells[has_value])) > 0.02 * len(texts)


def categorical(name: str, source: Source, texts: np.ndarray) -> Variable | None:
    """Rare values are taken together. If that is most of the samples, the values are ids."""
    texts = np.where(texts == "", MISSING, texts).astype(str)
    _, codes, counts = np.unique(texts, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    is_kept = (counts >= _LEAST_MEMBERS) & (
        (ranks < _MOST_VALUES) | (counts >= 10 * _LEAST_MEMBERS)
    )
    if counts[is_kept].sum() < len(texts) / 2:
        return None
    return Variable(name, source, np.where(is_kept[codes], texts, OTHER))


def numeric(
    name: str, source: Source, numbers: np.ndarray, show: Callable[[float], str] = "{:g}".format
) -> Variable:
    """A common number, such as a dose of 0, is a category of its own. Others go by quantiles."""
    distinct, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    is_common = counts >= max(len(numbers) / 20, 2 * _LEAST_MEMBERS)
    names = np.array([show(n) if np.isfinite(n) else MISSING for n in distinct], object)
    if (is_binned := ~is_common & np.isfinite(distinct)).any():
        rest = numbers[is_binned[codes]]
        shares = np.linspace(
            0, 1, min(max(len(rest) // 75, 4 * len(rest) // len(numbers), 1), 8) + 1
        )
        starts = np.searchsorted(distinct[is_binned], np.quantile(rest, shares, method="lower"))
        bounds = np.unique([*starts[:-1], is_binned.sum()])
        for start, stop in itertools.pairwise(bounds):
            places = np.flatnonzero(is_binned)[start:stop]
            low, high = distinct[places[[0, -1]]]
            names[places] = show(low) if low == high else f"{show(low)} to {show(high)}"
    return Variable(name, source, names[codes].astype(str), np.nan_to_num(numbers))


def strata_within(variable: Variable, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return (N,) numbers. A range of amounts is cut again wherever it still tells the label.

    Only the (N,) `labels` of these `rows` have a say in where.
    """
    from scipy.special import xlogy

    if (amounts := variable.amounts) is None:
        return variable.codes if variable.strata is None else variable.strata

    def deviance(counts: np.ndarray) -> np.ndarray:
        return -2 * xlogy(counts, counts / counts.sum(-1, keepdims=True)).sum(-1)

    def cuts_in(part: np.ndarray) -> list[float]:
        """`part` are rows in the order of their amounts."""
        cuts = 1 + np.flatnonzero(np.diff(amounts[part]) > 0)
        cuts = cuts[(cuts >= _MIN_LEAF) & (cuts <= len(part) - _MIN_LEAF)]
        if not len(cuts := cuts[:: len(cuts) // 500 + 1]):
            return []
        classes = np.unique(labels[part], return_inverse=True)[1]
        below = contingency(np.searchsorted(cuts, np.arange(len(part)), "right"), classes).cumsum(0)
        gains = deviance(below[-1]) - deviance(below[:-1]) - deviance(below[-1] - below[:-1])
        if gains.max() <= _MIN_DEVIANCE + 2 * (classes.max() - 1):
            return []
        cut = cuts[gains.argmax()]
        return [*cuts_in(part[:cut]), amounts[part[cut]], *cuts_in(part[cut:])]

    pieces, order = np.zeros(len(amounts), int), rows[amounts[rows].argsort(kind="stable")]
    for code in np.unique(variable.codes):
        cuts, members = cuts_in(order[variable.codes[order] == code]), variable.codes == code
        pieces[members] = np.searchsorted(cuts, amounts[members], "right")
    return np.unique(variable.codes * (pieces.max() + 1) + pieces, return_inverse=True)[1]
