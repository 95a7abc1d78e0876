"""Tags in one cell: as a list, or as text whose whole column shows what sets them apart."""

import ast
import itertools
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from statistics import fmean
from typing import Any

from locascope.data.target import SEPARATOR
from locascope.support.errors import InputError

_MARKS = (SEPARATOR, ";", ",", "+", "/", " ")  # Those later are likelier to be part of a name.
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_MOST_COMPARED = 400  # Cells that are each compared with all others.


def tags_in(cell: str) -> frozenset[str]:
    """Read one cell that is known to hold tags, without the rest of its column."""
    listed = entries_of(cell, needs_quotes=True)
    return frozenset(cut(cell, SEPARATOR) if listed is None else listed)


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
    return tuple(cut(inside, " " if re.fullmatch(r"[\d\s.e+-]*", inside) else ","))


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


def cut(cell: str, mark: str) -> list[str]:
    return [part.strip() for part in cell.split(None if mark == " " else mark) if part.strip()]


def separator_of(
    cells: Collection[str], kind: str | None, singled: str | None, *, is_headed: bool
) -> str | None:
    """Return the mark between the tags of a cell, judging by all the distinct `cells`.

    `singled` is a label that is known to be there. The column `is_headed` as one of tags, or not.
    """
    marks = [m for m in _MARKS if any(m in cell and len(cut(cell, m)) > 1 for cell in cells)]
    if kind == "classes" and singled is None:
        return None
    if SEPARATOR in marks:
        return SEPARATOR
    if singled is not None and singled not in cells:
        return next((m for m in marks if any(singled in cut(cell, m) for cell in cells)), None)
    for mark in () if kind in ("classes", "numbers") else marks:
        are_tags = _are_tags([cut(cell, mark) for cell in cells], mark, is_headed=is_headed)
        is_told = kind == "tags" or is_headed
        if are_tags or (are_tags is None and is_told) or (kind == "tags" and mark not in "+/"):
            return mark
        if are_tags is None:
            example = max(cells, key=lambda cell: len(cut(cell, mark)))
            raise InputError(
                f"A label such as {example!r} could be one name or several labels. Say --classes "
                "or --tags (numeric=False or tags=True in Python), or write tags as a|b."
            )
    return None


def _are_tags(cells: list[list[str]], mark: str, *, is_headed: bool) -> bool | None:
    """Say whether the parts of cells come and go freely, as tags do. None means that it is unclear.

    The words of names do not: `golden` comes only before `retriever`, and never alone.
    """
    sets, several = set(map(frozenset, cells)), [parts for parts in cells if len(parts) > 1]
    alone = {parts[0] for parts in cells if len(parts) == 1}
    spread = Counter(part for found in sets for part in found)
    if all(part.isdecimal() for part in spread) and mark not in "+/":
        return len(set(map(len, cells))) > 1 or set(spread) <= {"0", "1"} or None
    if any(len(set(parts)) < len(parts) for parts in several):  # As in the Gleason score 3+3.
        return False
    # One `sea lion` among a hundred names, beside `sea` and `lion`, shows nothing.
    if fmean(map(alone.issuperset, several)) >= 0.8 and len(spread) < 10 * len(several) + 10:
        return True
    some = map(set, several[:: len(several) // _MOST_COMPARED + 1])
    nested = fmean(any(other < parts or other > parts for other in sets) for parts in some)
    reused = fmean(spread[part] > 1 for parts in several for part in parts)
    roaming = {parts[0] for parts in several} & {parts[-1] for parts in several}
    is_free = reused > 0.7 and (nested >= 0.5 or 3 * len(roaming) >= len(spread))
    if mark in ";," or is_headed:
        if is_free or (nested >= 0.5 and reused > 0.5):
            return True
        return None if nested >= 0.5 or reused > 0.9 else False
    is_rich = len(sets) >= len(spread) and (max(map(len, several)) > 2 or bool(roaming))
    if is_free and is_rich and nested >= 0.75 and not _has_fixed_pair(several, spread):
        return True
    has_noun = max(spread.values()) == len(sets)  # As every name of a set of leaves has `leaf`.
    return None if is_free and not has_noun else False


def _has_fixed_pair(several: list[list[str]], spread: Mapping[str, int]) -> bool:
    """Say whether two words only ever come together, and so may be one tag's name."""
    distinct = {frozenset(parts): parts for parts in several}.values()
    pairs = Counter(pair for parts in distinct for pair in itertools.pairwise(parts))
    return any(count > 1 and spread[a] == spread[b] == count for (a, b), count in pairs.items())
