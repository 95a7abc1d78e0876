"""A folder of images: finding what holds their labels, and what holds their split."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from locascope.data.options import LoadOptions
from locascope.data.readers import accounting, folders, names, tables
from locascope.data.readers.cases import cases_among, scans_among
from locascope.data.readers.columns import NotALabelTableError
from locascope.data.readers.finder import Finder
from locascope.data.readers.masks import masks_among
from locascope.data.readers.table_search import Tables, candidate_tables, tables_in
from locascope.data.readers.tables import LabelTable
from locascope.data.recordings.finding import with_own_labels
from locascope.data.source import Located, Sample, Source, plain_text, split_named, split_of
from locascope.support.errors import InputError
from locascope.support.text import listed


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
        candidates = [root / file for file in candidate_tables(others, scans.paths, set())]
        are_classes = options.labels_from and len(folders.class_names(cases.paths)) < 2
        if are_classes or _name_scans([labels] if labels else candidates, root, scans.paths):
            cases = scans
    finder = Finder(root, images := cases.paths)
    classes = folders.class_names(images)
    classes = classes if len(classes) > 1 and not accounting.doubt_about(classes) else set()
    classes = classes if len(classes) < len(images) else set()  # Each case has a folder.
    found = Tables()
    notes = list(cases.notes)
    if labels is not None:
        found.labels = [tables.with_labels(tables.open_table(labels, finder), options, classes)]
    elif not options.labels_from:
        found = tables_in(root, candidate_tables(others, images, classes), finder, classes, options)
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
        found.others += [tables.without_labels(labelled.table) for labelled in found.labels]
        found.labels, source = [], None
    is_partial = any(labelled.stated.is_partial for labelled in found.labels)
    if source is None:
        source = _without_tables(root, files, images, classes, found, options)
    elif not is_partial and (
        found.labels[0].roles.split is None or not any(s.side == "train" for s in source.samples)
    ):
        source = _with_class_folders(source, root, images, classes)
    source = _with_other_columns(_with_listed_splits(source, found, finder), found.others, finder)
    if not is_partial:
        accounting.check_nothing_is_lost(root, images, source.samples, found.unused)
    account = accounting.files_account(root, images, others, masks, source, found)
    if source.classes is not None:
        notes += accounting.passed_over({file for file in others if not tables.is_table(file)})

    def whole(sample: Sample) -> Sample:
        path = str(sample.content).replace(os.sep, "/").removeprefix(f"{root.as_posix()}/")
        return (
            sample._replace(content=cases.content_of(root, path))
            if path in cases.contrasts
            else sample
        )

    return replace(
        source,
        samples=list(map(whole, source.samples)) if cases.contrasts else source.samples,
        notes=[*source.notes, *notes],
        account=[*cases.account, *account, *source.account],
    )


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


def _with_other_columns(source: Source, others: list[LabelTable], finder: Finder) -> Source:
    """Add what tables without the labels say of each image, such as its patient."""
    known: dict[str, dict[str, str]] = {}
    for other in others:
        table, cells = other.table, tables.other_cells(other)
        for line, row in table.rows:
            if len(paths := finder.matches(row[table.file_column], table.path)) == 1:
                known.setdefault(paths[0], {}).update(cells[line])
    if not known:
        return source
    samples = [
        s._replace(columns={**known.get(os.path.normpath(str(s.content)), {}), **s.columns})
        for s in source.samples
    ]
    account = [entry for other in others for entry in other.roles.account()]
    return replace(source, samples=samples, account=[*source.account, *account])


def _without_tables(
    root: Path,
    files: list[str],
    images: list[str],
    classes: set[str],
    found: Tables,
    options: LoadOptions,
) -> Source:
    asked = options.labels_from
    are_shards = all(name[-4:].isdigit() for name in classes)  # Or there are no classes.
    if not asked and (
        source := names.read_sidecars(root, images, files, ["cls", *["json", "txt"] * are_shards])
    ):
        return source
    inside, is_sure = None, False
    if asked == "annotations" or not (asked or classes):
        inside, is_sure = with_own_labels(root, images, options)
        if inside and (is_sure or asked):
            return inside()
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
        if inside:
            return inside()
    source = folders.read_class_folders(root, images, as_they_are=bool(asked))
    if asked == "subfolders":
        return folders.by_inner_folders(source)
    source = source if asked else accounting.checked_classes(root, source)
    return (
        folders.with_tags(source) if options.tags or folders.is_export(images, source) else source
    )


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


def _gives_split(table: LabelTable) -> bool:
    return table.roles.split is not None or split_named(table.table.path.stem) is not None


def _with_listed_splits(source: Source, found: Tables, finder: Finder) -> Source:
    """Take the split from lists such as train.txt, or from a table of splits, if there is none."""
    lists = [(other.table, other) for other in found.others if _gives_split(other)]
    if not lists or any(sample.split for sample in source.samples):
        return source
    splits, where = dict[str, str](), listed(table.path.name for table, _ in lists)
    for table, other in lists:
        given = other.splits
        for line, cells in table.rows:
            matches = finder.matches(cells[table.file_column], table.path)
            split = given.get(line) or split_named(table.path.stem)
            if split and len(matches) == 1 and splits.setdefault(matches[0], split) != split:
                raise InputError(
                    f"{matches[0]} is listed for both {splits[matches[0]]} and {split}, so "
                    f"{where} hold several splits. Keep one. "
                    f"{accounting.WAYS_IN}"
                )
    rest = None if "train" in splits.values() else "train"
    placed = [
        s._replace(split=splits.get(os.path.normpath(str(s.content)), rest)) for s in source.samples
    ]
    kept = [sample for sample in placed if sample.split or isinstance(sample.content, Exception)]
    return replace(source, samples=kept, notes=[*source.notes, f"The split is from {where}."])
