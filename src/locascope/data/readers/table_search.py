"""Finding, among the tables in a folder, those that hold its labels."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from locascope.data.labels import interpret
from locascope.data.options import LoadOptions
from locascope.data.readers import tables
from locascope.data.readers.columns import NotALabelTableError
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import suffix_of
from locascope.data.readers.tables import LabelTable
from locascope.data.source import split_named
from locascope.data.tags import with_tags
from locascope.support.errors import InputError
from locascope.support.text import listed


@dataclass
class Tables:
    """A folder's tables: those of `labels`, `others` that only name its samples, and the rest."""

    labels: list[LabelTable] = field(default_factory=list)
    others: list[LabelTable] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)  # They give the same labels in another form.
    unused: list[str] = field(default_factory=list)
    refusal: InputError | None = None


def candidate_tables(files: set[str], images: list[str], classes: set[str]) -> list[str]:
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


def tables_in(
    root: Path, files: list[str], finder: Finder, classes: set[str], options: LoadOptions
) -> Tables:
    found, usable, asked = Tables(), dict[str, LabelTable](), options
    for file in files:
        table = None
        try:
            table = tables.open_table(root / file, finder)
            labelled = tables.with_labels(table, asked, classes)
        except NotALabelTableError as refusal:
            if table or suffix_of(file) in ("csv", "tsv"):
                found.refusal = found.refusal or refusal
        else:
            if labelled.roles.is_named or not classes:
                usable[file] = labelled
                if split_named(file) == "train":  # The other splits must have the same columns.
                    asked = replace(options, label=tuple(labelled.label_names))
                continue
        # Numbers such as 0 and 1 name a few images by accident.
        if table and 2 * len(set(table.cells(table.file_column))) > len(table.rows):
            with suppress(NotALabelTableError):
                found.others.append(tables.without_labels(table))
                continue
        found.unused.append(file)
    # A spreadsheet's table goes before other forms, which are often copies of it.
    sheets = {file: table for file, table in usable.items() if suffix_of(file) in ("csv", "tsv")}
    splits = set(map(split_named, sheets))
    found.unused += [f for f in usable if f not in sheets and {split_named(f), None} & splits]
    usable = {file: table for file, table in usable.items() if file not in found.unused}
    if classes and not sheets and set(map(split_named, usable)) != {"val"}:
        # Class folders have better names than a list's numbers. The lists still give the split.
        repeating = [file for file, table in usable.items() if _repeats_folders(table, finder)]
        found.others += [tables.without_labels(usable.pop(file).table) for file in repeating]
    chosen = {file: table for file, table in usable.items() if split_named(file)} or usable
    kinds, are_rivals = set(map(split_named, chosen)), False
    if len(chosen) > len(kinds) and not _are_parts(list(chosen.values()), finder):
        are_rivals = len(kinds) > 1 or not _agree(list(chosen.values()), finder, options)
        found.copies = list(chosen)[1:]
    if are_rivals or (len(usable) > len(chosen) and "train" not in kinds):
        raise InputError(
            f"{root} has several tables of labels: {listed(usable)}. Choose one with --labels."
        )
    found.unused += [file for file in usable if file not in chosen]
    # A table of test images alone is no reason to pass over a faulty one of training images.
    if {"train", None} & kinds or classes or not found.refusal:
        found.labels = [table for file, table in chosen.items() if file not in found.copies]
    return found


def _are_parts(labelled: list[LabelTable], finder: Finder) -> bool:
    """Say whether tables each name their labels and share no image, as one for each site."""
    ids = [s.id for part in labelled for s in tables.read_tables([part], finder).samples]
    return all(part.roles.is_named for part in labelled) and len(ids) == len(set(ids))


def _agree(labelled: list[LabelTable], finder: Finder, options: LoadOptions) -> bool:
    """Say whether the tables give every sample the same label and split, in whichever form."""

    def reading(table: LabelTable) -> set[object]:
        source = with_tags(tables.read_tables([table], finder), options)
        found = interpret(source.samples, source, options)
        labels = list(found.target.texts(found.values))
        if options.label:  # A tag's column says 1 for it.
            named = {"1": options.label[0], "0": f"not {options.label[0]}"}
            labels = [named.get(label, label) for label in labels]
        return {
            (s.key, s.split, s.ends, label) for s, label in zip(source.samples, labels, strict=True)
        }

    with suppress(InputError):
        first, *others = map(reading, labelled)
        return all(other == first for other in others)
    return False


def _repeats_folders(labelled: LabelTable, finder: Finder) -> bool:
    samples = tables.read_tables([labelled], finder).samples
    pairs = {((s.id or "").rpartition("/")[0], *s.label) for s in samples}
    return len(pairs) == len({pair[0] for pair in pairs}) == len({pair[1:] for pair in pairs})
