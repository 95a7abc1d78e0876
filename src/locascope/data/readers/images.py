"""A folder of images: finding what holds their labels, and what holds their split."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from locascope.data.options import LoadOptions
from locascope.data.readers import accounting, folders, names, tables
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import is_image, suffix_of
from locascope.data.readers.table_text import NotALabelTableError, ParsedTable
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
    root: Path, files: list[str], labels: Path | None, options: LoadOptions
) -> Located:
    watched = [f"{root}/{file}" for file in files]

    def read() -> Source:
        return _read(root, files, labels, options)

    if labels is None:
        return Located(watched, read)
    source = read()  # A table that is kept apart may name images anywhere.
    named = (sample.content for sample in source.samples if isinstance(sample.content, str))
    return Located([str(labels), *dict.fromkeys([*watched, *named])], lambda: source)


def _read(root: Path, files: list[str], labels: Path | None, options: LoadOptions) -> Source:
    masks = accounting.masks_among(images := list(filter(is_image, files)))
    finder, images = Finder(root, files), [file for file in images if file not in masks]
    classes = folders.class_names(images)
    classes = classes if len(classes) > 1 and not accounting.doubt_about(classes) else set()
    found = _Tables()
    if labels is not None:
        found.labels = [tables.with_labels(tables.open_table(labels, finder), options, classes)]
    elif not options.labels_from:
        found = _tables_in(root, files, finder, classes, options)
    if found.labels:
        source = tables.read_tables(found.labels, finder)
        # A table that gives both labels and splits says all that there is.
        is_whole = found.labels[0].split is not None and any(
            s.split == "train" for s in source.samples
        )
        source = source if is_whole else _with_class_folders(source, root, images, classes)
    else:
        source = _without_tables(root, files, images, classes, found, options)
    samples, notes = _with_listed_splits(list(source.samples), found, finder)
    notes += accounting.account_for(root, files, samples, masks, found.unused)
    if source.classes is not None:
        notes += accounting.passed_over(files)
    if options.group == "folder" and not any(sample.group for sample in samples):
        samples = [s._replace(group=(s.id or s.name).rpartition("/")[0]) for s in samples]
    return replace(source, samples=samples, count=len(samples), notes=[*source.notes, *notes])


def _tables_in(
    root: Path, files: list[str], finder: Finder, classes: set[str], options: LoadOptions
) -> _Tables:
    found, usable = _Tables(), dict[str, tables.LabelTable]()
    for file in _candidate_tables(files, classes):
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
        found.others += [table] if table else []
        found.unused += [] if table else [file]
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
    if len(chosen) > len(kinds) or (len(usable) > len(chosen) and "train" not in kinds):
        raise InputError(
            f"{root} has several tables of labels: {listed(usable)}. Choose one with --labels."
        )
    # A table of test images alone is no reason to pass over a faulty one of training images.
    if {"train", None} & set(map(split_named, chosen)) or classes or not found.refusal:
        found.labels = list(chosen.values())
    return found


def _repeats_folders(labelled: tables.LabelTable, finder: Finder) -> bool:
    samples = tables.read_tables([labelled], finder).samples
    pairs = {((s.id or "").rpartition("/")[0], *s.label) for s in samples}
    return len(pairs) == len({pair[0] for pair in pairs}) == len({pair[1:] for pair in pairs})


def _candidate_tables(files: list[str], classes: set[str]) -> list[str]:
    """Return the tables at the top or one folder down, the training split's first."""
    stems = {file.rpartition(".")[0] for file in files if is_image(file)}
    candidates = []
    for file in filter(tables.is_table, files):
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
    notes = (
        [] if asked else accounting.check_classes(root, source.classes or [], list(source.samples))
    )
    return replace(source, notes=notes)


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
    return replace(source, samples=[*added, *samples], columns=["label"], notes=notes)


def _gives_split(table: ParsedTable) -> bool:
    return tables.split_column(table) is not None or split_named(table.path.stem) is not None


def _with_listed_splits(
    samples: list[Sample], found: _Tables, finder: Finder
) -> tuple[list[Sample], list[str]]:
    """Take the split from lists such as train.txt, or from a table of splits, if there is none."""
    lists = list(filter(_gives_split, found.others))
    found.unused += [table.path.name for table in found.others if table not in lists]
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
