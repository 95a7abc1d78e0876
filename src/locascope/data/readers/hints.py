"""What one column's heading and cells hint at."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from locascope.data.headings import GROUP_WORDS, ID_WORDS, PLACE_WORDS, SOURCE_WORDS, THING_WORDS
from locascope.data.labels import CLASS_WORDS
from locascope.data.source import is_number, split_named, words_of
from locascope.data.tags import FLAGS, TAG_WORDS

LABEL_WORDS = CLASS_WORDS | {"target", "y"}
NUMBERED_SPLITS = {"0": "train", "1": "val", "2": "test"}

_SPLIT_WORDS, _LOOSER_SPLIT_WORDS = {"split", "partition"}, {"set", "subset", "usage"}
_PERSON_WORDS = GROUP_WORDS | {"participant", "person", "user"}
_TRAIT_WORDS = {"age", "sex", "gender", "fold"}
_KEY_WORDS = {"id", "uid", "index", "idx", "unnamed"}
_LEAST_COUNTED = 16  # Rows, from which on a column without repeats is known to name them.


def label_rank(heading: str, *, y_is_axis: bool = True) -> int:
    """Return how plainly a whole heading says "label": from 5 for that word down to 0."""
    words = words_of(heading)
    known, core = LABEL_WORDS - {"y"} if y_is_axis else LABEL_WORDS, set(words)
    head = [word for word in words if word not in ID_WORDS | {"true", "text"}]
    if not head:
        return 0
    is_kind = head[-1] in ("label", "labels") or set(head) <= known  # As "true label" or class_id.
    plainness = (
        core == {"label"},
        core <= known,
        core - {"name"} <= known,
        core <= TAG_WORDS,
        is_kind,
    )
    return next((len(plainness) - place for place, fits in enumerate(plainness) if fits), 0)


def says_label(heading: str) -> bool:
    """Say whether a column beside a signal's is meant for labels. There, y is an axis."""
    return label_rank(heading) > 0


def names_things(heading: str) -> bool:
    """Say whether a column tells people, recordings or rows apart, as patient_id does."""
    words = [word for word in words_of(heading) if not word.isdigit()]
    is_key = bool(words) and (set(words) <= _KEY_WORDS or words[-1] in ("id", "uid"))
    return is_key or _is_one_of(heading, _PERSON_WORDS)


def is_about_samples(heading: str) -> bool:
    """Say whether a column tells where or whom a sample is from."""
    return names_things(heading) or _is_one_of(heading, THING_WORDS | SOURCE_WORDS | _TRAIT_WORDS)


def _is_one_of(heading: str, known: set[str]) -> bool:
    return bool(words := set(words_of(heading)) - ID_WORDS) and words <= known


@dataclass(frozen=True, eq=False)
class Column:
    place: int
    heading: str
    cells: Sequence[str]

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.cells)

    @cached_property
    def words(self) -> set[str]:
        return set(words_of(self.heading))

    @property
    def is_source(self) -> bool:
        return _is_one_of(self.heading, SOURCE_WORDS)

    @property
    def has_few_values(self) -> bool:
        return 2 * len(self.distinct) <= max(len(self.cells), _LEAST_COUNTED)

    @cached_property
    def holds_flags(self) -> bool:
        """It could be the column of one tag. A sex, a site or is_valid is none."""
        if len(self.distinct) > len(FLAGS) or self.words <= _TRAIT_WORDS | PLACE_WORDS:
            return False
        marks = {FLAGS.get(cell.casefold()) for cell in self.distinct}
        is_split = "is" in self.words and split_named(self.heading)
        return None not in marks and marks != {1} and not is_split

    @property
    def holds_splits(self) -> bool:
        if _is_one_of(self.heading, _SPLIT_WORDS | _LOOSER_SPLIT_WORDS):
            is_numbered = self.distinct == NUMBERED_SPLITS.keys()
            return (
                bool(self.words & _SPLIT_WORDS)
                or is_numbered
                or any(map(split_named, self.distinct))
            )
        are_splits = len(self.distinct) > 1 and all(map(split_named, self.distinct))
        return are_splits and not says_label(self.heading)

    @property
    def could_be_label(self) -> bool:
        """It varies, has a heading, and names neither people nor the rows themselves."""
        count, rows = len(self.distinct), len(self.cells)
        if count < 2 or not self.heading or _is_one_of(self.heading, _PERSON_WORDS):
            return False
        if self.words & _KEY_WORDS and (self.words - ID_WORDS <= THING_WORDS or count == rows):
            return False
        if rows < _LEAST_COUNTED or count < 0.9 * rows:
            return True
        if not all(cell.isdecimal() for cell in self.distinct):
            return any(is_number(cell) or re.search(r"[|;,\[]", cell) for cell in self.distinct)
        numbers = list(map(int, self.distinct))
        is_counted = self.heading.isdigit() or self.words <= ID_WORDS | {"row", "sample"}
        return not (is_counted and max(numbers) - min(numbers) < count)

    def lists(self, flag: "Column") -> bool:
        """Say whether its cells name the other column's tag just where that is set."""
        if not flag.holds_flags or not any(flag.heading in cell for cell in self.distinct):
            return False
        tag = re.compile(rf"(?<![\w-]){re.escape(flag.heading)}(?![\w-])")
        pairs = set(zip(self.cells, flag.cells, strict=True))
        return all(bool(tag.search(cell)) == (FLAGS[mark.casefold()] == 1) for cell, mark in pairs)
