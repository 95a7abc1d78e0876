"""Choosing the label, group and split columns of a table or a Parquet file."""

from collections.abc import Iterable, Sequence

from locascope.data.headings import GROUP_WORDS
from locascope.data.labels import CLASS_WORDS
from locascope.data.source import words_of
from locascope.support.errors import check_choice

LABEL_WORDS = CLASS_WORDS | {"target", "y"}
_SPLIT_WORDS = {"split", "set", "subset", "partition", "usage"}


def named_column(name: str, header: Sequence[str]) -> int:
    by_folded = {heading.casefold(): heading for heading in header}
    name = name if name in header else by_folded.get(name.casefold(), name)
    check_choice("column", name, header)
    return header.index(name)


def asked_columns(names: Sequence[str], header: Sequence[str], cells: Iterable[str]) -> list[int]:
    """A name that is no heading but is among the `cells` is a label to set against the rest."""
    known = {heading.casefold() for heading in header}
    others = [name for name in names if name.casefold() not in known]
    is_label = others and any(others[0] in cell for cell in cells)
    return [named_column(name, header) for name in names if not (is_label and name == others[0])]


def label_columns(header: Sequence[str], free: Sequence[int]) -> list[int]:
    """Return the columns among `free` whose headings say "label", the plainest ones only."""
    words = {column: set(words_of(header[column])) for column in free}
    for fits in (
        lambda found: found == {"label"},
        lambda found: found and found <= LABEL_WORDS,
        lambda found: found & LABEL_WORDS and "name" in found,
        lambda found: found & LABEL_WORDS,
    ):
        if columns := [column for column in free if fits(words[column])]:
            return columns
    return []


def group_column(header: Sequence[str], free: Sequence[int], asked: str | None) -> int | None:
    """Return a column that is no label, since it is meant for groups."""
    if asked in header:
        return header.index(asked)
    return _column_called(header, free, GROUP_WORDS) if len(free) > 1 else None


def split_column(header: Sequence[str], free: Sequence[int]) -> int | None:
    return _column_called(header, free, _SPLIT_WORDS) if len(free) > 1 else None


def _column_called(header: Sequence[str], free: Sequence[int], words: set[str]) -> int | None:
    for column in free:
        found = set(words_of(header[column])) - {"id"}
        if found and found <= words:
            return column
    return None
