"""Images with tables of their labels."""

import os
from collections import Counter
from collections.abc import Collection, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from locascope.data.labels import is_number
from locascope.data.options import LoadOptions
from locascope.data.readers import columns
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import IMAGE_SUFFIXES, suffix_of
from locascope.data.readers.numbers import plain_numbers
from locascope.data.readers.table_text import (
    TABLE_SUFFIXES,
    NotALabelTableError,
    ParsedTable,
    parse_table,
)
from locascope.data.reviewed import FIRST_LABEL, FIRST_SPLIT, REVIEW_COLUMNS
from locascope.data.source import DROPPED, Sample, Source, part_named, plain_text, split_named
from locascope.support.errors import InputError
from locascope.support.text import listed

_MISSING = {"", "na", "n/a", "nan", "null", "#n/a"}
_NUMBERED_SPLITS = {"0": "train", "1": "val", "2": "test"}

# What `files.csv` adds to a table. The later ones came with `MADE_SPLIT`.
MADE_SPLIT, GIVEN = "made_split", " (given)"
_FINDINGS = ("problems", "partner", "doubt", "suggested")
_LATER = ("weight", "unchecked", "has_mark", "has_frame", "background_like", "color_like")
OWN_COLUMNS = (*_FINDINGS, *_LATER, MADE_SPLIT, FIRST_LABEL, FIRST_SPLIT)
RESERVED = ("file", "split", "group", "start", "end", *OWN_COLUMNS)  # No target can be called so.


@dataclass(frozen=True)
class LabelTable:
    table: ParsedTable
    labels: list[int]
    split: int | None
    labels_are_named: bool  # By the user, their heading or their form, and not just left over.
    numeric: bool | None

    @property
    def label_names(self) -> list[str]:
        names = (self.table.header[column] for column in self.labels)
        return [n.removesuffix(GIVEN) if n.removesuffix(GIVEN) in RESERVED else n for n in names]


def is_table(name: str) -> bool:
    return suffix_of(name) in TABLE_SUFFIXES


def open_table(path: Path, finder: Finder) -> ParsedTable:
    return parse_table(path, lambda cell: bool(finder.matches(cell, path)))


def with_labels(
    table: ParsedTable, options: LoadOptions, classes: Set[str] = frozenset()
) -> LabelTable:
    """Find the table's columns. `classes` are those that folders name, which may give one away."""
    header, path = table.header, table.path
    try:
        asked = columns.asked_columns(
            options.label, header, (c for _, row in table.rows for c in row)
        )
    except InputError as error:
        raise NotALabelTableError(f"{path}: {error}") from error
    if not asked and header[0] == "file" and "split,group" in ",".join(header):  # As we write it.
        asked = list(range(1, header.index("split")))
    free = [
        column
        for column, heading in enumerate(header)
        if column != table.file_column and heading and any(row[column] for _, row in table.rows)
    ]
    others = [column for column in free if column not in asked] + asked[:1]
    group = columns.group_column(header, others, options.group)
    split = columns.split_column(header, others)
    if split is None:
        split = next((column for column in free if free[1:] and _all_splits(table, column)), None)
    group, split = (None if column in asked else column for column in (group, split))
    free = [column for column in free if column not in (group, split, *_ends_in(table))]
    is_blank = columns.label_columns(header, range(len(header))) and not columns.label_columns(
        header, [*free, table.file_column]
    )
    is_of_splits = len(free) == 1 and split_column(table) == free[0]
    if not free or ((is_blank or is_of_splits) and not asked):
        raise NotALabelTableError(f"{path} names images but has no column of labels. Add one.")
    one_hot = free if len(free) > 1 and _is_one_hot(table, free) else []
    named = asked or one_hot or columns.label_columns(header, free)
    named = named or [c for c in free if {cells[c] for _, cells in table.rows} <= classes][:1]
    labels = named or free
    if not asked and len(labels) > 1 and not _is_one_hot(table, labels):
        _refuse_several_classes(table, labels)
        raise NotALabelTableError(
            f"{path} has several columns that could be the label: "
            f"{listed((header[column] for column in labels), 12)}. Choose with --label "
            "(label in Python and study files)."
        )
    return LabelTable(table, labels, split, bool(named), options.numeric)


def read_tables(tables: list[LabelTable], finder: Finder) -> Source:
    by_file: dict[object, Sample] = {}
    repeats, clashes = 0, []
    for sample in (sample for table in tables for sample in _samples(table, finder)):
        ends = [
            sample.columns.get(own.table.header[c]) for own in tables for c in _ends_in(own.table)
        ]
        key = (
            (sample.content, sample.split, *ends)
            if isinstance(sample.content, str)
            else sample.name
        )
        earlier = by_file.setdefault(key, sample)
        repeats += earlier is not sample and earlier.label == sample.label
        if earlier.label != sample.label:
            clashes.append((earlier, sample))
            by_file[key] = earlier._replace(label=["|".join([*earlier.label, *sample.label])])
    # Many are a table with a row for each label, and a few are slips.
    for earlier, sample in clashes if len(clashes) < max(3, 0.05 * len(by_file)) else ():
        raise InputError(
            f"One image has two labels: {earlier.name} says {listed(earlier.label)}, and "
            f"{sample.name} says {listed(sample.label)}. Keep one."
        )
    names, where = tables[0].label_names, listed(table.table.path.name for table in tables)
    notes = [f"The labels are from {where}, column {listed(names)}."]
    if repeats:
        notes.append(f"{repeats:,} rows repeat an earlier one and count once.")
    return Source(
        samples=list(by_file.values()),
        label_columns=names,
        notes=notes,
        is_split_ours=all(map(_has_made_split, tables)),
    )


def relabelled(source: Source, path: Path, options: LoadOptions) -> Source:
    """Give a source that holds its own labels those of a table which names its samples."""
    by_id, finder = {sample.key: sample for sample in source.samples}, _ById(path.parent)
    finder.ids = by_id.keys()
    try:
        table = with_labels(open_table(path, finder), options)
    except NotALabelTableError as error:
        raise InputError(
            f"The data holds its own labels, and {path.name} does not name its samples, such as "
            f"{next(iter(by_id))}. Leave out --labels, or edit the table that `locascope inspect "
            "--table` writes."
        ) from error
    read = read_tables([table], finder)
    samples = [
        sample._replace(content=own.content, columns={**own.columns, **sample.columns})
        if isinstance(sample.content, str) and (own := by_id[sample.content])
        else sample
        for sample in read.samples
    ]
    return replace(read, samples=samples, left_out=source.left_out)


class _ById(Finder):
    ids: Collection[str] = ()

    def matches(self, cell: str, table: Path) -> list[str]:
        return [cell] if cell in self.ids else []


def _ends_in(table: ParsedTable) -> list[int]:
    """Return the columns `start` and `end`, if the rows are stretches of recordings."""
    header = [heading.casefold() for heading in table.header]
    if not {"start", "end"} <= set(header):
        return []
    is_picture = suffix_of(table.rows[0][1][table.file_column]) in IMAGE_SUFFIXES - {"npy"}
    return [] if is_picture else [header.index("start"), header.index("end")]


def _has_made_split(labelled: LabelTable) -> bool:
    """A split that locascope made is the user's own once any of it is edited."""
    header, rows = labelled.table.header, labelled.table.rows
    if labelled.split is None or MADE_SPLIT not in header:
        return False
    made = header.index(MADE_SPLIT)
    return all(cells[labelled.split] in (cells[made], DROPPED) for _, cells in rows)


def other_cells(table: ParsedTable, used: Collection[int | None]) -> dict[int, dict[str, str]]:
    """Return for each line the cells of the user's other columns, by their headings."""
    ours: Collection[str] = _FINDINGS if set(_FINDINGS) <= set(table.header) else ()
    ours = OWN_COLUMNS if MADE_SPLIT in table.header else ours
    ends = _ends_in(table)
    found: dict[int, dict[str, str]] = {line: {} for line, _ in table.rows}
    for column, heading in enumerate(table.header):
        if not heading or heading in ours or column in (table.file_column, *used):
            continue
        cells = {line: c[column] for line, c in table.rows if c[column].casefold() not in _MISSING}
        with suppress(InputError):  # Commas that could mean several things stay as text.
            cells = plain_numbers(cells, table.path, table.delimiter, None)
        if column in ends and not all(
            c[e].isdecimal() for _, c in table.rows for e in ends if c[e]
        ):
            cells = {
                line: f"{c}.0" if c.isdecimal() else c for line, c in cells.items()
            }  # Seconds.
        name = heading.removesuffix(GIVEN) if heading.removesuffix(GIVEN) in ours else heading
        for line, cell in cells.items():
            found[line][name] = cell
    return found


def split_column(table: ParsedTable) -> int | None:
    """Return the column of a table that holds nothing but files and their splits."""
    free = [column for column in range(len(table.header)) if column != table.file_column]
    found = columns.split_column(table.header, [*free, table.file_column])
    return found if found is not None else next((c for c in free if _all_splits(table, c)), None)


def splits_of_rows(table: ParsedTable, column: int) -> dict[int, str]:
    """Return the split of each line. Waterbirds and CelebA number theirs."""
    cells = {line: row[column] for line, row in table.rows if row != table.header}
    is_numbered = set(cells.values()) == set(_NUMBERED_SPLITS)
    splits = {}
    for line, cell in cells.items():
        split = _NUMBERED_SPLITS[cell] if is_numbered else part_named(cell)
        if (split := DROPPED if cell.casefold() == DROPPED else split) is None:
            raise InputError(
                f"{table.path}, line {line}: the split {cell!r} is none of train, val, test and "
                "dropped. Mend it, or rename the column to have a split made."
            )
        splits[line] = split
    return splits


def _samples(labelled: LabelTable, finder: Finder) -> list[Sample]:
    table, samples = labelled.table, []
    inside_root = table.path.parent != finder.root
    own_split = split_named(table.path.stem)
    own_split = own_split or (part_named(table.path.parent.name) if inside_root else None)
    folder_splits: dict[str, str | None] = {}
    rows = {line: cells for line, cells in table.rows if cells != table.header}  # Joined tables.
    given = {} if labelled.split is None else splits_of_rows(table, labelled.split)
    others = other_cells(table, [*labelled.labels, labelled.split])
    of_review = {name: table.header.index(name) for name in REVIEW_COLUMNS if name in table.header}
    values = [
        plain_numbers(
            {line: cells[c] for line, cells in rows.items() if cells[c].casefold() not in _MISSING},
            table.path,
            table.delimiter,
            labelled.numeric,
        )
        for c in labelled.labels
    ]
    for line, cells in rows.items():
        cell, label = cells[table.file_column], [column.get(line, "") for column in values]
        found, file = finder.matches(cell, table.path), None
        split = given.get(line, own_split)
        content: object = LookupError(_not_found(found))
        if len(found) == 1:
            content, file = found[0], plain_text(found[0].removeprefix(f"{finder.root}{os.sep}"))
            file = file.replace(os.sep, "/")
            if (folder := os.path.dirname(found[0])) not in folder_splits:  # noqa: PTH120
                folder_splits[folder] = _split_of(folder, finder.root)
            split = split or folder_splits[folder]
        samples.append(
            Sample(
                f"{cell} ({table.path.name}, line {line})",
                content,
                label,
                split,
                file,
                others[line],
                {name: cells[column] for name, column in of_review.items()},
            )
        )
    labels_in = Counter(
        split for split, *_ in {(s.split, *s.label) for s in samples if all(s.label)}
    )
    is_hidden = any(sample.label == ["-1"] and sample.side != "train" for sample in samples)
    if labelled.split is None and len(labels_in) > 1 and 1 in labels_in.values() and not is_hidden:
        # Folders such as valid and invalid are classes, whatever their names say.
        samples = [sample._replace(split=own_split) for sample in samples]
    # A split without any label is hidden, and is left out later. Single gaps are faults.
    faulty = set(labels_in) - {DROPPED} | {"train", None}
    gap = LookupError("its label is missing")
    return [
        s._replace(content=gap) if s.split in faulty and not all(s.label) else s for s in samples
    ]


def _refuse_several_classes(table: ParsedTable, chosen: list[int]) -> None:
    marks = [
        (line, cells[table.file_column], [cells[c] for c in chosen]) for line, cells in table.rows
    ]
    if all(set(row) <= {"0", "1", "0.0", "1.0"} for *_, row in marks):
        line, file, row = next(mark for mark in marks if sum(map(float, mark[2])) != 1)
        raise NotALabelTableError(
            f"{table.path}, line {line}: {file} has "
            f"{'several classes' if any(map(float, row)) else 'no class'}. "
            f"Give each image one, or take one against the rest: --label {table.header[chosen[0]]}."
        )


def _split_of(folder: str, root: Path) -> str | None:
    parts = Path(folder).relative_to(root).parts if Path(folder).is_relative_to(root) else ()
    return next(filter(None, map(part_named, parts)), None)


def _not_found(matches: list[str]) -> str:
    return f"it could be any of {listed(matches, 3)}" if matches else "there is no such image"


def _all_splits(table: ParsedTable, column: int) -> bool:
    values = {cells[column] for _, cells in table.rows}
    return len(values) > 1 and all(map(split_named, values))


def _is_one_hot(table: ParsedTable, chosen: list[int]) -> bool:
    rows = {tuple(cells[column] for column in chosen) for _, cells in table.rows}
    one_hot = [0.0] * (len(chosen) - 1) + [1.0]
    return all(all(map(is_number, row)) and sorted(map(float, row)) == one_hot for row in rows)
