"""What the paths say besides the class and the split, as columns: folders and parts of names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from locascope.data.source import split_named

FOLDERS = ("folder", "subfolder")
NAME_START = "start of the name"

TEXT = "text:"  # What the name of a variable that is a phrase begins with.
_NAME_PART, _LEVELS = "name part", "folder levels 1 to"
_PIECE = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\dA-Z]+")  # P03AnnaLeft has four.
_SEPARATORS = re.compile(r"[\W_]+")
_MOST = 0.8  # Of the names, that must follow a pattern for it to count.
_MOST_PARTS, _MOST_FROM_END = 16, 3


def path_columns(ids: Sequence[str], classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Return (N,) texts for each. One that never varies, or never repeats, is left out."""
    paths, known = [name.rpartition("/") for name in ids], set(classes)
    inner = {
        folder: [part for part in folder.split("/") if part not in known and not split_named(part)]
        for folder in {path[0] for path in paths}
    }
    shared = set.intersection(*map(set, inner.values()))
    inner = {f: [part for part in parts if part not in shared] for f, parts in inner.items()}
    columns = {
        FOLDERS[0]: ["/".join(inner[path[0]][:1]) for path in paths],
        FOLDERS[1]: ["/".join(inner[p[0]]) if inner[p[0]][1:] else "" for p in paths],
    }
    for depth in range(2, max(map(len, inner.values()))):
        columns[f"{_LEVELS} {depth}"] = ["/".join(inner[path[0]][:depth]) for path in paths]
    stems = [name.partition(".nii")[0].rpartition(".")[0] for *_, name in paths]
    columns |= dict(_name_parts(_fields(stems, classes), known))
    return {
        name: np.array(values, object)
        for name, values in columns.items()
        if 1 < len(set(values)) < len(values) + (name in FOLDERS)
    }


def column_text(name: str) -> str:
    """Name a column for a reader, who does not know what the parts of a path are called here."""
    if name.startswith(_NAME_PART):
        return f"part {name.rpartition(' ')[2]} of the file names ({name!r})"
    return f"“{name.removeprefix(TEXT)}”" if name.startswith(TEXT) else repr(name)


def is_from_name(column: str) -> bool:
    return column == NAME_START or column.startswith(_NAME_PART)


def is_from_path(column: str) -> bool:
    return column in FOLDERS or column.startswith(_LEVELS) or is_from_name(column)


def _fields(stems: list[str], classes: Sequence[str]) -> list[list[str]]:
    """Cut names into their parts. A class's name is one part, however many words it has."""
    by_words = {tuple(_SEPARATORS.split(name.casefold())): name for name in classes}
    lengths = sorted({len(words) for words in by_words if words[1:]}, reverse=True)
    cut = [_SEPARATORS.split(stem) for stem in stems]
    for parts in cut if lengths else ():
        folded = tuple(part.casefold() for part in parts)
        spans = (slice(start, start + n) for n in lengths for start in range(len(parts) - n + 1))
        if span := next((span for span in spans if folded[span] in by_words), None):
            parts[span] = [by_words[folded[span]]]
    return cut


def _name_parts(fields: list[list[str]], classes: set[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each part of the names, each run of parts from the start, and the pieces of a part."""
    width = min(int(np.quantile(list(map(len, fields)), 1 - _MOST, method="higher")), _MOST_PARTS)
    is_class = []
    for place in range(width):
        yield f"{_NAME_PART} {place + 1}", (parts := _each(fields, place))
        is_class.append(set(parts) - {""} <= classes)
        cut = {part: _PIECE.findall(part) for part in set(parts)}
        count, times = Counter(len(cut[part]) for part in parts).most_common(1)[0]
        for piece in range(count) if count > 1 and times >= _MOST * len(parts) else ():
            yield (
                f"{_NAME_PART} {place + 1}.{piece + 1}",
                _each([cut[part] for part in parts], piece),
            )
        if 0 < place < _MOST_FROM_END and len(set(map(len, fields))) > 1:
            yield (
                f"{_NAME_PART} {place + 1} from the end",
                _each([own[::-1] for own in fields], place),
            )
    # The class is no part of an id: 7_jackson and 8_jackson are one speaker.
    bare = [[part for p, part in enumerate(own) if p >= width or not is_class[p]] for own in fields]
    for count in range(2, width - sum(is_class) - 1):
        runs = ["_".join(own[:count]) for own in bare]
        yield f"{_NAME_PART}s 1 to {count + sum(is_class[:count])}", runs
    yield NAME_START, ["_".join(own[:-1]) for own in bare]


def _each(names: list[list[str]], place: int) -> list[str]:
    return [parts[place] if place < len(parts) else "" for parts in names]
