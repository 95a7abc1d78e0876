"""What the paths say besides the class and the split, as columns: folders and parts of names."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from locascope.data.source import split_named

FOLDERS = ("folder", "subfolder")
NAME_START = "start of the name"

_NAME_PART = "name part"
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
    stems = [name.partition(".nii")[0].rpartition(".")[0] for *_, name in paths]
    fields = [re.split(r"[\s_.-]+", stem) for stem in stems]
    columns |= dict(_name_parts(fields, known))
    return {
        name: np.array(values, object)
        for name, values in columns.items()
        if 1 < len(set(values)) < len(values) + (name in FOLDERS)
    }


def is_from_name(column: str) -> bool:
    return column == NAME_START or column.startswith(_NAME_PART)


def is_from_path(column: str) -> bool:
    return column in FOLDERS or is_from_name(column)


def _name_parts(fields: list[list[str]], classes: set[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each part of the names, each run of parts from the start, and the pieces of a part."""
    widths = set(map(len, fields))
    for place in range(min(*widths, _MOST_PARTS)):
        parts = [own[place] for own in fields]
        yield f"{_NAME_PART} {place + 1}", parts
        pieces = [re.findall(r"\D*\d+|\D+", part) for part in parts]  # P03visit2 has two.
        if len(counts := set(map(len, pieces))) == 1 and (count := counts.pop()) > 1:
            for piece in range(count):
                yield f"{_NAME_PART} {place + 1}.{piece + 1}", [own[piece] for own in pieces]
        if 0 < place < _MOST_FROM_END and len(widths) > 1:
            yield f"{_NAME_PART} {place + 1} from the end", [own[-place - 1] for own in fields]
    # The class is no part of an id: 7_jackson and 8_jackson are one speaker.
    is_class = [all(own[p] in classes for own in fields) for p in range(min(widths))]
    bare = [
        [part for p, part in enumerate(own) if not (p < len(is_class) and is_class[p])]
        for own in fields
    ]
    for count in range(2, min(*map(len, bare), _MOST_PARTS + 1) - 1):
        yield (
            f"{_NAME_PART}s 1 to {count + sum(is_class[:count])}",
            ["_".join(own[:count]) for own in bare],
        )
    yield NAME_START, ["_".join(own[:-1]) for own in bare]
