"""A folder of images: deciding whether its tables or its folders hold the labels."""

from dataclasses import replace
from pathlib import Path

from locascope.data.options import LoadOptions
from locascope.data.readers import folders, tables
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import is_image
from locascope.data.readers.table_text import NotALabelTableError
from locascope.data.source import Located, split_named, words_of
from locascope.support.errors import InputError
from locascope.support.text import listed

# Folders that all have such a word in their names hold files, and are not classes.
_STORAGE_WORDS = {"image", "images", "img", "imgs", "mask", "masks", "part", "batch", "shard"}


def locate_images(
    root: Path, files: list[str], labels: Path | None, options: LoadOptions
) -> Located:
    finder = Finder(root, files)
    if labels is not None:
        return tables.locate_tables([tables.open_label_table(labels, finder, options)], finder)
    names = folders.class_names(files)
    has_classes = len(names) > 1 and not all(_STORAGE_WORDS & set(words_of(n)) for n in names)

    usable: dict[str, tables.LabelTable] = {}
    refusals: dict[str, InputError] = {}
    for file in _candidate_tables(files, has_classes):
        try:
            table = tables.open_label_table(root / file, finder, options)
        except NotALabelTableError as refusal:
            refusals[file] = refusal
            continue
        if table.labels_are_named or not has_classes:
            usable[file] = table
            if split_named(file) == "train":  # The other splits must have the same columns.
                options = replace(options, label=tuple(table.label_names))
    chosen = {file: table for file, table in usable.items() if split_named(file)} or usable
    if len(chosen) > len(set(map(split_named, chosen))):
        raise InputError(
            f"{root} has several tables of labels: {listed(chosen)}. Choose one with --labels."
        )
    # A table of test images alone is no reason to pass over the training images.
    if not {"train", None} & set(map(split_named, chosen)) and (refusals or has_classes):
        chosen = {}
    if chosen:
        located = tables.locate_tables(list(chosen.values()), finder)
        if (unlisted := sum(map(is_image, files)) - len(set(located.files)) + len(chosen)) > 0:
            located.read().notes.append(f"{unlisted:,} images have no label and were left out.")
        return located
    if refusals and not has_classes:
        raise next(iter(refusals.values()))
    watched = [f"{root}/{file}" for file in files]
    return Located(watched, lambda: folders.read_class_folders(root, files))


def _candidate_tables(files: list[str], has_classes: bool) -> list[str]:
    """Return the tables at the top or in a split's folder, the training split's first."""
    candidates = []
    for file in filter(tables.is_table, files):
        *above, name = file.split("/")
        in_class = above and has_classes and not split_named(above[0])
        if len(above) < 2 and not in_class and "submission" not in name.casefold():
            candidates.append(file)
    return sorted(candidates, key=lambda file: split_named(file) != "train")
