"""Giving each column a role, for every reader.

What the user says goes first, then what the file's form states, then whole headings, and then the
cells. If that leaves several columns that could be the label, reading stops.
"""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from enum import Enum

from locascope.data.account import Entry, left_out, used
from locascope.data.headings import GROUP_WORDS, ID_WORDS, SOURCE_WORDS, THING_WORDS
from locascope.data.labels import CLASS_WORDS
from locascope.data.options import LoadOptions
from locascope.data.source import DROPPED, is_number, part_named, split_named, words_of
from locascope.data.tags import FLAGS, TAG_WORDS
from locascope.support.errors import InputError, check_choice
from locascope.support.text import listed

LABEL_WORDS = CLASS_WORDS | {"target", "y"}

_SPLIT_WORDS, _LOOSER_SPLIT_WORDS = {"split", "partition"}, {"set", "subset", "usage"}
_NUMBERED_SPLITS = {"0": "train", "1": "val", "2": "test"}
_PERSON_WORDS = GROUP_WORDS | {"participant"}
_TRAIT_WORDS = {"age", "sex", "gender", "fold"}
_KEY_WORDS = {"id", "uid", "index", "idx", "unnamed"}
_LEAST_COUNTED = 16  # Rows, from which on a column without repeats is known to name them.


class NotALabelTableError(InputError):
    """A table that names no samples, or gives them no labels."""


class Role(Enum):
    """Each value ends the phrase "Used ..." or, from `EMPTY` on, "Left out, ..."."""

    SAMPLE = "as the sample"
    VALUE = "as values"
    LABEL = "as the label"
    SPLIT = "as the split"
    TIME = "as the time"
    CHANNEL = "to tell the channels"
    VARIABLE = "for groups and checks only"
    EMPTY = "as empty"
    RESTATED = "as the label in another form"
    WRITTEN = "as what a tool has added"
    OTHER = "as neither the sample nor a plain value"

    @property
    def is_used(self) -> bool:
        return list(Role).index(self) < list(Role).index(Role.EMPTY)


@dataclass(frozen=True)
class Roles:
    """The role `of` each column. The label `is_named` if it is not just the one that was left."""

    header: Sequence[str]
    of: list[Role]
    labels: list[int]
    is_named: bool

    def places(self, role: Role) -> list[int]:
        return [column for column, found in enumerate(self.of) if found is role]

    @property
    def split(self) -> int | None:
        return next(iter(self.places(Role.SPLIT)), None)

    def account(self, kind: str = "columns") -> list[Entry]:
        entries = []
        for role in Role:
            names = [self.header[c] or f"column {c + 1}" for c in self.places(role)]
            entries += (
                used(kind, role.value, names)
                if role.is_used
                else left_out(kind, role.value, names, note="")
            )
        return entries


def assign_roles(
    origin: str,
    header: Sequence[str],
    cells: Mapping[int, Sequence[str]],
    stated: Mapping[int, Role],
    options: LoadOptions,
    *,
    classes: Set[str] = frozenset(),
    needs_label: bool = True,
) -> Roles:
    """`cells` are the texts of each column whose role is not `stated`, or that may be asked for.

    `classes` are those that folders name, which may give their column away.
    """
    distinct = {column: set(texts) for column, texts in cells.items()}
    asked, singled = _asked(origin, header, distinct, options)
    labels = asked or [column for column, role in stated.items() if role is Role.LABEL]
    roles = {c: Role.VARIABLE if role is Role.LABEL else role for c, role in stated.items()}
    free = [c for c in range(len(header)) if c not in stated and c not in labels]
    roles |= {c: Role.EMPTY for c in free if distinct[c] <= {""}}
    flags = [c for c in free if c not in roles and _holds_flags(header[c], distinct[c])]
    for column in [c for c in free if c not in roles and _is_split(header[c], distinct[c])][:1]:
        roles[column] = Role.SPLIT
    flags, is_named = [c for c in flags if c not in roles], True
    if not labels:
        open_ = [c for c in free if c not in roles and header[c] != options.group]
        holding = [c for c in open_ if singled and any(singled in cell for cell in distinct[c])]
        labels, is_named = _chosen(
            header, cells, distinct, holding or open_, flags, classes, options
        )
        if (
            label_columns(header, [c for c, role in roles.items() if role is Role.EMPTY])
            and not is_named
        ):
            labels = []  # No other column takes the place of one that was to be filled in.
        if len(labels) != 1 and not (labels and set(labels) <= set(flags)):
            if needs_label:
                raise _unclear(
                    origin, [header[column] for column in labels], has_flags=bool(flags[1:])
                )
            labels = []
    rest = [c for c in free if c not in roles and c not in labels]
    roles |= dict.fromkeys(_restating(header, cells, distinct, labels, rest), Role.RESTATED)
    roles |= dict.fromkeys(labels, Role.LABEL)
    of = [roles.get(column, Role.VARIABLE) for column in range(len(header))]
    return Roles(header, of, labels, is_named)


def _asked(
    origin: str, header: Sequence[str], distinct: Mapping[int, Set[str]], options: LoadOptions
) -> tuple[list[int], str | None]:
    """A name that is no heading, but is among the cells, is a label to set against the rest."""
    known = {heading.casefold() for heading in header}
    others = [name for name in options.label if name.casefold() not in known]
    singled = next(
        (n for n in others[:1] if any(n in c for texts in distinct.values() for c in texts)), None
    )
    try:
        asked = [named_column(name, header) for name in options.label if name != singled]
    except InputError as error:
        raise NotALabelTableError(f"{origin}: {error}") from error
    if unfit := [header[column] for column in asked if column not in distinct]:
        raise NotALabelTableError(f"{origin}: {unfit[0]!r} cannot be the label. Choose another.")
    return asked, singled


def _chosen(
    header: Sequence[str],
    cells: Mapping[int, Sequence[str]],
    distinct: Mapping[int, Set[str]],
    free: list[int],
    flags: list[int],
    classes: Set[str],
    options: LoadOptions,
) -> tuple[list[int], bool]:
    """Return the columns that could be the label, and whether anything but elimination says so."""
    flags = [column for column in flags if column in free]
    is_one_hot = len(flags) > 1 and _is_one_hot([cells[column] for column in flags])
    named = label_columns(header, free) or [c for c in free if _heads_label(header[c])]
    if flags[1:] and (options.tags or (is_one_hot and flags == free)) and set(named) <= set(flags):
        return flags, True
    if named := named or [c for c in free if distinct[c] <= classes][:1]:
        return named, True
    left = [c for c in free if not _is_no_label(header[c], cells[c], distinct[c])]
    if len(varying := [c for c in left if c in flags]) > 1:
        others = [c for c in left if c not in flags and not is_about_samples(header[c])]
        if others == _restating(header, cells, distinct, varying, others):
            return flags, is_one_hot
    loose = [c for c in left if set(words_of(header[c])) & (LABEL_WORDS - {"y"})]
    loose = [c for c in loose if 2 * len(distinct[c]) <= max(len(cells[c]), _LEAST_COUNTED)]
    return loose or left or (free if len(header) == 2 and len(cells) == 1 else []), False


def _unclear(origin: str, names: list[str], *, has_flags: bool) -> InputError:
    if not names:
        return NotALabelTableError(
            f"{origin} has no column of labels. Add one, or say which it is with --label."
        )
    tags = ", or take those of 0 and 1 with --tags" if has_flags else ""
    return NotALabelTableError(
        f"{origin} has several columns that could be the label: {listed(names, 12)}. Choose with "
        f"--label (label in Python and study files){tags}."
    )


def named_column(name: str, header: Sequence[str]) -> int:
    by_folded = {heading.casefold(): heading for heading in header}
    name = name if name in header else by_folded.get(name.casefold(), name)
    check_choice("column", name, header)
    return header.index(name)


def label_columns(header: Sequence[str], free: Iterable[int]) -> list[int]:
    """Return the columns among `free` whose whole headings say "label", the plainest ones only."""
    words = {column: set(words_of(header[column])) for column in free}
    is_axis = "x" in map(str.casefold, header)
    known = LABEL_WORDS - {"y"} if is_axis else LABEL_WORDS
    for fits in (
        lambda found: found == {"label"},
        lambda found: found <= known,
        lambda found: found - {"name"} <= known and found != {"name"},
        lambda found: found <= TAG_WORDS,
    ):
        if columns := [column for column, found in words.items() if found and fits(found)]:
            return columns
    return []


def _heads_label(heading: str) -> bool:
    """Say whether it is a label of some kind, as "true label" and class_id are."""
    words = [word for word in words_of(heading) if word not in ID_WORDS | {"true", "text"}]
    return bool(words) and (
        words[-1] in ("label", "labels")
        or set(words) <= LABEL_WORDS - {"y"}
        or words_of(heading) == ["y", "true"]
    )


def says_label(heading: str) -> bool:
    """Say whether a column beside a signal's is meant for labels. There, y is an axis."""
    is_whole = bool(label_columns([heading, "x"], [0]))
    return is_whole or (_heads_label(heading) and "y" not in words_of(heading))


def names_things(heading: str) -> bool:
    """Say whether a column tells people, recordings or rows apart, as patient_id does."""
    words = [word for word in words_of(heading) if not word.isdigit()]
    if set(words) <= _KEY_WORDS or words[-1] in ("id", "uid"):
        return bool(words)
    return bool(set(words) - ID_WORDS) and set(words) - ID_WORDS <= _PERSON_WORDS


def is_about_samples(heading: str) -> bool:
    """Say whether a column tells where or whom a sample is from."""
    words = set(words_of(heading)) - ID_WORDS
    return names_things(heading) or (
        bool(words) and words <= THING_WORDS | SOURCE_WORDS | _TRAIT_WORDS
    )


def _is_no_label(heading: str, cells: Sequence[str], distinct: Set[str]) -> bool:
    """Say whether a column never varies, has no heading, or names people or the rows themselves."""
    words = set(words_of(heading))
    if len(distinct) < 2 or not heading or (words - ID_WORDS and words - ID_WORDS <= _PERSON_WORDS):
        return True
    if words & _KEY_WORDS and (words - ID_WORDS <= THING_WORDS or len(distinct) == len(cells)):
        return True
    if len(cells) < _LEAST_COUNTED or len(distinct) < 0.9 * len(cells):
        return False
    if all(cell.isdecimal() for cell in distinct):
        return max(map(int, distinct)) - min(map(int, distinct)) + 1 == len(
            distinct
        ) and words <= ID_WORDS | {"row", "sample", *filter(str.isdigit, words)}
    return not any(is_number(cell) or re.search(r"[|;,\[]", cell) for cell in distinct)


def _holds_flags(heading: str, distinct: Set[str]) -> bool:
    """Say whether a column could be that of one tag."""
    if len(distinct) > len(FLAGS) or not heading or set(words_of(heading)) <= _TRAIT_WORDS:
        return False
    marks = {FLAGS.get(cell.casefold()) for cell in distinct}
    return (
        None not in marks
        and marks != {1}
        and not (heading.startswith("is") and split_named(heading))
    )


def _is_one_hot(columns: Sequence[Sequence[str]]) -> bool:
    rows = set(zip(*columns, strict=True))
    return all([FLAGS[cell.casefold()] for cell in row].count(1) == 1 for row in rows)


def _restating(
    header: Sequence[str],
    cells: Mapping[int, Sequence[str]],
    distinct: Mapping[int, Set[str]],
    labels: list[int],
    others: list[int],
) -> list[int]:
    """Return the `others` that list the `labels`' tags in a cell, or give a column to one each."""

    def lists(text: int, flag: int) -> bool:
        if not _holds_flags(header[flag], distinct[flag]) or not any(
            header[flag] in cell for cell in distinct[text]
        ):
            return False
        tag = re.compile(rf"(?<![\w-]){re.escape(header[flag])}(?![\w-])")
        pairs = set(zip(cells[text], cells[flag], strict=True))
        return all(bool(tag.search(cell)) == (FLAGS[mark.casefold()] == 1) for cell, mark in pairs)

    return [c for c in others if any(lists(c, label) or lists(label, c) for label in labels[:3])]


def _is_split(heading: str, distinct: Set[str]) -> bool:
    words = set(words_of(heading)) - {"id"}
    if words and words <= _SPLIT_WORDS | _LOOSER_SPLIT_WORDS:
        is_numbered = distinct == _NUMBERED_SPLITS.keys()
        return bool(words & _SPLIT_WORDS) or is_numbered or any(map(split_named, distinct))
    return len(distinct) > 1 and not says_label(heading) and all(map(split_named, distinct))


def splits_of(origin: str, cells: Mapping[int, str], place: str = "line") -> dict[int, str]:
    """Return the split that each numbered cell names. Waterbirds and CelebA number theirs."""
    is_numbered, splits = set(cells.values()) == set(_NUMBERED_SPLITS), {}
    for number, cell in cells.items():
        split = _NUMBERED_SPLITS[cell] if is_numbered else part_named(cell)
        if (split := DROPPED if cell.strip().casefold() == DROPPED else split) is None:
            raise InputError(
                f"{origin}, {place} {number}: the split {cell!r} is none of train, val, test and "
                "dropped. Mend it, or rename the column to have a split made."
            )
        splits[number] = split
    return splits
