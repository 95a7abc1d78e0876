"""Giving each column a role, for every reader.

What the user says goes first, then what the file's form states, then whole headings, and then the
cells. If that leaves several columns that could be the label, reading stops.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from enum import Enum

from locascope.data.account import Entry, left_out, used
from locascope.data.options import LoadOptions
from locascope.data.readers.hints import (
    LABEL_WORDS,
    NUMBERED_SPLITS,
    Column,
    is_about_samples,
    label_rank,
)
from locascope.data.source import DROPPED, part_named
from locascope.data.tags import FLAGS
from locascope.support.errors import InputError, check_choice
from locascope.support.text import listed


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

    def account(self) -> list[Entry]:
        entries = []
        for role in Role:
            names = [self.header[c] or f"column {c + 1}" for c in self.places(role)]
            if role.is_used:
                entries += used("columns", role.value, names)
            else:
                entries += left_out("columns", role.value, names, note="")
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
    columns = {place: Column(place, header[place], texts) for place, texts in cells.items()}
    labels, singled = _asked(origin, header, columns, options)
    labels = labels or [columns[place] for place, role in stated.items() if role is Role.LABEL]
    roles: dict[int, Role] = {
        place: role for place, role in stated.items() if role is not Role.LABEL
    }
    free = [c for c in columns.values() if c.place not in stated and c not in labels]
    empty = [column for column in free if column.distinct <= {""}]
    roles |= {column.place: Role.EMPTY for column in empty}
    roles |= {
        c.place: Role.SPLIT for c in [c for c in free if c not in empty and c.holds_splits][:1]
    }
    free, is_named = [column for column in free if column.place not in roles], True
    if not labels:
        candidates = [column for column in free if column.heading != options.group]
        if singled:
            candidates = [c for c in candidates if any(singled in cell for cell in c.distinct)]
        # Beside a signal's values, two columns of 0 and 1 are as likely a label and a condition.
        fewest_tags = 2 if Role.SAMPLE in stated.values() else 3
        labels, is_named, is_settled = _chosen(candidates, classes, options, fewest_tags)
        if not labels and len(header) == 2 and Role.SAMPLE in stated.values():
            labels, is_settled = candidates, bool(candidates)
        if not is_named and any(label_rank(column.heading) for column in empty):
            labels, is_settled = [], False  # No other column stands in for one to be filled in.
        if not is_settled and needs_label:
            raise _unclear(origin, labels)
        labels = labels if is_settled else []
    roles |= {column.place: Role.RESTATED for column in free if _restates(column, labels)}
    roles |= {column.place: Role.LABEL for column in labels}
    of = [roles.get(place, Role.VARIABLE) for place in range(len(header))]
    return Roles(header, of, [column.place for column in labels], is_named)


def _asked(
    origin: str, header: Sequence[str], columns: Mapping[int, Column], options: LoadOptions
) -> tuple[list[Column], str | None]:
    """A name that is no heading, but is among the cells, is a label to set against the rest."""
    known = {column.heading.casefold(): column for column in columns.values()}
    known |= {column.heading: column for column in columns.values()}
    asked, singled = [], None
    for name in options.label:
        if found := known.get(name) or known.get(name.casefold()):
            asked.append(found)
        elif not singled and any(name in cell for c in columns.values() for cell in c.distinct):
            singled = name
        else:
            try:
                check_choice("column", name, [header[place] for place in columns])
            except InputError as error:
                raise NotALabelTableError(f"{origin}: {error}") from error
    return asked, singled


def _chosen(
    free: list[Column], classes: Set[str], options: LoadOptions, fewest_tags: int
) -> tuple[list[Column], bool, bool]:
    """Return the columns that could be the label.

    Also say whether anything but elimination says so, and whether that settles it.
    """
    flags = [column for column in free if column.holds_flags]
    is_one_hot = len(flags) > 1 and _is_one_hot(flags)
    named = plainest_labels(free)
    if flags[1:] and set(named) <= set(flags) and (options.tags or (is_one_hot and flags == free)):
        return flags, True, True
    if named := named or [column for column in free if column.distinct <= classes][:1]:
        return named, True, len(named) == 1 or (len(named) > 2 and set(named) <= set(flags))
    left = [column for column in free if column.could_be_label]
    tags = [c for c in left if c in flags and not is_about_samples(c.heading)]
    others = [c for c in left if c not in flags and not is_about_samples(c.heading)]
    if len(tags) >= (2 if is_one_hot else fewest_tags) and all(_restates(c, tags) for c in others):
        return flags, is_one_hot, True
    loose = [c for c in left if c.words & (LABEL_WORDS - {"y"}) and c.has_few_values]
    if loose[1:] and set(loose) <= set(flags) and (loose[2:] or _is_one_hot(loose)):
        return loose, _is_one_hot(loose), True  # Such as label_cat, label_dog and label_owl.
    if len(left := loose or left) == 1 and left[0].is_source and free[1:]:
        return [c for c in free if len(c.distinct) > 1], False, False  # The people may be meant.
    return left, False, len(left) == 1


def plainest_labels(columns: Sequence[Column]) -> list[Column]:
    """Return those whose whole headings say "label" most plainly. Beside x, y does not."""
    has_x = any(column.words == {"x"} for column in columns)
    ranks = [label_rank(column.heading, y_is_axis=has_x) for column in columns]
    return [c for c, rank in zip(columns, ranks, strict=True) if rank == max(ranks) > 0]


def _is_one_hot(columns: Sequence[Column]) -> bool:
    rows = set(zip(*(column.cells for column in columns), strict=True))
    return all([FLAGS[cell.casefold()] for cell in row].count(1) == 1 for row in rows)


def _restates(column: Column, labels: Sequence[Column]) -> bool:
    """Say whether it lists the `labels`' tags in a cell, or is the column of one that they list."""
    return any(column.lists(label) or label.lists(column) for label in labels[:3])


def _unclear(origin: str, columns: Sequence[Column]) -> InputError:
    if not columns:
        return NotALabelTableError(
            f"{origin} has no column of labels. Add one, or say which it is with --label."
        )
    has_flags = sum(column.holds_flags for column in columns) > 1
    tags = ", or take those of 0 and 1 with --tags" if has_flags else ""
    return NotALabelTableError(
        f"{origin} has several columns that could be the label: "
        f"{listed((column.heading for column in columns), 12)}. Choose with --label (label in "
        f"Python and study files){tags}."
    )


def splits_of(origin: str, cells: Mapping[int, str], place: str = "line") -> dict[int, str]:
    """Return the split that each numbered cell names. Waterbirds and CelebA number theirs."""
    is_numbered, splits = set(cells.values()) == set(NUMBERED_SPLITS), {}
    for number, cell in cells.items():
        split = NUMBERED_SPLITS[cell] if is_numbered else part_named(cell)
        if (split := DROPPED if cell.strip().casefold() == DROPPED else split) is None:
            raise InputError(
                f"{origin}, {place} {number}: the split {cell!r} is none of train, val, test and "
                "dropped. Mend it, or rename the column to have a split made."
            )
        splits[number] = split
    return splits
