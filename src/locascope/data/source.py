"""What every reader hands on: undecoded samples, with their labels and other columns."""

import re
import string
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from locascope.data.account import Entry
from locascope.data.values import ValueMap
from locascope.support.errors import InputError

SPLITS = ("train", "val", "test")
DROPPED = "dropped"  # In the place of a split, it leaves a table's row out.
LOADED = "loaded"  # The format of a sample that `load_data` has brought to a size of its own.
RECORDING = "recording"  # The column that names a window's file.
ROW_ORDER = "row order"  # The column that names a long stretch of rows.

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}
_RARER_SPLIT_WORDS = {"trainval": "train", "dev": "val", "eval": "test", "evaluation": "test"}
# Words beside a split's name that make no split of their own, as id does in id_test.
_FILLER = re.compile(
    r"[a-z]?|of|set|split|part|shard|batch|list|data(set)?|images?|imgs?|inputs?|labels?|targets?|"
    r"groups?|annotations?|meta(data)?|idx|ubyte|parquet|arrow|csv|tsv|txt|jsonl?|xlsx"
)


class Ends(NamedTuple):
    """The cells of a table that say which stretch of a recording a row labels."""

    start: str
    end: str
    unit: str  # As the headings state it, or empty.
    is_duration: bool  # The `end` counts from the start.


class Sample(NamedTuple):
    name: str  # How a message refers to it.
    content: Any  # A path, bytes, a PIL image, an (*axes, C) array, or a function that gives one.
    label: Any  # A number, a name, a vector, a table's cells in a list, or a frozenset of tags.
    split: str | None = None  # As `split_named` has it, or `part_named`.
    id: str | None = None  # How findings refer to it, if not by its name.
    columns: Mapping[str, str] = {}  # The user's other columns.
    review: Mapping[str, str] = {}  # The cells of `files.csv` that a review started from.
    ends: Ends | None = None

    @property
    def key(self) -> str:
        return self.id or self.name

    @property
    def side(self) -> str | None:
        return self.split and self.split.partition(" ")[0]


@dataclass(frozen=True, kw_only=True)
class Source:
    """Samples, and what their reader knows about them.

    Attributes:
        classes: the names of labels that are indices, if the source has them.
        label_columns: the names of the columns that the labels came from.
        account: what became of its files, rows, columns, channels and time.
        joined: the files that are a sample's copy in the folder of another tag.
        warnings: what else every command must say.
        known_as: `cifar10` or `cifar100`, if the source is one of them.
        is_split_ours: their split is one that locascope made, and wrote into a table.
        is_windowed: they are windows of longer recordings.
        kind: `classes`, `tags` or `numbers`, if the source states it. Its names are then exact.
        channels, units: of every sample, where the source and not each file states them.
        value_columns: the headings of the values, if each sample is a row of a table.
        events: where the events are marked, if windows were cut around such: a kind of
            annotation, or `table`.
        value_map: if it is settled already, as that of features or of a fitted model is.
    """

    samples: list[Sample]
    classes: list[str] | None = None
    label_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    account: list[Entry] = field(default_factory=list)
    joined: frozenset[str] = frozenset()
    warnings: list[str] = field(default_factory=list)
    known_as: str | None = None
    is_split_ours: bool = False
    is_windowed: bool = False
    kind: str | None = None
    channels: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    value_columns: tuple[str, ...] = ()
    events: str = ""
    value_map: ValueMap | None = None


class Located(NamedTuple):
    """A source not yet read, with the files whose change would outdate its cache."""

    files: Sequence[str]
    read: Callable[[], Source]


def unreadable(name: str, cause: str) -> InputError:
    return InputError(
        f"Cannot read {name}: {cause}. Mend or remove it, or skip such files with "
        "--skip-unreadable (skip_unreadable in Python and study files)."
    )


def window_id(recording: str, start: int, end: int) -> str:
    return f"{recording}@{start}-{end}"


def window_ends(name: str) -> tuple[int, int]:
    start, _, end = name.rpartition("@")[2].partition("-")
    return int(start), int(end)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def words_of(name: str) -> list[str]:
    """Split "trainLabels_v2.csv" into train, labels, v2, csv."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


@lru_cache(4096)
def split_named(name: str) -> str | None:
    """Return the one split that a name such as "Valid", "x_train" or "test1" speaks of."""
    words = {word if word == "t10k" else word.rstrip(string.digits) for word in words_of(name)}
    for known in (_SPLIT_WORDS, _RARER_SPLIT_WORDS):
        if found := {known[word] for word in words & known.keys()}:
            return found.pop() if len(found) == 1 else None
    return None


@lru_cache(4096)
def part_named(name: str) -> str | None:
    """Return the split, followed by the words that set it apart: "test id" for "id_test"."""
    words = (word.rstrip(string.digits) for word in words_of(name))
    own = [w for w in words if not (_FILLER.fullmatch(w) or split_named(w) or w == "t10k")]
    return (split := split_named(name)) and " ".join([split, *own])


def split_of(path: str) -> str | None:
    """Return the split that the outermost telling part of a path with "/" speaks of."""
    return next(filter(None, map(part_named, path.split("/"))), None)


def plain_text(name: str) -> str:
    """Compose accents, which macOS stores apart, and repair names that are not UTF-8."""
    if name.isascii():
        return name
    try:
        name.encode()
    except UnicodeEncodeError:
        name = name.encode(errors="surrogateescape").decode("cp1252", errors="replace")
    return unicodedata.normalize("NFC", name)


def natural_key(name: str) -> tuple[list[Any], str]:
    """Order 2 before 10, and otherwise as `sorted` and torchvision do."""
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", name):
        return ["", float(name)], name
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
