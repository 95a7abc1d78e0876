"""How a dataset is to be read."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from locascope.data.values import FeatureMap, ValueMap
from locascope.support.encodings import check_encoding
from locascope.support.errors import InputError, check_flag, check_number, check_whole

Shape = tuple[int, ...]  # A side for each axis.


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What a model was fitted on, which settles all that readers would otherwise guess.

    Attributes:
        size: the usual one in the files. For signals it is at their common `rate`, or 0 for none.
        names: of the channels. Numbers are their places among more, and there are none otherwise.
        takes_one_channel: some samples had one, which was repeated.
        columns: the headings of the values, if each sample was a row of a table.
        is_windowed: the signals were windows of longer recordings.
        value_map: from values to levels. Without one the values are bytes, and levels already.
    """

    channels: int
    size: Shape
    rate: float = 0
    names: tuple[str, ...] = ()
    takes_one_channel: bool = False
    columns: tuple[str, ...] = ()
    is_windowed: bool = False
    value_map: ValueMap | None = None

    @property
    def are_features(self) -> bool:
        return isinstance(self.value_map, FeatureMap)

    @property
    def axes(self) -> int:
        return len(self.size)

    @property
    def values(self) -> int:
        """Of one sample, in all its channels."""
        return self.channels * math.prod(self.size)


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """The arguments of `load_data` that decide what the dataset is, and so name its cache."""

    label: tuple[str, ...] = ()
    labels_from: str | None = (
        None  # `folders`, `subfolders`, `names` or `annotations`, if the user says so.
    )
    group: str | None = None
    numeric: bool | None = None
    tags: bool = False
    channel: tuple[str, ...] = ()
    test_share: float = 0.2
    seed: int = 0
    skip_unreadable: bool = False
    axes: int | None = None
    are_features: bool = False  # The user has said 0 axes. Their rows are read as signals are.
    window: int | str | None = None
    rate: float | None = None
    encoding: str | None = None
    for_scoring: bool = False  # Then the files that a review dropped for doubt are kept.
    expected: Expected | None = None  # If the data is for a model that is already fitted.
    labelled_by: tuple[str, ...] | None = None  # The headings of a table that gives other labels.

    @classmethod
    def of(
        cls,
        *,
        label: Any = None,
        group: Any = None,
        labels: Any = None,
        channel: Any = None,
        **others: Any,
    ) -> "LoadOptions":
        """Take the looser forms in which users give these."""
        if (
            isinstance(labels, str)
            and labels in ("folders", "subfolders", "names", "annotations")
            and not Path(labels).is_file()
        ):
            others["labels_from"] = labels
        if others.get("axes") == 0:
            others |= {"axes": 1, "are_features": True}
        column = group if isinstance(group, str | None) else "group"
        return cls(label=_names(label), channel=_names(channel), group=column, **others)

    @property
    def is_unlabelled(self) -> bool:
        """Every row is then a sample, whatever is wrong with it."""
        return self.labelled_by == ()

    @property
    def kind(self) -> str | None:
        """`classes`, `tags` or `numbers`, if the user has said what the labels are."""
        return (
            "tags" if self.tags else {True: "numbers", False: "classes", None: None}[self.numeric]
        )

    def __post_init__(self) -> None:
        if self.axes not in (None, 1, 2, 3):
            raise InputError(
                f"axes must be 0 (features), 1 (signals), 2 (images) or 3 (volumes), not "
                f"{self.axes!r}."
            )
        check_number("test_share", self.test_share, low=0, high=0.9, strict=True)
        if self.rate is not None:
            check_number("rate", self.rate, low=0, strict=True)
        if self.window is not None and length_in(self.window, 1e6, "--window") < 8:
            raise InputError(f"A window needs at least 8 values, not {self.window!r}.")
        if self.encoding is not None:
            check_encoding(self.encoding)
        check_whole("seed", self.seed, least=0)
        check_flag("skip_unreadable", self.skip_unreadable)
        if self.numeric is not None:
            check_flag("numeric", self.numeric)
        check_flag("tags", self.tags)
        if self.tags and self.numeric is not None:
            raise InputError("Labels are tags, classes or numbers. Give only one of those options.")


def _names(given: Any) -> tuple[str, ...]:
    several = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return tuple(map(str, several))


def length_in(length: object, rate: float, what: str) -> int:
    """Return it in values. A whole number counts those, and `2s`, `500ms` or 2.0 are times."""
    if not (match := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(ms|s|min)?", str(length).strip())):
        raise InputError(f"{what} is {length!r}. Give a number of values, or a time such as 2s.")
    if not match[2] and match[1].isdecimal():
        return int(match[1])
    if not rate:
        raise InputError(
            f"{what} is a time, but the files do not say their rate. Give --rate in hertz."
        )
    return round(float(match[1]) * {"ms": 0.001, "min": 60}.get(match[2], 1) * rate)


def working_size(size: Any, axes: int = 2) -> Shape | None:
    """Read 32, (32, 64), "32" or "32x64" as a side for each axis, and "native" as None."""
    if size is None or size == "native":
        return None
    if isinstance(size, str) and all(side.isdecimal() for side in size.split("x")):
        size = [int(side) for side in size.split("x")]
    sides = list(size) if isinstance(size, tuple | list) else [size]
    if len(sides) not in (1, axes) or isinstance(size, str):
        raise InputError(f"size must be a side, one for each axis, or 'native', not {size!r}.")
    for side in sides:
        check_whole("size", side, least=2)
    return tuple(map(int, sides)) * (axes // len(sides))
