"""Images with CSV or TSV tables of labels."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from locascope.data.labels import is_number
from locascope.data.options import LoadOptions
from locascope.data.readers import columns
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import suffix_of
from locascope.data.readers.table_text import NotALabelTableError, ParsedTable, parse_table
from locascope.data.source import Located, Sample, Source, plain_text, split_named
from locascope.support.errors import InputError
from locascope.support.text import listed

_COMMA_NUMBER = re.compile(r"[+-]?[0-9]+,[0-9]+")
_MISSING = {"", "na", "n/a", "nan", "null", "#n/a"}


@dataclass(frozen=True)
class LabelTable:
    table: ParsedTable
    labels: list[int]
    group: int | None
    split: int | None
    labels_are_named: bool  # By the user, their heading or their form, and not just left over.
    numeric: bool | None

    @property
    def label_names(self) -> list[str]:
        return [self.table.header[column] for column in self.labels]


def is_table(name: str) -> bool:
    return suffix_of(name) in ("csv", "tsv")


def open_label_table(path: Path, finder: Finder, options: LoadOptions) -> LabelTable:
    table = parse_table(path, lambda cell: bool(finder.matches(cell, path)))
    header = table.header
    try:
        asked = [columns.named_column(name, header) for name in options.label]
    except InputError as error:
        raise NotALabelTableError(f"{path}: {error}") from error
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
    free = [column for column in free if column not in (group, split)]
    is_blank = columns.label_columns(header, range(len(header))) and not columns.label_columns(
        header, [*free, table.file_column]
    )
    if not free or (is_blank and not asked):
        raise NotALabelTableError(f"{path} names images but has no column of labels. Add one.")
    one_hot = free if len(free) > 1 and _is_one_hot(table, free) else []
    named = asked or one_hot or columns.label_columns(header, free)
    labels = named or free
    if not asked and len(labels) > 1 and not _is_one_hot(table, labels):
        raise NotALabelTableError(
            f"{path} has several columns that could be the label: "
            f"{listed((header[column] for column in labels), 12)}. Choose with --label "
            "(label in Python and study files)."
        )
    return LabelTable(table, labels, group, split, bool(named), options.numeric)


def locate_tables(tables: list[LabelTable], finder: Finder) -> Located:
    by_file: dict[object, Sample] = {}
    repeats = 0
    for sample in (sample for table in tables for sample in _samples(table, finder)):
        key = (sample.content, sample.split) if isinstance(sample.content, str) else sample.name
        earlier = by_file.setdefault(key, sample)
        repeats += earlier is not sample
        if earlier.label != sample.label:
            raise InputError(
                f"One image has two labels: {earlier.name} says {listed(earlier.label)}, and "
                f"{sample.name} says {listed(sample.label)}. Keep one."
            )
    samples, first = list(by_file.values()), tables[0]
    names = first.label_names
    where = listed(table.table.path.name for table in tables)
    notes = [f"The labels are from {where}, column {listed(names)}."]
    if first.group is not None:
        notes.append(f"The groups are from column {first.table.header[first.group]}.")
    if repeats:
        notes.append(f"{repeats:,} rows repeat an earlier one and count once.")
    files = [sample.content for sample in samples if isinstance(sample.content, str)]
    source = Source(samples=samples, count=len(samples), columns=names, notes=notes)
    return Located([*(str(table.table.path) for table in tables), *files], lambda: source)


def _samples(labelled: LabelTable, finder: Finder) -> list[Sample]:
    table, samples = labelled.table, []
    inside_root = table.path.parent != finder.root
    own_split = split_named(table.path.stem)
    own_split = own_split or (split_named(table.path.parent.name) if inside_root else None)
    folder_splits: dict[str, str | None] = {}
    commas = {c: _has_decimal_commas(table, c, labelled.numeric) for c in labelled.labels}
    for line, cells in table.rows:
        if cells == table.header:  # Tables that were joined end to end.
            continue
        cell = cells[table.file_column]
        label = [cells[c].replace(",", ".") if comma else cells[c] for c, comma in commas.items()]
        found = finder.matches(cell, table.path)
        content: object = found[0] if len(found) == 1 else LookupError(_not_found(found))
        if any(value.casefold() in _MISSING for value in label):
            content = LookupError("its label is missing")
        split = own_split
        if labelled.split is not None:
            if (split := split_named(cells[labelled.split])) is None:
                raise InputError(
                    f"{table.path}, line {line}: the split {cells[labelled.split]!r} is none of "
                    "train, val and test. Mend it, or rename the column to have a split made."
                )
        elif split is None and isinstance(content, str):
            if (folder := content.rpartition("/")[0]) not in folder_splits:
                folder_splits[folder] = _split_of(folder, finder.root)
            split = folder_splits[folder]
        group = None if labelled.group is None else cells[labelled.group]
        name = f"{cell} ({table.path.name}, line {line})"
        file = (
            plain_text(content.removeprefix(f"{finder.root}{os.sep}"))
            if isinstance(content, str)
            else None
        )
        samples.append(Sample(name, content, label, split, group, file))
    labels_in = Counter(split for split, *_ in {(s.split, *s.label) for s in samples})
    if labelled.split is None and len(labels_in) > 1 and 1 in labels_in.values():
        # Folders such as valid and invalid are classes, whatever their names say.
        return [sample._replace(split=own_split) for sample in samples]
    return samples


def _split_of(folder: str, root: Path) -> str | None:
    parts = Path(folder).relative_to(root).parts if Path(folder).is_relative_to(root) else ()
    return next(filter(None, map(split_named, parts)), None)


def _not_found(matches: list[str]) -> str:
    return f"it could be any of {listed(matches, 3)}" if matches else "there is no such image"


def _has_decimal_commas(table: ParsedTable, column: int, numeric: bool | None) -> bool:
    found = [
        (line, row[column]) for line, row in table.rows if _COMMA_NUMBER.fullmatch(row[column])
    ]
    if not found or numeric is False:
        return False
    may_be_thousands = all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for _, cell in found)
    if table.delimiter == ";" or (not may_be_thousands and (numeric or table.delimiter != ",")):
        return True
    raise InputError(
        f"{table.path}, line {found[0][0]}: the comma in {found[0][1]!r} could mark decimals, "
        "thousands or a list. Write numbers like 1200.5, or say that they are --classes."
    )


def _all_splits(table: ParsedTable, column: int) -> bool:
    values = {cells[column] for _, cells in table.rows}
    return len(values) > 1 and all(map(split_named, values))


def _is_one_hot(table: ParsedTable, chosen: list[int]) -> bool:
    rows = {tuple(cells[column] for column in chosen) for _, cells in table.rows}
    one_hot = [0.0] * (len(chosen) - 1) + [1.0]
    return all(all(map(is_number, row)) and sorted(map(float, row)) == one_hot for row in rows)
