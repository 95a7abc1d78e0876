"""Deciding whether labels are classes, tags or numbers, and encoding them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from locascope.data.options import LoadOptions
from locascope.data.source import Sample, Source, is_number, natural_key, plain_text, words_of
from locascope.data.tags import kind_of, singled_label
from locascope.data.target import SEPARATOR, Classes, Numbers, Tags, Target
from locascope.data.unlabelled import MISSING_WORDS
from locascope.support.errors import InputError
from locascope.support.text import listed

CLASS_WORDS = {"label", "labels", "class", "classes", "category", "species", "diagnosis"}
QUANTITY_WORDS = {"age", "count", "score", "price", "value", "weight", "angle", "area", "year"}

_SENTENCE_MARKS = " .,;:!?\u3002"
_FEW_CLASSES = 20
_PRINTED = re.compile(r"-?\d\.\d{3,}e[+-]\d\d")  # As NumPy and MATLAB save a whole number.


class Interpretation(NamedTuple):
    """`values` are in the form that the `target` describes."""

    target: Target
    values: np.ndarray
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()  # What every command must say.


def interpret(samples: list[Sample], source: Source, options: LoadOptions) -> Interpretation:
    """Take the labels as `with_tags` has left them."""
    singled, kind = singled_label(source, options), kind_of(source, options)
    if singled is not None:
        kind = "tags" if kind == "tags" else "classes"
    is_exact = source.kind is not None or options.kind == "classes" or source.classes is not None
    if isinstance(samples[0].label, frozenset):
        found = _tagged(samples, source, is_exact=is_exact or len(source.label_columns) > 1)
    else:
        found = _from_rows(samples, source, kind, is_exact=is_exact)
    if singled is not None:
        return _against_the_rest(found, singled)
    if isinstance(found.target, Tags):
        return _as_asked(found, kind)
    if len(found.target.classes) == 1 and not options.expected:
        raise InputError(
            f"Every sample has the label {found.target.names[0]!r}. Choose another column or table."
        )
    return found


def _tagged(samples: list[Sample], source: Source, *, is_exact: bool) -> Interpretation:
    counts = Counter(tag for sample in samples for tag in sample.label)
    spelling, warnings = _spellings(counts, is_exact=is_exact, is_stated=source.kind is not None)
    has_columns = source.label_columns[1:] and counts.keys() <= set(source.label_columns)
    known = source.classes or (_in_order(source.label_columns) if has_columns else [])
    names = [*known, *_in_order(set(spelling.values()) - set(known))]
    places, values = (
        {name: k for k, name in enumerate(names)},
        np.zeros((len(samples), len(names)), bool),
    )
    for row, sample in enumerate(samples):
        values[row, [places[spelling[tag]] for tag in sample.label]] = True
    return Interpretation(Tags(names), values, warnings=warnings)


def _as_asked(found: Interpretation, kind: str | None) -> Interpretation:
    """The user may want a class for each combination of tags, or a number for each tag."""
    names, values = found.target.names, found.values
    if kind == "numbers":
        return found._replace(target=Numbers(names), values=values.astype(np.float32))
    if kind == "classes":
        return _named([text or "none" for text in found.target.texts(values)], is_exact=True)
    if not values.any():
        raise InputError("No sample has any tag. Choose another column or table.")
    if odd := [name for name in names if SEPARATOR in name]:
        raise InputError(f"The tag {odd[0]!r} has a {SEPARATOR}, which sets tags apart. Rename it.")
    note = (
        f"The labels are {len(names):,} tags, such as {listed(names, 3)}: "
        f"{(values.sum(1) > 1).sum():,} samples have several labels, and "
        f"{(~values.any(1)).sum():,} none."
    )
    return found._replace(notes=[note])


def _against_the_rest(found: Interpretation, tag: str) -> Interpretation:
    names = found.target.names
    if tag not in names:
        raise InputError(
            f"--label {tag!r} is no column of a table, and none of the labels: "
            f"{listed(names, 12)}. Give a table with --labels."
        )
    values, warnings = found.target.encoded(found.values)[:, names.index(tag)], [*found.warnings]
    longer = [name for name in names if name != tag and tag in name.split()]
    if longer and isinstance(found.target, Classes):
        warnings.append(
            f"Labels such as {longer[0]!r} count as other classes than {tag!r}. If each of their "
            "words is a tag, say --tags."
        )
    note = f"The label is {tag!r} against the rest."
    return Interpretation(Classes([f"not {tag}", tag]), values.astype(np.int64), [note], warnings)


def _from_rows(
    samples: list[Sample], source: Source, kind: str | None, *, is_exact: bool
) -> Interpretation:
    rows, classes = _as_rows(samples), source.classes
    if classes is not None and rows.shape[1] == 1 and rows.dtype.kind != "U":
        if kind != "numbers":
            _, warnings = _spellings(Counter(classes), is_exact=True, is_stated=True)
            places = _places(rows[:, 0], samples, len(classes))
            return Interpretation(Classes(classes), places, warnings=warnings)
        if rows.dtype.kind in "iu":
            rows = np.array(classes)[_places(rows[:, 0], samples, len(classes)), None]
    width, texts = rows.shape[1], rows if rows.dtype.kind == "U" else None
    names = source.label_columns if len(source.label_columns) == width else []
    if texts is not None and not all(map(is_number, np.unique(texts))):
        if kind == "numbers" or width > 1 or (not kind and _mostly_quantities(texts[:, 0], names)):
            index, column = np.argwhere(~np.vectorize(is_number)(texts))[0]
            raise InputError(
                f"The label of {samples[index].name}, {str(texts[index, column])!r}, is not a "
                "plain number. Write it like -1200.5, or choose one column and say --classes."
            )
        return _named(texts[:, 0].tolist(), is_exact=is_exact, is_stated=source.kind is not None)
    if not (
        finite := np.isfinite(rows := rows.astype(np.float64) if texts is not None else rows).all(1)
    ).all():
        raise InputError(f"The label of {samples[finite.argmin()].name} is not a finite number.")
    if kind != "numbers" and (width > 1 or kind == "tags"):
        if np.isin(rows, (0, 1)).all():
            return _from_flags(rows.astype(bool), classes or names, kind)
        if kind or classes:
            raise InputError(
                f"Each sample has {width} labels that are not 0 or 1. Choose one column, or take "
                "them as targets with --numeric."
            )
    if width == 1 and kind != "numbers" and (kind or not _are_quantities(rows[:, 0], texts, names)):
        return _numbered_classes(rows[:, 0], texts, samples, is_guessed=not kind)
    names = names or (["target"] if width == 1 else [str(k) for k in range(width)])
    note = "The labels are taken as numeric targets, which makes a regression task."
    if not kind and width == 1:
        note += " If they are classes, say so with --classes (numeric = false)."
    return Interpretation(Numbers(names), rows.astype(np.float32), [note])


def _as_rows(samples: list[Sample]) -> np.ndarray:
    """Return (N, K) numbers or texts."""
    for sample in samples:  # Among texts, NumPy would make a class of these.
        if sample.label is None or (isinstance(sample.label, float) and math.isnan(sample.label)):
            raise InputError(f"The label of {sample.name} is not a finite number or a name.")
    try:
        rows = np.array([sample.label for sample in samples])
    except ValueError:
        rows = np.array(None)
    if rows.dtype.kind not in "buifU" or not rows.size:
        raise InputError(
            f"The labels cannot be read: that of {samples[0].name} is {samples[0].label!r:.60}. "
            "Give each sample one class, a list of tags, or the same number of numeric targets."
        )
    return rows.reshape(len(samples), -1)


def _from_flags(flags: np.ndarray, names: list[str], kind: str | None) -> Interpretation:
    """Take (N, K) bool for classes if every row has one, and otherwise for tags."""
    if len(names := names or [str(k) for k in range(flags.shape[1])]) != flags.shape[1]:
        raise InputError(
            f"The labels have {flags.shape[1]} columns, but there are {len(names)} class names. "
            "Give one name for each."
        )
    if kind != "tags" and (flags.sum(1) == 1).all():
        return Interpretation(Classes(names), flags.argmax(1).astype(np.int64))
    return Interpretation(Tags(names), flags)


def _places(values: np.ndarray, samples: list[Sample], classes: int) -> np.ndarray:
    if values.dtype.kind in "iuf" and (values.min(), values.max()) == (1, classes):
        values = values - 1  # As MATLAB, R and Julia count.
    if not (valid := np.isin(values, np.arange(classes))).all():
        sample = samples[valid.argmin()]
        raise InputError(
            f"{sample.name} has the label {sample.label}, but there are {classes} class names, "
            f"for the labels 0 to {classes - 1}. Mend the label or the names."
        )
    return values.astype(np.int64)


def _mostly_quantities(texts: np.ndarray, headings: list[str]) -> bool:
    """A few odd cells, such as #DIV/0!, must not turn a column of targets into classes."""
    bare = (re.sub(r"(?<=\d)[,'\u2019\s](?=\d{3})|^[$€£]\s?|\s?[%€]$", "", text) for text in texts)
    numbers = np.array([text for text in bare if is_number(text)])
    return 2 * len(numbers) >= len(texts) and _are_quantities(
        numbers.astype(float), numbers, headings
    )


def _are_quantities(values: np.ndarray, texts: np.ndarray | None, headings: list[str]) -> bool:
    distinct, words = np.unique(values).astype(np.float64), set(words_of(" ".join(headings)))
    if words & QUANTITY_WORDS and (len(distinct) > 2 or (distinct % 1).any()):
        return True
    written = [] if texts is None else np.unique(texts).tolist()
    # Only codes tell 1.1 from 1.10, or begin with a zero.
    are_codes = len(distinct) < len(written) and (
        len(written) <= _FEW_CLASSES or words & CLASS_WORDS
    )
    if (are_codes or any(re.match(r"0\d", text) for text in written)) and 2 * len(written) <= len(
        values
    ):
        return False
    if (distinct % 1).any():
        return True
    if len(distinct) <= _FEW_CLASSES:
        return False
    counts_up = distinct[0] in (0, 1) and distinct[-1] < 1.1 * len(distinct)
    return not (counts_up or words & CLASS_WORDS) or len(distinct) > len(values) / 2


def _numbered_classes(
    values: np.ndarray, texts: np.ndarray | None, samples: list[Sample], *, is_guessed: bool
) -> Interpretation:
    distinct, places = np.unique(values, return_inverse=True)
    is_whole = distinct.dtype.kind == "f" and not (distinct % 1).any()
    names = [str(int(value) if is_whole else value) for value in distinct]
    if is_guessed and distinct[0] == -1 and len(distinct) > 3 and (np.diff(distinct) == 1).all():
        raise InputError(
            f"{(values == -1).sum():,} images have the label -1 beside the classes 0 to "
            f"{names[-1]}, which often means that they have none. Remove them, or say --classes if "
            "it is a class."
        )
    note = "The labels are taken as classes. If they are quantities, say so with --numeric."
    notes = [note] if is_guessed and names[2:] else []
    if texts is None or (is_whole and all(map(_PRINTED.fullmatch, np.unique(texts)))):
        return Interpretation(Classes(names), places.astype(np.int64), notes)
    written = texts[:, 0].tolist()
    # One split's table may say 1 where another's says 1.0. Within a split they are two classes.
    seen = {(sample.split, text) for sample, text in zip(samples, written, strict=True)}
    if is_guessed and is_whole and len(seen) == len({(split, float(text)) for split, text in seen}):
        shortest = {float(text): text for _, text in sorted(seen, key=lambda x: (-len(x[1]), x[1]))}
        written = [shortest[float(text)] for text in written]
    return _named(written, is_exact=True, is_stated=not is_guessed)._replace(notes=notes)


def _named(texts: list[str], *, is_exact: bool, is_stated: bool = True) -> Interpretation:
    spelling, warnings = _spellings(Counter(texts), is_exact=is_exact, is_stated=is_stated)
    names = _in_order(set(spelling.values()))
    index = {name: number for number, name in enumerate(names)}
    values = np.array([index[spelling[text]] for text in texts], np.int64)
    return Interpretation(Classes(names), values, warnings=warnings)


def _in_order(names: Collection[str]) -> list[str]:
    if all(map(is_number, names)):
        return sorted(names, key=lambda name: (float(name), name))
    return sorted(names, key=natural_key)


def _spellings(
    counts: Mapping[str, int], *, is_exact: bool, is_stated: bool
) -> tuple[dict[str, str], list[str]]:
    """Take Oak, oak and "oak." for one name, with the commonest spelling. Also return warnings.

    Case tells apart names of a letter or two, and a mark does in A+ and A-, so those stay apart.
    """
    # A non-breaking or an invisible space must not make a second class.
    plain = {
        text: text
        if is_stated
        else re.sub("[\u200b\ufeff]", "", re.sub(r"[^\S ]", " ", plain_text(text))).strip()
        for text in counts
    }
    totals, usual, joined = Counter[str](), dict[str, str](), dict[str, str]()
    for text, count in counts.items():
        totals[plain[text]] += count
    for name in sorted(_in_order(totals), key=lambda name: -totals[name]):
        bare = unicodedata.normalize("NFKC", name).rstrip(_SENTENCE_MARKS) or name
        key = (
            name
            if is_exact or bare.casefold() in MISSING_WORDS
            else bare.casefold()
            if len(bare) > 2
            else bare
        )
        joined[name] = usual.setdefault(key, name)
    kept, warnings = _in_order(set(joined.values())), []
    if changes := [
        f"{name!r} as {joined[name]!r}" for name in _in_order(joined) if joined[name] != name
    ]:
        warnings.append(
            f"Labels that are spelt nearly alike were joined: {listed(changes)}. If they are "
            "different classes, say --classes."
        )
    keys = [
        str(float(name))
        if is_number(name)
        else re.sub(r"\W+$", "", unicodedata.normalize("NFKC", name)).casefold()
        for name in kept
    ]
    spellings = Counter(filter(None, keys))
    if alike := [name for name, key in zip(kept, keys, strict=True) if spellings[key] > 1]:
        warnings.append(f"Classes that are spelt nearly alike were kept apart: {listed(alike)}.")
    if not is_exact and (odd := [name for name in kept if name.casefold() in MISSING_WORDS]):
        warnings.append(f"{odd[0]!r} is taken as a label. If it stands for none, empty its cells.")
    return {text: joined[plain[text]] for text in counts}, warnings
