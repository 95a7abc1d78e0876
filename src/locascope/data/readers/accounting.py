"""Checking a reading of a folder against all of its files, so that no guess goes unnoticed."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from locascope.data.account import UNLABELLED, Entry, left_out, used
from locascope.data.headings import PLACE_WORDS
from locascope.data.readers import folders
from locascope.data.readers.listing import suffix_of
from locascope.data.readers.table_search import Tables
from locascope.data.readers.tables import is_table
from locascope.data.source import Sample, Source, plain_text, split_named, split_of, words_of
from locascope.support.errors import InputError
from locascope.support.text import listed

WAYS_IN = "`locascope inspect DATA --table FILE.csv` writes a table to edit and give with --labels."

_STORAGE = re.compile(
    r"(?i)(.*[\W_])?(images?|imgs?|jpegimages|masks)([\W_\d].*)?|"
    r"(.*[\W_])?(part|batch|shard|fold|chunk)[\W_]*\d+"
)
_VERSIONS = {
    *("color", "colour", "gray", "grey", "grayscale", "greyscale", "segmented", "raw", "original"),
    *("augmented", "processed", "preprocessed", "resized", "cropped", "thumbnails", "v1", "v2"),
}
_DOMAINS = PLACE_WORDS | {
    *["photo", "sketch", "cartoon", "painting", "clipart", "real", "webcam", "source"]
}


def doubt_about(classes: set[str]) -> str | None:
    """Say what these folders look like, if not like classes."""
    splits = [split_named(name) for name in classes]
    if len(set(splits) - {None}) > 1 and "train" in splits:
        return "splits"
    if all(map(_STORAGE.fullmatch, classes)):
        return "places to store files"
    return None


def checked_classes(root: Path, source: Source) -> Source:
    """Stop if the class folders seem to be something else. Sites or domains give way."""
    inner, classes = dict[int, set[str]](), source.classes or []
    for sample in {s.name.rpartition("/")[0]: s for s in source.samples}.values():
        inner.setdefault(sample.label, set()).add(folders.inner_folder(sample, classes))
    inner = {label: names - {""} for label, names in inner.items()}
    shared = sorted(set.intersection(*inner.values()))
    is_mirrored = len(shared) > 1 and all(len(names) == len(shared) for names in inner.values())
    doubt = doubt_about(set(classes))
    if len(source.samples) == len(classes) > 3:
        doubt = "cases, with one sample each"
    if is_mirrored and any(_VERSIONS & set(words_of(name)) for name in classes):
        doubt = (
            f"versions of one set, each with the classes {listed(shared, 3)}. Give one of them as "
            "the data"
        )
    if doubt:
        raise InputError(
            f"The folders {listed(classes)} in {root} look like {doubt}. If they are the classes, "
            f"say --labels folders. {WAYS_IN}"
        )
    places = sum(bool(_DOMAINS & set(words_of(re.sub(r"\d", " ", name)))) for name in classes)
    if len(shared) > 1 and 2 * places >= len(classes):
        return folders.by_inner_folders(source)
    note = (
        f"Every class has the same folders inside: {listed(shared)}. If those are the classes, "
        "say --labels subfolders."
    )
    return replace(source, notes=[note] if is_mirrored else [])


def check_nothing_is_lost(
    root: Path, images: list[str], samples: list[Sample], unused: list[str]
) -> None:
    """Stop if a split or the training images would go unused. `unused` tables name no image."""
    left = _unlabelled(images, samples)
    has_split = len({sample.side or "train" for sample in samples}) > 1
    for table in () if has_split else unused:
        tells_of_split = {"split", "splits", "partition"} & set(words_of(table.rpartition("/")[2]))
        if tells_of_split and (root / table).read_bytes().count(b"\n") >= len(samples) / 2:
            raise InputError(
                f"{root / table} looks like a split, but names no image, so it cannot be used. To "
                f"have a split made, say --labels folders or give the labels' table. {WAYS_IN}"
            )
    trained = [file for file in left if split_of(file.rpartition("/")[0]) == "train"]
    if len(trained) > len(samples) and not any(s.side in ("train", None) for s in samples):
        raise InputError(
            f"The {len(trained):,} training images of {root}, such as {trained[0]}, have no "
            "labels, "
            f"though other images have. Give one table for them all with --labels. {WAYS_IN}"
        )


def _unlabelled(images: list[str], samples: list[Sample]) -> list[str]:
    keys = {sample.key for sample in samples}
    return [name for name in map(plain_text, images) if name not in keys]


def files_account(
    root: Path, images: list[str], others: set[str], masks: set[str], source: Source, found: Tables
) -> list[Entry]:
    """Say what became of each of the `images`, and of the `others` beside them."""
    left = [name for name in _unlabelled(images, source.samples) if name not in source.joined]
    account = used("files", "as samples", len(images) - len(left) - len(source.joined))
    account += used("files", "each for one more tag of a sample", sorted(source.joined))
    is_said = any(e.role == UNLABELLED and e.count == len(left) for e in source.account)
    note = (
        f"{len(left):,} files have no label, being in no class folder or table, and were left "
        f"out: {listed(left, 3)}."
    )
    account += left_out("files", UNLABELLED, left, note="" if is_said else note)
    named = list(map(plain_text, sorted(masks)))
    note = f"{len(masks):,} masks of other images were left out, such as {''.join(named[:1])}."
    account += left_out("files", "as masks", named, note=note)
    rest = set(others)
    for role, tables in (
        ("for the labels", found.labels),
        ("for a split or other columns", found.others),
    ):
        paths = [table.table.path for table in tables]
        account += used("files", role, [plain_text(path.name) for path in paths])
        rest -= {path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)}
    account += left_out("files", "as the same labels in another form", found.copies, note="")
    note = f"Tables that were not used: {listed(map(plain_text, found.unused))}."
    account += left_out(
        "files", "as tables without a use", list(map(plain_text, found.unused)), note=note
    )
    stems = {file.rpartition(".")[0] for file in images}
    places = {(file.rpartition("/")[0], suffix_of(file)) for file in images}
    beside, unfit, strange = list[str](), list[str](), list[str]()
    for file in sorted(rest - {*found.copies, *found.unused}):
        is_alike = (file.rpartition("/")[0], suffix_of(file)) in places and is_table(file)
        (beside if file.rpartition(".")[0] in stems else unfit if is_alike else strange).append(
            plain_text(file)
        )
    account += used("files", "where a sample's format or label needs them", beside)
    account += left_out("files", "as too short or too unlike the recordings beside them", unfit)
    return account + left_out("files", "as of other kinds", strange, note="")


def passed_over(files: set[str]) -> list[str]:
    others = Counter(suffix_of(file) or "no suffix" for file in sorted(files))
    kinds = listed(f"{count:,} ({plain_text(kind)})" for kind, count in others.most_common())
    return [f"Files of other kinds were passed over: {kinds}."] if others else []
