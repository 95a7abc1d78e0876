"""Finding out whether labels are tags, in whichever form, and giving each sample its set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from locascope.data.options import LoadOptions
from locascope.data.source import Source, is_number, words_of
from locascope.data.tag_cells import cut, entries_of, separator_of
from locascope.support.encodings import encoding_of
from locascope.support.errors import InputError

TAG_WORDS = {"tag", "tags"}
FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), 1),
    **dict.fromkeys(("0", "0.0", "false", "no", "n", ""), 0),
    **dict.fromkeys(("-1", "-1.0"), -1),
}
NOT_A_VALUE = {"", "nan", "NaN", "#N/A", "<NA>"}  # As programs write an empty cell.

_FEWEST_SEVERAL = 3  # Fewer rows than this with several classes, or none, may be slips.

Label = str | tuple[str, ...]  # A text that may hold several tags, or the entries of a list.


def with_tags(source: Source, options: LoadOptions) -> Source:
    """Give each sample a frozenset if the labels are tags. Vectors of 0 and 1 stay vectors."""
    labels = [sample.label for sample in source.samples]
    singled = singled_label(source, options)
    if source.kind == "classes":
        return source
    if isinstance(labels[0], bytes) or getattr(labels[0], "dtype", np.dtype(int)).kind == "S":
        encoding = encoding_of(b" ".join(np.unique(labels)), "the labels")
        labels = list(np.char.decode(labels, encoding, "replace"))
    if source.classes and all(isinstance(label, int) for label in labels):
        are_places = set(labels) <= set(range(len(source.classes)))
        if not are_places or (singled is None and not options.tags):
            return source
        names = [(name,) if singled is None else name for name in source.classes]
        labels, source = [names[label] for label in labels], replace(source, classes=None)
    if len(source.label_columns) > 1 and all(isinstance(label, list) for label in labels):
        return _from_flags(source, options)
    if _are_numbers(labels, options) or None in (keys := [_key(x, source) for x in labels]):
        return source
    new = _parsed(Counter(keys), source, options, singled)
    if source.classes and not all(isinstance(label, frozenset) for label in labels):
        new = {key: _named(label, source.classes) for key, label in new.items()}
    samples = [s._replace(label=new[key]) for s, key in zip(source.samples, keys, strict=True)]
    return replace(source, samples=samples)


def kind_of(source: Source, options: LoadOptions) -> str | None:
    """The user's word goes first. But tags of which one was taken are written down as classes."""
    return source.kind if options.tags and source.kind == "classes" else options.kind or source.kind


def singled_label(source: Source, options: LoadOptions) -> str | None:
    """Return what `--label` names, if that is no column but a label to set against the rest."""
    columns = {name.casefold() for name in source.label_columns}
    return next((name for name in options.label if name.casefold() not in columns), None)


def _are_numbers(labels: Sequence[Any], options: LoadOptions) -> bool:
    """Say whether they are numbers in memory, one or the same count for each sample."""
    first = labels[0][0] if isinstance(labels[0], list) and labels[0] else labels[0]
    if isinstance(first, str | bytes | set | frozenset):
        return False
    try:
        rows = np.array(labels)
    except ValueError:  # Lists of several lengths.
        return False
    are_places = options.tags and rows.ndim == 2 and not np.isin(rows, (-1, 0, 1)).all()
    return rows.dtype.kind in "biuf" and not are_places


def _key(label: Any, source: Source) -> Label | None:
    if isinstance(label, list) and len(label) == 1 == len(source.label_columns):
        label = label[0]  # A table's cell.
    label = label.tolist() if isinstance(label, np.ndarray) else label
    if isinstance(label, str):
        return str(label)
    if isinstance(label, set | frozenset):
        return tuple(sorted(map(str, label)))
    if isinstance(label, list | tuple) and all(np.ndim(entry) == 0 for entry in label):
        return tuple(map(str, label))
    return None


def _parsed(
    counts: Counter[Any], source: Source, options: LoadOptions, singled: str | None
) -> dict[Any, Any]:
    """Return what each distinct label becomes: a frozenset, or a list of one name or of numbers."""
    kind = kind_of(source, options)
    cells = [key for key in counts if isinstance(key, str) and key not in NOT_A_VALUE]
    if "" in counts and len(cells) == 1 and FLAGS.get(cells[0].casefold()) == 1:  # A ticked column.
        return {key: [str(int(key in cells))] for key in counts}
    lists = {cell: entries_of(cell, needs_quotes=kind == "classes") for cell in cells}
    if None in lists.values():  # Beside plain names, [unknown] is a name too.
        lists = {cell: entries_of(cell, needs_quotes=True) for cell in cells}
    entries: dict[Any, tuple[str, ...]] = {key: key for key in counts if isinstance(key, tuple)}
    entries |= {cell: found for cell, found in lists.items() if found is not None}
    is_listed, words = bool(entries), set(words_of(" ".join(source.label_columns)))
    mark = (
        None if is_listed else separator_of(cells, kind, singled, is_headed=bool(words & TAG_WORDS))
    )
    entries = {cell: tuple(cut(cell, mark)) if mark else (cell,) for cell in cells} | entries
    lengths, names = set(map(len, entries.values())), set().union(*entries.values())
    if kind != "tags" and lengths <= {1}:
        return {key: list(entries.get(key, [key])) for key in counts}
    has_one_length = len(lengths) == 1 and lengths != {1}
    if has_one_length and source.kind != "tags" and all(map(is_number, names)):
        # Numbers in lists of one length are a vector, unless they are headed as many labels.
        numbers, are_labels = set(map(float, names)), words & {"labels", "classes", *TAG_WORDS}
        is_vector = (
            (is_listed and not are_labels) or kind == "numbers" or any(n % 1 for n in numbers)
        )
        if numbers <= {0, 1} or (is_vector and kind != "tags"):
            return {key: list(entries.get(key, [""] * max(lengths))) for key in counts}
    return {key: frozenset(entries.get(key, ())) - {""} for key in counts}


def _named(label: Any, classes: list[str]) -> Any:
    """Lists in memory may hold places in the source's names."""
    if not all(entry.isdecimal() and int(entry) < len(classes) for entry in label):
        return label
    if isinstance(label, frozenset):
        return frozenset(classes[int(entry)] for entry in label)
    return list(map(int, label))


def _from_flags(source: Source, options: LoadOptions) -> Source:
    """Read a column for each tag. One-hot rows are classes, unless the user says otherwise."""
    rows = Counter(tuple(sample.label) for sample in source.samples)
    cells = {cell.casefold() for row in rows for cell in row}
    if options.tags and not cells <= FLAGS.keys():  # Such as label_1 and label_2, with a name each.
        samples = [s._replace(label=frozenset(s.label) - NOT_A_VALUE) for s in source.samples]
        return replace(source, samples=samples)
    if kind_of(source, options) == "numbers" or not cells <= FLAGS.keys():
        return source
    flags = {row: [FLAGS[cell.casefold()] for cell in row] for row in rows}
    has_zeros = bool(cells & {"0", "0.0"})
    for sample in source.samples if has_zeros and cells & {"-1", "-1.0"} else ():
        if -1 in (marks := flags[tuple(sample.label)]) and max(marks) > -1:
            raise InputError(
                f"{sample.name} has -1 for {source.label_columns[marks.index(-1)]!r} among 0 and "
                "1, which often means that it is uncertain. Write 0 or 1, or say --numeric."
            )
    # Where absence is written out, a row of blanks, or of -1 beside 0, says nothing.
    is_written = any(cell and not FLAGS[cell] for cell in cells)
    blank = {row for row in rows if is_written and (not any(row) or max(flags[row]) < 0)}
    shown = [s for s in source.samples if tuple(s.label) not in blank]
    sides = {s.side for s in shown if 1 in flags[tuple(s.label)]}
    odd = [s for s in shown if s.side in sides and flags[tuple(s.label)].count(1) != 1]
    if not options.kind and 0 < len(odd) < _FEWEST_SEVERAL and len(shown) >= 5 * _FEWEST_SEVERAL:
        found = "several classes" if 1 in flags[tuple(odd[0].label)] else "no class"
        raise InputError(
            f"{odd[0].name} has {found}, while nearly all others have one. Mend it, or say --tags."
        )
    new: dict[tuple[str, ...], Any] = {}
    for row, marks in flags.items():
        names = frozenset(
            n for n, mark in zip(source.label_columns, marks, strict=True) if mark == 1
        )
        if row in blank or not (names or odd or options.tags):
            new[row] = [""] * len(row)
        else:
            new[row] = names if odd or options.tags else [str(int(mark == 1)) for mark in marks]
    return replace(source, samples=[s._replace(label=new[tuple(s.label)]) for s in source.samples])
