"""Which columns name things whose samples must stay on one side of a split.

A group is a patient, a lesion or a video. A site or a sex is an attribute, and clusters nothing.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from locascope.data.labels import CLASS_WORDS, QUANTITY_WORDS
from locascope.data.source import split_named, words_of
from locascope.support.errors import InputError, check_choice
from locascope.support.text import listed

Columns = Mapping[str, np.ndarray]  # (N,) texts each, empty where a sample has no value.

FOLDERS = ("folder", "subfolder")
NAME_START = "start of the name"

GROUP_WORDS = {"group", "patient", "scene", "subject"}
THING_WORDS = GROUP_WORDS | {
    *["video", "lesion", "slide", "case", "series", "clip", "recording", "participant"]
}
PLACE_WORDS = {
    *["site", "hospital", "institution", "centre", "center", "clinic", "lab", "domain"],
    *["scanner", "device"],
}
_ATTRIBUTE_WORDS = {
    *PLACE_WORDS | CLASS_WORDS | QUANTITY_WORDS,
    *["sex", "gender", "race", "ethnicity", "country", "region", "location", "localization"],
    *["camera", "source", "view", "modality", "type", "grade", "stage", "status"],
    *["width", "height", "size", "fold", "dataset", "mm", "cm", "kg"],
}
_LEAST_GROUPS, _LEAST_PURITY = 5, 0.7


def path_columns(ids: Sequence[str], classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Return what paths say besides the class and the split: folders, and the parts of names."""
    paths, known = [name.rpartition("/") for name in ids], set(classes)
    inner = {
        folder: [part for part in folder.split("/") if part not in known and not split_named(part)]
        for folder in {path[0] for path in paths}
    }
    shared = set.intersection(*map(set, inner.values()))
    inner = {f: [part for part in parts if part not in shared] for f, parts in inner.items()}
    stems = [name.partition(".nii")[0].rpartition(".")[0] for *_, name in paths]
    fields = [re.split(r"[\s_.-]+", stem) for stem in stems]
    columns = {
        FOLDERS[0]: ["/".join(inner[path[0]][:1]) for path in paths],
        FOLDERS[1]: ["/".join(inner[p[0]]) if inner[p[0]][1:] else "" for p in paths],
    }
    if len(widths := set(map(len, fields))) == 1 and 1 < (width := widths.pop()) <= 6:
        columns |= {f"name part {n + 1}": [parts[n] for parts in fields] for n in range(width - 1)}
    # What comes before a running number, as in P17_slice3.
    bare = ("_".join(part for part in parts if part not in known) for parts in fields)
    starts = (re.fullmatch(r"(.*\d.*?)_[^\W\d_]*\(?\d+\)?", stem) for stem in bare)
    columns[NAME_START] = [start[1] if start else "" for start in starts]
    return {name: np.array(values) for name, values in columns.items() if len(set(values)) > 1}


def is_from_name(column: str) -> bool:
    return column == NAME_START or column.startswith("name part ")


def group_columns(columns: Columns, strata: np.ndarray, asked: str | None) -> list[str]:
    """`strata` are the (N,) classes. `asked` is a column, or `none`."""
    if asked is None:
        found = [name for name, values in columns.items() if _are_groups(name, values, strata)]
        return [name for name in found if not is_from_name(name)] or found[-1:]
    if asked == "none":
        return []
    if not columns:
        raise InputError(f"The data has no groups called {asked!r}. Give them in a table.")
    asked = {name.casefold(): name for name in columns}.get(asked.casefold(), asked)
    check_choice("column", asked, columns)
    return [asked]


def groups_note(names: list[str], count: int) -> str:
    return (
        f"Samples that share a value of {listed(map(repr, names))} are kept on one side, in "
        f"{count:,} groups (--group none turns that off)."
    )


def _are_groups(name: str, values: np.ndarray, strata: np.ndarray) -> bool:
    has_value = values != ""
    distinct, numbers = np.unique(values[has_value], return_inverse=True)
    repeats, classes = len(numbers) - len(distinct), len(np.unique(strata))
    if not repeats or (is_from_name(name) and has_value.mean() < 0.8):
        return False
    words, purity = set(words_of(name)), _purity(numbers, strata[has_value])
    if name in FOLDERS or is_from_name(name):  # Their values say what they are, as video3 does.
        words = set.intersection(*(set(words_of(re.sub(r"\d", " ", v))) for v in distinct[:50]))
    elif words - {"id"} and words - {"id"} <= GROUP_WORDS:
        is_the_label = len(distinct) <= classes and purity == 1 and has_value.all()
        return not is_the_label and (len(distinct) > 1 or not has_value.all())
    # Neither a measurement nor a sentence is an id.
    if words & _ATTRIBUTE_WORDS or any(
        re.fullmatch(r"-?\d*\.\d+|(\S+ ){4}.*", v) for v in distinct[:50]
    ):
        return False
    if words & THING_WORDS or (name in FOLDERS and len(distinct) >= 4 * _LEAST_GROUPS):
        return len(distinct) >= _LEAST_GROUPS
    is_many = len(distinct) >= max(_LEAST_GROUPS, (5 if is_from_name(name) else 2.5) * classes)
    return is_many and repeats >= max(_LEAST_GROUPS, 0.02 * len(values)) and purity >= _LEAST_PURITY


def _purity(numbers: np.ndarray, strata: np.ndarray) -> float:
    """Return how often two samples of one value share a class: 0 as by chance, and 1 always."""

    def pairs(keys: np.ndarray) -> float:
        counts = np.unique(keys, return_counts=True)[1]
        return float(counts @ (counts - 1))

    chance = pairs(strata) / (len(strata) * (len(strata) - 1))
    agreeing = pairs(numbers * (strata.max() + 1) + strata) / pairs(numbers)
    return (agreeing - chance) / (1 - chance) if chance < 1 else 1.0
