"""Class folders, with or without folders for the splits."""

import filecmp
import itertools
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from locascope.data.source import (
    Sample,
    Source,
    natural_key,
    part_named,
    plain_text,
    split_named,
    words_of,
)
from locascope.support.errors import InputError
from locascope.support.text import listed

_Place = tuple[str | None, str]  # Split and class.

# Competitions keep their unlabelled images in one folder, such as test/images.
_UNLABELLED = re.compile(
    r"(?i)(test.?)?(images?|imgs?|data|all|unknown|unlabell?ed)|test|val|valid"
)
_NO_LABEL = re.compile(r"(?i)_?(no[ _-]?labels?|unlabell?ed)")


def class_names(images: list[str]) -> set[str]:
    places = _places(set(map(_folder, images)))
    return {name for _, name in places.values()}


def read_class_folders(root: Path, images: list[str], *, as_they_are: bool = False) -> Source:
    """`as_they_are` takes the top folders for classes, even if they are called like splits."""
    images = sorted(images, key=natural_key)
    places = _places({_folder(file) for file in images})
    if not as_they_are:
        places = _without_unlabelled(places)
    if as_they_are and len({name for _, name in places.values()}) < 2:
        places = {f: (None, plain_text(f.split("/")[0])) for f in set(map(_folder, images)) if f}
    spelling = _spellings(set(places.values()))
    classes = sorted(set(spelling.values()), key=natural_key)
    if len(classes) < 2:
        found = f"only the class {classes[0]!r}" if classes else "no class folders with images"
        raise InputError(
            f"{root} has {found}. Put the images of each class in a folder of its own, or give "
            "a table of file names and labels with --labels."
        )
    index = {name: number for number, name in enumerate(classes)}
    samples = [
        Sample(plain_text(file), f"{root}/{file}", index[spelling[place]], place[0])
        for file in images
        if (place := places.get(_folder(file)))
    ]
    samples.sort(key=lambda sample: sample.label)
    return Source(samples=samples, classes=classes)


def _without_unlabelled(places: dict[str, _Place]) -> dict[str, _Place]:
    """Annotation tools put what nobody has labelled into a folder. Bottles may lack a label too."""
    labelled = {
        folder: place for folder, place in places.items() if not _NO_LABEL.fullmatch(place[1])
    }
    names = {name for _, name in labelled.values()}
    is_about_labels = any(
        {"label", "labels", "labeled", "labelled"} & set(words_of(name))
        for name in names
        if not re.search(r"\d", name)
    )
    return places if len(names) < 2 or is_about_labels else labelled


def is_export(images: list[str], source: Source) -> bool:
    """Say whether CVAT has written the folders, and so put a copy into that of each tag."""
    has_folder = any("no_label" in file.split("/")[:-1] for file in images if "no_label/" in file)
    return has_folder and "no_label" not in (source.classes or ())


def with_tags(source: Source) -> Source:
    """Make one sample of a file that lies in several class folders under one name."""
    classes, by_name = source.classes or [], defaultdict(list)
    for sample in source.samples:
        label = classes[sample.label]
        by_name[sample.split, sample.name.rpartition("/")[2].removeprefix(f"{label}_")].append(
            sample
        )
    tags, joined = {sample.name: {classes[sample.label]} for sample in source.samples}, set[str]()
    for namesakes in by_name.values():
        for first, other in itertools.combinations(namesakes, 2):
            if (
                first.label != other.label
                and not {first.name, other.name} & joined
                and filecmp.cmp(first.content, other.content, shallow=False)
            ):
                tags[first.name] |= tags[other.name]
                joined.add(other.name)
    samples = [
        s._replace(label=frozenset(tags[s.name])) for s in source.samples if s.name not in joined
    ]
    return replace(source, samples=samples, joined=frozenset(joined)) if joined else source


def by_inner_folders(source: Source) -> Source:
    """Take each class folder for a site or domain, and the folders inside it for the classes."""
    outer = source.classes or []
    inner = [(s, inner_folder(s, outer)) for s in source.samples]
    classes = sorted({name for _, name in inner if name}, key=natural_key)
    index = {name: number for number, name in enumerate(classes)}
    note = (
        f"The classes are the folders inside {listed(outer)}. If it is the other way round, say "
        "--labels folders."
    )
    samples = [sample._replace(label=index[name]) for sample, name in inner if name]
    return Source(samples=samples, classes=classes, notes=[note])


def inner_folder(sample: Sample, classes: list[str]) -> str:
    parts = sample.name.split("/")[:-1]
    below = parts[parts.index(name) + 1 :] if (name := classes[sample.label]) in parts else []
    return next((part for part in below if not split_named(part)), "")


def _folder(file: str) -> str:
    return file.rpartition("/")[0]


def _places(folders: set[str]) -> dict[str, _Place]:
    """Return the split and class of each folder whose images have a class."""
    paths = _at_splits(_unwrapped({folder: folder.split("/") for folder in folders if folder}))
    # A class may be called "train". A split differs from it in having folders inside.
    splits = {path[0] for path in paths.values() if path[1:] and split_named(path[0])}
    tops = {path[0] for path in paths.values()}
    if "train" in map(split_named, splits) or (splits and splits == tops):
        places: dict[str, _Place] = {}
        for top in splits:
            inside = {folder: path[1:] for folder, path in paths.items() if path[0] == top}
            for folder, path in _unwrapped(inside).items():
                places[folder] = part_named(top), plain_text(path[0])
        classes_in = Counter(split for split, _ in set(places.values()))
        return {
            folder: (split, name)
            for folder, (split, name) in places.items()
            if classes_in[split] > 1 or not _UNLABELLED.fullmatch(name)
        }
    if tops and all(map(split_named, tops)):
        return {}
    split_inside = all(path[1:] and split_named(path[1]) for path in paths.values())
    return {
        folder: (part_named(path[1]) if split_inside else None, plain_text(path[0]))
        for folder, path in paths.items()
    }


def _at_splits(paths: dict[str, list[str]]) -> dict[str, list[str]]:
    """If just one folder holds several splits with classes inside, keep only what is in it."""
    splits_in: dict[tuple[str, ...], set[str]] = {}
    for path in paths.values():
        for depth, part in enumerate(path[:-1]):
            if split := split_named(part):
                splits_in.setdefault(tuple(path[:depth]), set()).add(split)
    homes = [list(home) for home, splits in splits_in.items() if "train" in splits]
    if len(homes) != 1 or len(splits_in[tuple(homes[0])]) < 2:
        return paths
    depth = len(homes[0])
    return {f: p[depth:] for f, p in paths.items() if p[:depth] == homes[0] and p[depth:]}


def _unwrapped(paths: dict[str, list[str]]) -> dict[str, list[str]]:
    """Drop the outer folders that hold just one other, as archives have."""
    paths = {folder: path for folder, path in paths.items() if path}
    while len({path[0] for path in paths.values()}) == 1:
        inner = {folder: path[1:] for folder, path in paths.items() if path[1:]}
        if len({tuple(path) for path in inner.values()}) < 2:
            break
        paths = inner
    return paths


def _spellings(places: set[_Place]) -> dict[_Place, str]:
    """Take test/Cat for train/cat, unless the training split itself tells the two apart."""
    trained = {name for split, name in places if (split or "train").startswith("train")}
    by_folded = {name.casefold(): name for name in sorted(trained)}
    return {
        (split, name): name if name in trained else by_folded.get(name.casefold(), name)
        for split, name in places
    }
