"""Deciding whether labels are classes or numbers, and numbering the classes."""

import math
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from locascope.data.options import LoadOptions
from locascope.data.source import Sample, Source, natural_key, plain_text, words_of
from locascope.support.encodings import encoding_of
from locascope.support.errors import InputError
from locascope.support.text import listed

CLASS_WORDS = {"label", "labels", "class", "classes", "category", "species", "diagnosis"}
QUANTITY_WORDS = {"age", "count", "score", "price", "value", "weight", "angle", "area", "year"}

_WITHHELD = {"-1", "-1.0", "", "none", "nan", "?", "unknown", "unlabeled", "unlabelled"}
_SENTENCE_MARKS = " .,;:!?\u3002"
_FEW_CLASSES = 20
_CODE = re.compile(r"-?(9{2,}[78]?(\.9+)?|8{3,}|7{3,}|3276[78]|65535)|-[19]")
_ABSURD = 30  # Times the range of all other values.
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


class Labels(NamedTuple):
    values: np.ndarray  # int64 (N,) for classes, float32 (N, K) for numeric targets.
    classes: list[str]
    targets: list[str]
    notes: list[str]
    warnings: Sequence[str] = ()  # What every command must say.


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def interpret(samples: list[Sample], source: Source, options: LoadOptions) -> Labels:
    """Text from a table is a number if every cell is one. `options` override the guesses."""
    known = [name.casefold() for name in source.label_columns]
    singled = [name for name in options.label if name.casefold() not in known]
    labels = _interpreted(
        samples,
        source,
        False if singled else source.numeric if options.numeric is None else options.numeric,
    )
    if labels.classes:
        labels = _with_spellings_joined(labels, source.classes is None and options.numeric is None)
    if singled:
        return _against_the_rest(labels, singled[0])
    if len(labels.classes) == 1:
        raise InputError(
            f"Every sample has the label {labels.classes[0]!r}. Choose another column or table."
        )
    tags = _tags(labels.classes) if source.classes is None and options.numeric is None else []
    if several := [name for name, own in zip(labels.classes, tags, strict=False) if own[1:]]:
        every = Counter(tag for label in labels.values for tag in tags[label])
        raise InputError(
            f"Some samples have several labels, such as {several[0]!r}. Take one against the rest "
            f"with --label {shlex.quote(every.most_common(1)[0][0])}, or any of "
            f"{listed(sorted(every), 12)}. If each combination is a class, say --classes."
        )
    return labels


def _tags(classes: list[str]) -> list[list[str]]:
    """Cut classes such as "rust|scab" into their labels. "red oak" is one, unless "red" is too."""
    bare, tags = [name.strip("[]'\"") for name in classes], []
    known = set(bare)
    pieces = Counter(p.strip() for name in bare for p in set(name.split(";")))
    for name in bare:
        listing = [part.strip(" '\"") for part in re.split(r"[|;,+]", name)]
        words = re.findall(r"[^\s/'\"]+", name)
        is_listing = "|" in name or any(part in known or pieces[part] > 1 for part in listing)
        tags.append(
            listing if listing[1:] and is_listing else words if set(words) <= known else [name]
        )
    return [[tag for tag in own if tag] for own in tags]


def _against_the_rest(labels: Labels, tag: str) -> Labels:
    tags = _tags(labels.classes)
    if not any(has_tag := [tag in own for own in tags]):
        raise InputError(
            f"--label {tag!r} is no column of a table, and none of the labels: "
            f"{listed(sorted({t for own in tags for t in own}), 12)}. Give a table with --labels."
        )
    values = np.array(has_tag, np.int64)[labels.values]
    return Labels(values, [f"not {tag}", tag], [], [f"The label is {tag!r} against the rest."])


def _interpreted(samples: list[Sample], source: Source, numeric: bool | None) -> Labels:
    rows = _as_rows(samples)
    if source.classes is not None and not numeric:
        return Labels(_indices(rows, samples, len(source.classes)), source.classes, [], [])
    if source.classes is not None and rows.shape[1] == 1 and rows.dtype.kind in "iu":
        rows = np.array(source.classes)[_indices(rows, samples, len(source.classes)), None]
    if rows.dtype.kind in "SU":
        if rows.dtype.kind == "S":
            rows = np.char.decode(
                rows, encoding_of(b" ".join(np.unique(rows)), "the labels"), "replace"
            )
        texts, is_text = rows, not all(map(is_number, np.unique(rows)))
        if is_text and (
            numeric
            or rows.shape[1] > 1
            or (numeric is None and _mostly_quantities(rows[:, 0], source))
        ):
            index, column = np.argwhere(~np.vectorize(is_number)(rows))[0]
            raise InputError(
                f"The label of {samples[index].name}, {str(rows[index, column])!r}, is not a "
                "plain number. Write it like -1200.5, or choose one column and say --classes."
            )
        if is_text:
            return _named(texts[:, 0].tolist())
        rows = rows.astype(np.float64)
    else:
        texts = None
    if not (finite := np.isfinite(rows).all(1)).all():
        raise InputError(f"The label of {samples[finite.argmin()].name} is not a finite number.")

    width = rows.shape[1]
    names = (
        source.label_columns
        if len(source.label_columns) == width
        else [str(i) for i in range(width)]
    )
    if width > 1 and not numeric and _is_one_hot(rows):
        return Labels(rows.argmax(1).astype(np.int64), names, [], [])
    if width > 1 and numeric is False:
        raise InputError(f"Each sample has {width} labels that are not one-hot. Choose one column.")
    if width > 1 and numeric is None and np.isin(rows, (0, 1)).all():
        raise InputError(
            f"Samples have several of {width} labels, or none. Take one against the rest by giving "
            "just its column, or take them all as targets with --numeric."
        )
    if width == 1 and not (_are_quantities(rows[:, 0], names[0]) if numeric is None else numeric):
        return _numbered_classes(rows[:, 0], texts, guessed=numeric is None)
    if width == 1 and not source.label_columns:
        names = ["target"]
    note = "The labels are taken as numeric targets, which makes a regression task."
    if numeric is None and width == 1:
        note += " If they are classes, say so with --classes (numeric = false)."
    return Labels(rows.astype(np.float32), [], names, [note])


def codes_among(
    samples: list[Sample], source: Source, options: LoadOptions
) -> tuple[list[bool], list[str]]:
    """Flag the numeric targets that stand for none, such as 9999 among ages. Give a note."""
    labels, gone, notes = interpret(samples, source, options), np.zeros(len(samples), bool), []
    for name, values in zip(labels.targets, labels.values.T, strict=False):
        distinct = np.unique(values)
        is_round = np.array([bool(_CODE.fullmatch(f"{value:g}")) for value in distinct])
        if len(usual := distinct[~is_round]) < 8:
            continue
        # One value that is absurdly far out is a slip, whatever it is.
        usual = usual[
            np.maximum(usual[1] - usual, usual - usual[-2]) <= _ABSURD * (usual[-2] - usual[1])
        ]
        gaps = np.maximum(usual[0] - distinct, distinct - usual[-1]) / np.ptp(usual)
        is_code = is_round & ((gaps > 1) | ((distinct < 0) & (usual[0] >= 1)))
        for value in distinct[is_code | (gaps > _ABSURD)]:
            rows = np.flatnonzero(values == value)
            gone[rows] = True
            notes.append(
                f"{listed((samples[row].key for row in rows), 3)}: left out, since the {name} "
                f"{value:g} lies far from all others ({usual[0]:g} to {usual[-1]:g}), as a "
                "code for a missing value does."
            )
    return gone.tolist(), notes


def hidden_among(
    samples: list[Sample], source: Source, options: LoadOptions
) -> tuple[list[bool], list[str]]:
    """Flag the samples of a test or validation split whose labels are all withheld. Give a note."""
    shown: dict[str | None, bool] = {}
    for sample in samples:
        shown[sample.side] = shown.get(sample.side) or not _is_withheld(sample)
    hidden = [
        split for split, has_labels in shown.items() if split in ("val", "test") and not has_labels
    ]
    if (
        not hidden
        or len(hidden) == len(shown)
        or any(_is_withheld(s) for s in samples if s.side not in hidden)
    ):
        return [False] * len(samples), []
    note = (
        f"The {' and '.join(map(str, hidden))} split has no labels, only -1 or blanks, and was "
        "left out."
    )
    return [sample.side in hidden for sample in samples], [note]


def _as_rows(samples: list[Sample]) -> np.ndarray:
    """Return (N, K) numbers or texts."""
    for sample in samples:  # Among texts, NumPy would make a class of these.
        if sample.label is None or (isinstance(sample.label, float) and math.isnan(sample.label)):
            raise InputError(f"The label of {sample.name} is not a finite number or a name.")
    try:
        rows = np.array([sample.label for sample in samples])
    except ValueError:
        rows = np.array(None)
    if rows.dtype.kind not in "buifSU" or not rows.size:
        raise InputError(
            f"The labels cannot be read: that of {samples[0].name} is {samples[0].label!r:.60}. "
            "Give each image one class, or the same number of numeric targets."
        )
    return rows.reshape(len(samples), -1)


def _mostly_quantities(texts: np.ndarray, source: Source) -> bool:
    """A few odd cells, such as #DIV/0!, must not turn a column of targets into classes."""
    bare = (re.sub(r"(?<=\d)[,'\u2019\s](?=\d{3})|^[$€£]\s?|\s?[%€]$", "", text) for text in texts)
    numbers = np.array([float(text) for text in bare if is_number(text)])
    column = source.label_columns[0] if source.label_columns else ""
    return 2 * len(numbers) >= len(texts) and _are_quantities(numbers, column)


def _is_one_hot(rows: np.ndarray) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all())


def _indices(rows: np.ndarray, samples: list[Sample], classes: int) -> np.ndarray:
    if rows.shape[1] > 1:
        if rows.shape[1] != classes or not _is_one_hot(rows):
            raise InputError(
                "The labels give an image several classes or none. Give each one class, or take "
                "the labels as targets with --numeric."
            )
        return rows.argmax(1).astype(np.int64)
    if rows.dtype.kind in "iuf" and (rows.min(), rows.max()) == (1, classes):
        rows = rows - 1  # As MATLAB, R and Julia count.
    if not (valid := np.isin(rows, np.arange(classes)).all(1)).all():
        sample = samples[valid.argmin()]
        raise InputError(
            f"{sample.name} has the label {sample.label}, but there are {classes} class names, "
            f"for the labels 0 to {classes - 1}. Mend the label or the names."
        )
    return rows[:, 0].astype(np.int64)


def _are_quantities(values: np.ndarray, column: str) -> bool:
    distinct, words = np.unique(values).astype(np.float64), set(words_of(column))
    if (distinct % 1).any() or (words & QUANTITY_WORDS and len(distinct) > 2):
        return True
    if len(distinct) <= _FEW_CLASSES:
        return False
    counts_up = distinct[0] in (0, 1) and distinct[-1] < 1.1 * len(distinct)
    return not (counts_up or words & CLASS_WORDS) or len(distinct) > len(values) / 2


def _numbered_classes(values: np.ndarray, texts: Any, *, guessed: bool) -> Labels:
    distinct, first, indices = np.unique(values, return_index=True, return_inverse=True)
    if texts is not None:
        names = texts[first, 0].tolist()
    else:
        whole = distinct.dtype.kind == "f" and not (distinct % 1).any()
        names = [str(value) for value in (distinct.astype(np.int64) if whole else distinct)]
    if guessed and distinct[0] == -1 and len(distinct) > 3 and (np.diff(distinct) == 1).all():
        raise InputError(
            f"{(values == -1).sum():,} images have the label -1 beside the classes 0 to "
            f"{names[-1]}, "
            "which often means that they have none. Remove them, or say --classes if it is a class."
        )
    note = "The labels are taken as classes. If they are quantities, say so with --numeric."
    return Labels(indices.astype(np.int64), names, [], [note] if guessed and names[2:] else [])


def _named(texts: list[str]) -> Labels:
    # A non-breaking or an invisible space must not make a second class.
    plain = {
        text: re.sub("[\u200b\ufeff]", "", re.sub(r"[^\S ]", " ", plain_text(text))).strip()
        for text in set(texts)
    }
    texts = [plain[text] for text in texts]
    classes = sorted(set(texts), key=natural_key)
    index = {name: number for number, name in enumerate(classes)}
    return Labels(np.array([index[text] for text in texts], np.int64), classes, [], [])


def _with_spellings_joined(labels: Labels, may_join: bool) -> Labels:
    """Take Oak, oak and "oak." for one class, with the commonest spelling.

    Case tells apart names of a letter or two, and a mark does in A+ and A-, so those stay apart.
    """
    names, counts = labels.classes, np.bincount(labels.values, minlength=len(labels.classes))
    usual: dict[str, str] = {}
    joined = {}
    for number in np.argsort(-counts, kind="stable"):
        bare = unicodedata.normalize("NFKC", name := names[number]).rstrip(_SENTENCE_MARKS) or name
        key = bare.casefold() if len(bare) > 2 else bare
        joined[name] = usual.setdefault(key if may_join else name, name)
    kept = [name for name in names if joined[name] == name]
    warnings = []
    if changes := [f"{name!r} as {joined[name]!r}" for name in names if joined[name] != name]:
        warnings.append(
            f"Labels that are spelt nearly alike were joined: {listed(changes)}. If they are "
            "different classes, say --classes."
        )
        numbers = np.array([kept.index(joined[name]) for name in names])
        labels = labels._replace(values=numbers[labels.values], classes=kept)
    keys = [re.sub(r"\W+$", "", unicodedata.normalize("NFKC", name)).casefold() for name in kept]
    spellings = Counter(filter(None, keys))
    if alike := [name for name, key in zip(kept, keys, strict=True) if spellings[key] > 1]:
        warnings.append(f"Classes that are spelt nearly alike were kept apart: {listed(alike)}.")
    return labels._replace(warnings=warnings)


def _is_withheld(sample: Sample) -> bool:
    """Say whether a label is one of those that stand for none."""
    label = sample.label
    label = label[0] if isinstance(label, list | np.ndarray) and np.shape(label) == (1,) else label
    return str(label).casefold() in _WITHHELD
