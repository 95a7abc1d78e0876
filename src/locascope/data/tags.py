"""Finding out whether labels are tags, in whichever form, and giving each sample its set."""

import ast
import itertools
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from locascope.data.options import LoadOptions
from locascope.data.source import Source, is_number, words_of
from locascope.data.target import SEPARATOR
from locascope.support.encodings import encoding_of
from locascope.support.errors import InputError

TAG_WORDS = {"tag", "tags"}
FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), 1),
    **dict.fromkeys(("0", "0.0", "false", "no", "n", ""), 0),
    **dict.fromkeys(("-1", "-1.0"), -1),
}
NOT_A_VALUE = {"", "nan", "NaN", "#N/A", "<NA>"}  # As programs write an empty cell.

_MARKS = (SEPARATOR, ";", ",", "+", "/", " ")  # Those later are likelier to be part of a name.
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_FEWEST_SEVERAL = 3  # Fewer rows than this with several classes, or none, may be slips.
_MOST_COMPARED = 400  # Cells that are each compared with all others.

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
        if (singled is None and not options.tags) or not all(
            0 <= label < len(source.classes) for label in labels
        ):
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


def tags_in(cell: str) -> frozenset[str]:
    """Read one cell that is known to hold tags, without the rest of its column."""
    return (
        frozenset(entries_of(cell) or ()) if cell[:1] in "[{" else frozenset(_cut(cell, SEPARATOR))
    )


def entries_of(cell: str, *, needs_quotes: bool = False) -> tuple[str, ...] | None:
    """Return the entries of a list as JSON, Python or NumPy prints it, or None for other text."""
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return None
    inside, bare = cell[1:-1], _QUOTED.sub("", cell[1:-1])
    if inside != bare and ":" in bare:
        return _choices_in(cell)
    if inside != bare and not re.sub(r"np\.str_|[\s,()]", "", bare):
        return tuple(map(_unquoted, _QUOTED.findall(inside)))
    if inside.strip() and (needs_quotes or cell[0] == "("):
        return None
    return tuple(
        _cut(inside, "," if "," in inside else " " if re.fullmatch(r"[\d\s.e+-]*", inside) else ",")
    )


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text) if text[0] == '"' else ast.literal_eval(text))
    except (ValueError, SyntaxError):
        return text[1:-1]


def _choices_in(cell: str) -> tuple[str, ...]:
    """Label Studio writes several choices, and any of a taxonomy, as an object."""
    try:
        found = json.loads(cell)
        return tuple(
            name
            for answer in (found if isinstance(found, list) else [found])
            for name in chosen_in(answer)
        )
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"A label is {cell:.80}, which is no name, number or list of them. Choose another "
            "column with --label, or write each sample's tags as a|b."
        ) from None


def chosen_in(answer: Mapping[str, Any]) -> list[str]:
    if "choices" in answer:
        return list(map(str, answer["choices"]))
    return ["/".join(path) for path in answer["taxonomy"]]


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
    entries = {key: key for key in counts if isinstance(key, tuple)}
    entries |= {cell: found for cell, found in lists.items() if found is not None}
    is_listed = bool(entries)
    if not is_listed and (mark := _separator(cells, source, kind, singled)):
        entries = {cell: tuple(_cut(cell, mark)) for cell in cells}
    entries = {cell: (cell,) for cell in cells} | entries
    lengths, names = set(map(len, entries.values())), set().union(*entries.values())
    if kind != "tags" and lengths <= {1}:
        return {key: list(entries.get(key, [key])) for key in counts}
    if (
        len(lengths) == 1
        and lengths != {1}
        and source.kind != "tags"
        and all(map(is_number, names))
    ):
        numbers = set(map(float, names))
        is_vector = is_listed or kind == "numbers" or any(number % 1 for number in numbers)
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


def _cut(cell: str, mark: str) -> list[str]:
    return [part.strip() for part in cell.split(None if mark == " " else mark) if part.strip()]


def _separator(
    cells: list[str], source: Source, kind: str | None, singled: str | None
) -> str | None:
    """Return the mark between the tags of a cell, judging by all the distinct `cells`."""
    marks = [mark for mark in _MARKS if any(len(_cut(cell, mark)) > 1 for cell in cells)]
    if kind == "classes" and singled is None:
        return None
    if SEPARATOR in marks:
        return SEPARATOR
    if singled is not None and singled not in cells:
        return next((m for m in marks if any(singled in _cut(cell, m) for cell in cells)), None)
    if kind in ("classes", "numbers"):
        return None
    is_told = any(TAG_WORDS & set(words_of(name)) for name in source.label_columns)
    for mark in marks:
        verdict = _are_tags({cell: _cut(cell, mark) for cell in cells}, is_likely=mark in ";,")
        if verdict or (kind == "tags" and mark not in "+/"):
            return mark
        if verdict is None and (is_told or kind == "tags"):
            return mark
        if verdict is None:
            example = max(cells, key=lambda cell: len(_cut(cell, mark)))
            raise InputError(
                f"A label such as {example!r} could be one name or several labels. Say --classes "
                "or --tags (numeric=False or tags=True in Python), or write tags as a|b."
            )
    return None


def _are_tags(parts: Mapping[str, list[str]], *, is_likely: bool) -> bool | None:
    """Say whether the parts of cells come and go freely, as tags do. None means that it is unclear.

    The words of names do not: `golden` comes only before `retriever`, and never alone.
    """
    sets = set(map(frozenset, parts.values()))
    several = [cut for cut in parts.values() if len(cut) > 1]
    alone = {cut[0] for cut in parts.values() if len(cut) == 1}
    spread = Counter(part for found in sets for part in found)
    if all(part.isdecimal() for part in spread) and (is_likely or " " in "".join(parts)):
        return bool(alone) or len(set(map(len, several))) > 1 or set(spread) <= {"0", "1"} or None
    if any(len(set(cut)) < len(cut) for cut in several):  # As in the Gleason score 3+3.
        return False
    if (
        _share([alone.issuperset(cut) for cut in several]) >= 0.8
        and len(spread) < 10 * len(several) + 10
    ):
        return True
    some = several[:: len(several) // _MOST_COMPARED + 1]
    nested = _share([any(s < set(cut) or s > set(cut) for s in sets) for cut in some])
    reused = _share([spread[part] > 1 for cut in several for part in cut])
    roaming = {cut[0] for cut in several} & {cut[-1] for cut in several}
    is_free = reused > 0.7 and (nested >= 0.5 or 3 * len(roaming) >= len(spread))
    if is_likely:
        return (
            True
            if is_free or (nested >= 0.5 and reused > 0.5)
            else None
            if nested >= 0.5 or reused > 0.9
            else False
        )
    is_rich = len(sets) >= len(spread) and (max(map(len, several)) > 2 or bool(roaming))
    if is_free and is_rich and nested >= 0.75 and not _has_fixed_pair(several, spread):
        return True
    has_noun = max(spread.values()) == len(sets)  # As every name of a set of leaves has `leaf`.
    return None if is_free and not has_noun else False


def _has_fixed_pair(several: list[list[str]], spread: Mapping[str, int]) -> bool:
    """Say whether two words only ever come together, and so may be one tag's name."""
    distinct = {frozenset(cut): cut for cut in several}.values()
    pairs = Counter(pair for cut in distinct for pair in itertools.pairwise(cut))
    return any(count > 1 and spread[a] == spread[b] == count for (a, b), count in pairs.items())


def _share(flags: Collection[bool]) -> float:
    return sum(flags) / len(flags)


def _from_flags(source: Source, options: LoadOptions) -> Source:
    """Read a column for each tag. One-hot rows are classes, unless the user says otherwise."""
    rows = Counter(tuple(sample.label) for sample in source.samples)
    cells = {cell.casefold() for row in rows for cell in row}
    if kind_of(source, options) == "numbers" or not cells <= FLAGS.keys():
        return source
    flags = {row: [FLAGS[cell.casefold()] for cell in row] for row in rows}
    has_zeros = bool(cells & {"0", "0.0"})
    for sample in source.samples if has_zeros and cells & {"-1", "-1.0"} else ():
        if -1 in (row := flags[tuple(sample.label)]) and max(row) > -1:
            raise InputError(
                f"{sample.name} has -1 for {source.label_columns[row.index(-1)]!r} in columns of 0 "
                "and 1, which often means that it is uncertain. Write 0 or 1, or say --numeric."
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
