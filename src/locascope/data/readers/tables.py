"""Images with tables of their labels."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from locascope.data.account import REPEATED, UNLABELLED, left_out
from locascope.data.options import LoadOptions
from locascope.data.readers import exports
from locascope.data.readers.columns import NotALabelTableError, Role, Roles, assign_roles, splits_of
from locascope.data.readers.ends import VALUES, EndColumns, end_columns, time_in
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import suffix_of
from locascope.data.readers.numbers import plain_numbers
from locascope.data.readers.repeats import is_recording, one_for_each
from locascope.data.readers.table_text import TABLE_SUFFIXES, ParsedTable, parse_table
from locascope.data.readers.written import (
    GIVEN,
    MADE_SPLIT,
    OWN_COLUMNS,
    RESERVED,
    Stated,
    is_answers,
    stated_by,
)
from locascope.data.reviewed import REVIEW_COLUMNS
from locascope.data.source import DROPPED, Ends, Sample, Source, part_named, plain_text, split_named
from locascope.data.target import SEPARATOR
from locascope.data.unlabelled import MISSING_WORDS
from locascope.support.errors import InputError
from locascope.support.text import listed


@dataclass(frozen=True)
class LabelTable:
    """A table whose columns have their roles. One from `without_labels` has no label."""

    table: ParsedTable
    roles: Roles
    stated: Stated
    ends: EndColumns | None
    options: LoadOptions

    @property
    def label_names(self) -> list[str]:
        names = (self.table.header[column] for column in self.roles.labels)
        return [n.removesuffix(GIVEN) if n.removesuffix(GIVEN) in RESERVED else n for n in names]

    @property
    def splits(self) -> dict[int, str]:
        """The split of each line, if a column gives it."""
        if (column := self.roles.split) is None:
            return {}
        return splits_of(str(self.table.path), {line: row[column] for line, row in self.table.rows})


def is_table(name: str) -> bool:
    return suffix_of(name) in TABLE_SUFFIXES


def open_table(path: Path, finder: Finder) -> ParsedTable:
    return parse_table(path, lambda cell: bool(finder.matches(cell, path)))


def with_labels(
    table: ParsedTable,
    options: LoadOptions,
    classes: Set[str] = frozenset(),
    *,
    known: Mapping[int, Role] | None = None,
    needs_label: bool = True,
) -> LabelTable:
    """Find the table's columns. `classes` are those that folders name, which may give one away."""
    stated, ends = stated_by(table), _ends_in(table)
    roles = {**stated.roles, **(known or {}), table.file_column: Role.SAMPLE}
    roles |= dict.fromkeys(ends[:2] if ends else (), Role.TIME)
    cells = {c: table.cells(c) for c in range(len(table.header)) if c != table.file_column}
    found = assign_roles(
        str(table.path),
        table.header,
        cells,
        roles,
        options,
        classes=classes,
        needs_label=needs_label,
    )
    return LabelTable(table, found, stated, ends, options)


def without_labels(table: ParsedTable) -> LabelTable:
    """Take a table for its split and its other columns."""
    found = with_labels(table, LoadOptions(), needs_label=False)
    roles: list[Role] = [
        Role.VARIABLE if role in (Role.LABEL, Role.RESTATED) else role for role in found.roles.of
    ]
    return replace(found, roles=replace(found.roles, of=roles, labels=[]))


def named_by(table: ParsedTable, finder: Finder) -> list[Sample]:
    """Return what each row names, in order, by its cell and whatever its other columns say."""
    roles = Roles(table.header, [Role.OTHER] * len(table.header), [], is_named=False)
    stated = Stated(counts_values=is_answers(table.header) or MADE_SPLIT in table.header)
    rows = _samples(LabelTable(table, roles, stated, _ends_in(table), LoadOptions()), finder)
    cells = table.cells(table.file_column)
    return [row._replace(id=cell) for row, cell in zip(rows, cells, strict=True)]


def read_tables(tables: list[LabelTable], finder: Finder) -> Source:
    first, rows = tables[0], [sample for table in tables for sample in _samples(table, finder)]
    unlabelled = list[str]()
    if first.stated.is_partial:
        unlabelled = [row.key for row in rows if not any(row.label)]
        rows = [row for row in rows if any(row.label)]
    samples, account = one_for_each(rows, first.options, are_answers=first.table.is_export)
    if first.stated.kind == "tags" and len(first.roles.labels) == 1:
        samples = [
            s._replace(label=frozenset(s.label[0].split(SEPARATOR)) - {""})
            if isinstance(s.label, list)
            else s
            for s in samples
        ]
    note = f"{len(unlabelled):,} rows have no label, and were left out: {listed(unlabelled, 3)}."
    account += left_out("rows", UNLABELLED, unlabelled, note=note)
    names, where = first.label_names, listed(table.table.path.name for table in tables)
    notes = [f"The labels are from {where}, column {listed(names)}."]
    if repeats := sum(entry.count for entry in account if entry.role == REPEATED):
        notes.append(f"{repeats:,} rows repeat an earlier one and count once.")
    return Source(
        samples=samples,
        label_columns=names,
        notes=notes,
        account=[*account, *first.roles.account()],
        is_split_ours=all(map(_has_made_split, tables)),
        kind=first.stated.kind,
    )


def relabelled(source: Source, path: Path, options: LoadOptions) -> Source:
    """Give a source that holds its own labels those of a table which names its samples."""
    by_id, finder = {sample.key: sample for sample in source.samples}, _ById(path.parent)
    finder.ids = by_id.keys()
    try:
        parsed = open_table(path, finder)
    except NotALabelTableError as error:
        raise InputError(
            f"The data holds its own labels, and {path.name} does not name its samples, such as "
            f"{next(iter(by_id))}. Leave out --labels, or edit the table that `locascope inspect "
            "--table` writes."
        ) from error
    # `--label` may have named the data's column, whose place the table takes.
    replaced = [
        name for name in options.label if name in source.label_columns and name not in parsed.header
    ]
    asked = tuple(name for name in options.label if name not in replaced)
    read = read_tables([with_labels(parsed, replace(options, label=asked))], finder)
    pairs = [(s, by_id[s.content]) for s in read.samples if isinstance(s.content, str)]
    agreeing = Counter(
        name for new, old in pairs for name, cell in old.columns.items() if [cell] == new.label
    )
    restating = {name for name, count in agreeing.items() if count > 0.8 * len(pairs)}
    samples = [
        sample._replace(
            content=old.content,
            columns={
                **{k: v for k, v in old.columns.items() if k not in restating},
                **sample.columns,
            },
        )
        if isinstance(sample.content, str) and (old := by_id[sample.content])
        else sample
        for sample in read.samples
    ]
    named = {old.key for _, old in pairs}
    account = [
        entry._replace(is_used=False, role="since the table gives the labels")
        if entry.role == Role.LABEL.value
        else entry
        for entry in source.account
    ]
    account += read.account
    account += left_out(
        "samples", "since no row labels them", [key for key in by_id if key not in named]
    )
    return replace(
        read,
        samples=samples,
        label_columns=replaced if len(replaced) == len(read.label_columns) else read.label_columns,
        account=account,
        warnings=source.warnings,
        channels=source.channels,
        units=source.units,
        value_columns=source.value_columns,
    )


class _ById(Finder):
    ids: Collection[str] = ()

    def matches(self, cell: str, table: Path) -> list[str]:
        return [cell] if cell in self.ids else []


def _ends_in(table: ParsedTable) -> EndColumns | None:
    """Return the columns of starts and ends, if the rows are stretches of recordings."""
    name = table.rows[0][1][table.file_column]
    if not (ends := end_columns(table.header)) or (suffix_of(name) and not is_recording(name)):
        return None
    cells = [cell for column in ends[:2] for cell in table.cells(column) if cell]
    return ends if 2 * sum(time_in(cell) is not None for cell in cells) > len(cells) else None


def _has_made_split(labelled: LabelTable) -> bool:
    """A split that locascope made is the user's own once any of it is edited."""
    header, rows, split = labelled.table.header, labelled.table.rows, labelled.roles.split
    if split is None or MADE_SPLIT not in header:
        return False
    made = header.index(MADE_SPLIT)
    return all(cells[split] in (cells[made], DROPPED) for _, cells in rows)


def other_cells(labelled: LabelTable) -> dict[int, dict[str, str]]:
    """Return for each line the cells of the user's other columns, by their headings."""
    table = labelled.table
    found: dict[int, dict[str, str]] = {line: {} for line, _ in table.rows}
    for column in labelled.roles.places(Role.VARIABLE):
        if not (heading := table.header[column]):
            continue
        cells = {
            line: c[column] for line, c in table.rows if c[column].casefold() not in MISSING_WORDS
        }
        with suppress(InputError):  # Commas that could mean several things stay as text.
            cells = plain_numbers(cells, table.path, table.delimiter, None)
        name = (
            heading.removesuffix(GIVEN) if heading.removesuffix(GIVEN) in OWN_COLUMNS else heading
        )
        for line, cell in cells.items():
            found[line][name] = cell
    return found


def _label_cells(labelled: LabelTable, column: int) -> Mapping[int, str]:
    """Return a column of labels by line, with numbers as programs write them."""
    table, kind = labelled.table, labelled.options.kind or labelled.stated.kind
    cells = {line: row[column] for line, row in table.rows}
    if table.is_export:
        place = table.header.index("annotation_id") if "annotation_id" in table.header else column
        lists = exports.as_lists(table.cells(column), list(map(bool, table.cells(place))))
        return dict(zip(cells, lists, strict=True))
    given = {line: cell for line, cell in cells.items() if cell.casefold() not in MISSING_WORDS}
    return cells | plain_numbers(
        given, table.path, table.delimiter, None if kind is None else kind == "numbers"
    )


def _ends_of(labelled: LabelTable, cells: list[str]) -> Ends | None:
    if not (ends := labelled.ends) or not (cells[ends.start] or cells[ends.end]):
        return None
    unit = VALUES if labelled.stated.counts_values else ends.unit
    return Ends(cells[ends.start], cells[ends.end], unit, ends.is_duration)


def _samples(labelled: LabelTable, finder: Finder) -> list[Sample]:
    table, samples = labelled.table, []
    inside_root = table.path.parent != finder.root
    own_split = split_named(table.path.stem)
    own_split = own_split or (part_named(table.path.parent.name) if inside_root else None)
    folder_splits: dict[str, str | None] = {}
    given, others = labelled.splits, other_cells(labelled)
    of_review = {name: table.header.index(name) for name in REVIEW_COLUMNS if name in table.header}
    values = [_label_cells(labelled, column) for column in labelled.roles.labels]
    for line, cells in table.rows:
        cell, label = cells[table.file_column], [column[line] for column in values]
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
                _ends_of(labelled, cells),
            )
        )
    labels_in = Counter(
        split for split, *_ in {(s.split, *s.label) for s in samples if all(s.label)}
    )
    is_hidden = any(sample.label == ["-1"] and sample.side != "train" for sample in samples)
    if not given and len(labels_in) > 1 and 1 in labels_in.values() and not is_hidden:
        # Folders such as valid and invalid are classes, whatever their names say.
        samples = [sample._replace(split=own_split) for sample in samples]
    return samples


def _split_of(folder: str, root: Path) -> str | None:
    parts = Path(folder).relative_to(root).parts if Path(folder).is_relative_to(root) else ()
    return next(filter(None, map(part_named, parts)), None)


def _not_found(matches: list[str]) -> str:
    return f"it could be any of {listed(matches, 3)}" if matches else "there is no such image"
