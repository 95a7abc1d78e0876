"""A folder of images: finding what holds their labels, and what holds their split."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from locascope.data.options import LoadOptions
from locascope.data.readers import accounting, folders, names, tables
from locascope.data.readers.cases import cases_among, scans_among
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import suffix_of
from locascope.data.readers.masks import masks_among
from locascope.data.readers.table_text import NotALabelTableError, ParsedTable
from locascope.data.recordings.finding import with_own_labels
from locascope.data.source import Located, Sample, Source, plain_text, split_named, split_of
from locascope.support.errors import InputError
from locascope.support.text import listed


@dataclass
class _Tables:
    """A folder's tables: those of `labels`, those that only name images, and the rest."""

    labels: list[tables.LabelTable] = field(default_factory=list)
    others: list[ParsedTable] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    refusal: InputError | None = None


def locate_images(
    root: Path, files: list[str], images: list[str], labels: Path | None, options: LoadOptions
) -> Located:
    watched = [f"{root}/{file}" for file in files]

    def read() -> Source:
        return _read(root, files, images, labels, options)

    if labels is None:
        return Located(watched, read)
    source = read()  # A table that is kept apart may name images anywhere.
    named = (sample.content for sample in source.samples if isinstance(sample.content, str))
    return Located([str(labels), *dict.fromkeys([*watched, *named])], lambda: source)


def _read(
    root: Path, files: list[str], images: list[str], labels: Path | None, options: LoadOptions
) -> Source:
    masks, others = masks_among(root, images), set(files) - set(images)
    scans = scans_among(root, [file for file in images if file not in masks], options.axes)
    cases = cases_among(scans)
    # A table may label each scan, and the user may say that the cases' folders are classes.
    if cases.contrasts:
        candidates = [root / file for file in _candidate_tables(others, scans.paths, set())]
        are_classes = options.labels_from and len(folders.class_names(cases.paths)) < 2
        if are_classes or _name_scans([labels] if labels else candidates, root, scans.paths):
            cases = scans
    finder = Finder(root, images := cases.paths)
    classes = folders.class_names(images)
    classes = classes if len(classes) > 1 and not accounting.doubt_about(classes) else set()
    classes = classes if len(classes) < len(images) else set()  # Each case has a folder.
    found = _Tables()
    notes = list(cases.notes)
    if labels is not None:
        found.labels = [tables.with_labels(tables.open_table(labels, finder), options, classes)]
    elif not options.labels_from:
        found = _tables_in(
            root, _candidate_tables(others, images, classes), finder, classes, options
        )
    source = tables.read_tables(found.labels, finder) if found.labels else None
    if (
        source
        and classes
        and labels is None
        and not options.label
        and _is_partial(source, root, images)
    ):
        names = listed(labelled.table.path.name for labelled in found.labels)
        notes.append(
            f"{names} names only {len(source.samples):,} of the images, so the class folders give "
            "the labels. To use the table's, give it with --labels."
        )
        found.others, source = found.others + [labelled.table for labelled in found.labels], None
    if source is None:
        source = _without_tables(root, files, images, classes, found, options)
    elif found.labels[0].split is None or not any(s.side == "train" for s in source.samples):
        source = _with_class_folders(source, root, images, classes)
    samples, split_notes = _with_listed_splits(source.samples, found, finder)
    samples = _with_other_columns(samples, found.others, finder)
    left_out = accounting.account_for(root, images, samples, masks, found.unused)
    if source.classes is not None:
        notes += accounting.passed_over({file for file in others if not tables.is_table(file)})
    notes = [*source.notes, *notes, *split_notes]
    samples = (
        [
            sample._replace(content=cases.content_of(root, path))
            if (
                path := str(sample.content).replace(os.sep, "/").removeprefix(f"{root.as_posix()}/")
            )
            in cases.contrasts
            else sample
            for sample in samples
        ]
        if cases.contrasts
        else samples
    )
    return replace(source, samples=samples, notes=notes, left_out=[*cases.left_out, *left_out])


def _name_scans(paths: list[Path], root: Path, scans: list[str]) -> bool:
    finder = Finder(root, scans)
    for path in paths:
        with suppress(NotALabelTableError):
            table = tables.open_table(path, finder)
            cells = {row[table.file_column] for _, row in table.rows}
            if sum(len(finder.matches(cell, path)) == 1 for cell in cells) > len(scans) / 2:
                return True
    return False


def _is_partial(source: Source, root: Path, images: list[str]) -> bool:
    """Say whether a table without splits of its own passes over much of the class folders."""
    named = {sample.id: sample.side for sample in source.samples}
    sides = [(s.side, s.key) for s in folders.read_class_folders(root, images).samples]
    covered = {side for side, key in sides if key in named and named[key] == side}
    concerned = [key in named for side, key in sides if side in covered]
    return sum(concerned) < 0.9 * len(concerned)


def _with_other_columns(
    samples: list[Sample], others: list[ParsedTable], finder: Finder
) -> list[Sample]:
    """Add what tables without the labels say of each image, such as its patient."""
    known: dict[str, dict[str, str]] = {}
    for table in others:
        cells = tables.other_cells(table, [tables.split_column(table)])
        for line, row in table.rows:
            if len(paths := finder.matches(row[table.file_column], table.path)) == 1:
                known.setdefault(paths[0], {}).update(cells[line])
    return (
        [
            s._replace(columns={**known.get(os.path.normpath(str(s.content)), {}), **s.columns})
            for s in samples
        ]
        if known
        else samples
    )


def _tables_in(
    root: Path, files: list[str], finder: Finder, classes: set[str], options: LoadOptions
) -> _Tables:
    found, usable = _Tables(), dict[str, tables.LabelTable]()
    for file in files:
        table = None
        try:
            table = tables.open_table(root / file, finder)
            labelled = tables.with_labels(table, options, classes)
        except NotALabelTableError as refusal:
            if table or suffix_of(file) in ("csv", "tsv"):
                found.refusal = found.refusal or refusal
        else:
            if labelled.labels_are_named or not classes:
                usable[file] = labelled
                if split_named(file) == "train":  # The other splits must have the same columns.
                    options = replace(options, label=tuple(labelled.label_names))
                continue
        # Numbers such as 0 and 1 name a few images by accident.
        if table and 2 * len({cells[table.file_column] for _, cells in table.rows}) > len(
            table.rows
        ):
            found.others.append(table)
        else:
            found.unused.append(file)
    # A spreadsheet's table goes before other forms, which are often copies of it.
    spreadsheets = {
        file: table for file, table in usable.items() if suffix_of(file) in ("csv", "tsv")
    }
    splits = set(map(split_named, spreadsheets))
    usable = {
        f: t for f, t in usable.items() if f in spreadsheets or not {split_named(f), None} & splits
    }
    if classes and not spreadsheets and set(map(split_named, usable)) != {"val"}:
        # Class folders have better names than a list's numbers. The lists still give the split.
        repeating = [f for f, t in usable.items() if _repeats_folders(t, finder)]
        found.others += [usable.pop(file).table for file in repeating]
    chosen = {file: table for file, table in usable.items() if split_named(file)} or usable
    kinds = set(map(split_named, chosen))
    if (len(chosen) > len(kinds) and not _are_parts(list(chosen.values()), finder)) or (
        len(usable) > len(chosen) and "train" not in kinds
    ):
        raise InputError(
            f"{root} has several tables of labels: {listed(usable)}. Choose one with --labels."
        )
    # A table of test images alone is no reason to pass over a faulty one of training images.
    if {"train", None} & set(map(split_named, chosen)) or classes or not found.refusal:
        found.labels = list(chosen.values())
    return found


def _are_parts(labelled: list[tables.LabelTable], finder: Finder) -> bool:
    """Say whether tables each name their labels and share no image, as one for each site."""
    ids = [s.id for part in labelled for s in tables.read_tables([part], finder).samples]
    return all(part.labels_are_named for part in labelled) and len(ids) == len(set(ids))


def _repeats_folders(labelled: tables.LabelTable, finder: Finder) -> bool:
    samples = tables.read_tables([labelled], finder).samples
    pairs = {((s.id or "").rpartition("/")[0], *s.label) for s in samples}
    return len(pairs) == len({pair[0] for pair in pairs}) == len({pair[1:] for pair in pairs})


def _candidate_tables(files: set[str], images: list[str], classes: set[str]) -> list[str]:
    """Return the tables at the top or one folder down, the training split's first."""
    stems = {file.rpartition(".")[0] for file in images}
    candidates = []
    for file in sorted(filter(tables.is_table, files)):
        *above, name = file.split("/")
        is_aside = file.rpartition(".")[0] in stems or "submission" in name.casefold()
        if len(above) < 2 and not classes & set(above) and not is_aside:
            candidates.append(file)
    # Thousands in one folder are notes on single images, such as boxes.
    crowded = Counter(file.rpartition("/")[0] for file in candidates)
    candidates = [file for file in candidates if crowded[file.rpartition("/")[0]] <= 50]
    return sorted(candidates, key=lambda file: split_named(file) != "train")


def _without_tables(
    root: Path,
    files: list[str],
    images: list[str],
    classes: set[str],
    found: _Tables,
    options: LoadOptions,
) -> Source:
    asked = options.labels_from
    are_shards = all(name[-4:].isdigit() for name in classes)  # Or there are no classes.
    if not asked and (
        source := names.read_sidecars(root, images, files, ["cls", *["json", "txt"] * are_shards])
    ):
        return source
    if asked == "annotations" or not (asked or classes):
        if source := with_own_labels(root, images, options):
            return source
        if asked:
            raise InputError(
                f"The files of {root} have no labels of their own. {accounting.WAYS_IN}"
            )
    if found.refusal and not classes and not any(map(_gives_split, found.others)):
        raise found.refusal
    if asked == "names" or not (asked or classes):
        if source := names.read_names(root, images, is_asked=bool(asked)):
            return source
        if asked:
            raise InputError(
                f"The files of {root} are not named like cat.1.jpg. {accounting.WAYS_IN}"
            )
        if found.refusal:
            raise found.refusal
    source = folders.read_class_folders(root, images, as_they_are=bool(asked))
    if asked == "subfolders":
        return folders.by_inner_folders(source)
    return source if asked else accounting.checked_classes(root, source)


def _with_class_folders(source: Source, root: Path, images: list[str], classes: set[str]) -> Source:
    """Add the class folders of the splits that no table covers."""
    samples = list(source.samples)
    covered, known = {sample.split for sample in samples}, {sample.id for sample in samples}
    images = [file for file in images if plain_text(file) not in known]
    rest = (
        [f for f in images if split_of(f.rpartition("/")[0]) not in (None, *covered)]
        if classes
        else []
    )
    if None in covered or len(folders.class_names(rest)) < 2:
        return source
    more = folders.read_class_folders(root, rest)
    named = more.classes or []
    if not (strange := {label for s in samples for label in s.label}) & {*named, "", "-1"}:
        raise InputError(
            f"The labels in the table, such as {min(strange)!r}, are not the names of the class "
            f"folders, such as {named[0]!r}. Make them agree, or say --labels folders to do "
            "without it."
        )
    added = [s._replace(label=[named[s.label]], split=split_of(s.name)) for s in more.samples]
    notes = [*source.notes, "Those of the other splits are from their class folders."]
    return replace(source, samples=[*added, *samples], label_columns=["label"], notes=notes)


def _gives_split(table: ParsedTable) -> bool:
    return tables.split_column(table) is not None or split_named(table.path.stem) is not None


def _with_listed_splits(
    samples: list[Sample], found: _Tables, finder: Finder
) -> tuple[list[Sample], list[str]]:
    """Take the split from lists such as train.txt, or from a table of splits, if there is none."""
    lists = list(filter(_gives_split, found.others))
    if not lists or any(sample.split for sample in samples):
        return samples, []
    splits: dict[str, str] = {}
    for table in lists:
        column = tables.split_column(table)
        given = {} if column is None else tables.splits_of_rows(table, column)
        for line, cells in table.rows:
            matches = finder.matches(cells[table.file_column], table.path)
            split = given.get(line) or split_named(table.path.stem)
            if split and len(matches) == 1 and splits.setdefault(matches[0], split) != split:
                raise InputError(
                    f"{matches[0]} is listed for both {splits[matches[0]]} and {split}, so "
                    f"{listed(t.path.name for t in lists)} hold several splits. Keep one. "
                    f"{accounting.WAYS_IN}"
                )
    rest = None if "train" in splits.values() else "train"
    placed = [s._replace(split=splits.get(os.path.normpath(str(s.content)), rest)) for s in samples]
    kept = [sample for sample in placed if sample.split or isinstance(sample.content, Exception)]
    return kept, [f"The split is from {listed(table.path.name for table in lists)}."]
