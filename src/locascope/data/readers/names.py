"""Labels in file names, or in a small file beside each image as WebDataset has them."""

import json
import re
from collections import Counter
from pathlib import Path

from locascope.data.readers.hints import LABEL_WORDS
from locascope.data.source import Sample, Source, natural_key, plain_text, split_named, split_of
from locascope.support.encodings import read_user_text
from locascope.support.errors import InputError

_NUMBERED = re.compile(r"([^\W\d_].*?)[ ._-]*\(?\d+\)?\.\w+(\.gz)?")
_FIELDS = re.compile(r"([^\W_]+)[_-]([^\W\d_][^\W_]*)[_-]\d+\.[\w.]+")
_NO_CLASS = re.compile(
    r"(?i)im(g|ages?)?|dscn?|pxl|photo|pic(ture)?|frame|scan|screenshot|file|sample|.*\d.*"
)


def read_names(root: Path, images: list[str], *, is_asked: bool) -> Source | None:
    """Take cat.0.jpg for a cat. Unasked, every training image must fit and the classes be few."""
    labels = {}
    for file in sorted(images, key=natural_key):
        if match := _NUMBERED.fullmatch(plain_text(file).rpartition("/")[2]):
            labels[file] = match[1]
    counts = Counter(labels.values())
    strays = (file for file in images if file not in labels)
    is_plain = not any(_NO_CLASS.fullmatch(name) or split_named(name) for name in counts)
    is_whole = all(split_of(file.rpartition("/")[0]) == "test" for file in strays)
    if len(counts) < 2 or not (is_asked or (is_plain and is_whole and min(counts.values()) > 2)):
        counts = Counter((labels := _first_fields(images)).values())
    if not counts:
        return None
    classes = sorted(counts, key=natural_key)
    index = {name: number for number, name in enumerate(classes)}
    samples = [_sample(root, file, index[label]) for file, label in labels.items()]
    notes = [
        f"The labels are from the file names, such as {labels[first := next(iter(labels))]!r} from "
        f"{plain_text(first)}."
    ]
    return Source(samples=samples, classes=classes, notes=notes)


def _first_fields(images: list[str]) -> dict[str, str]:
    """Take 7_anna_12.wav for a 7, if all are named so and the first field has a few values."""
    names = {file: plain_text(file).rpartition("/")[2] for file in sorted(images, key=natural_key)}
    matches = {file: _FIELDS.fullmatch(name) for file, name in names.items()}
    labels = {file: match[1] for file, match in matches.items() if match}
    counts = Counter(labels.values())
    is_plain = not any(
        split_named(name) or (_NO_CLASS.fullmatch(name) and not name.isdigit()) for name in counts
    )
    is_whole = len(labels) == len(images) and 1 < len(counts) <= 50 and min(counts.values()) >= 5
    return (
        labels if is_plain and is_whole and len({m[2] for m in matches.values() if m}) > 1 else {}
    )


def read_sidecars(
    root: Path, images: list[str], files: list[str], suffixes: list[str]
) -> Source | None:
    """Read NAME.cls, or the label in NAME.json or NAME.txt, if most images have one."""
    present = set(files)
    suffixes = [s for s in suffixes if any(file.endswith(f".{s}") for file in files)]
    for suffix in suffixes:
        # In WebDataset a name ends at its first dot, as x.image.jpg goes with x.cls.
        pairs = {
            file: other
            for file in sorted(images, key=natural_key)
            for stem in (re.sub(r"\.[^/]*$", "", file), file.rpartition(".")[0])
            if (other := f"{stem}.{suffix}") in present
        }
        if 2 * len(pairs) > len(images) and _label_in(root / next(iter(pairs.values()))):
            samples = [
                _sample(root, file, _label_in(root / other)) for file, other in pairs.items()
            ]
            gap = LookupError("its label is missing")
            samples = [
                sample if sample.label else sample._replace(content=gap) for sample in samples
            ]
            notes = [f"The labels are from the .{suffix} file beside each image."]
            return Source(samples=samples, label_columns=["label"], notes=notes)
    return None


def _label_in(path: Path) -> str | None:
    text = read_user_text(path).strip()
    if path.suffix != ".json":
        return text if len(text.split()) == 1 else None  # More is a caption or a box.
    try:
        fields = dict(json.loads(text))
    except (ValueError, TypeError):
        return None
    found = [value for key, value in fields.items() if key.casefold() in {*LABEL_WORDS, "cls"}]
    if len(found) > 1:
        raise InputError(
            f"{path} has several fields that could be the label. Give a table with --labels."
        )
    if found and isinstance(found[0], list):
        return json.dumps(found[0])
    return str(found[0]) if found and isinstance(found[0], str | int | float) else None


def _sample(root: Path, file: str, label: object) -> Sample:
    return Sample(plain_text(file), f"{root}/{file}", label, split_of(file.rpartition("/")[0]))
