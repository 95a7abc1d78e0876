"""What became of every file, row, column, channel and second of a source."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

from locascope.support.text import listed

KINDS = ("files", "arrays", "rows", "columns", "channels", "time", "samples")
UNLABELLED, REPEATED = "as unlabelled", "as repeats of another"

_MOST_NAMES = 1000


class Entry(NamedTuple):
    """So many things of one kind, which are used in a `role` or left out for that reason.

    Attributes:
        names: of the first of them, where they have any.
        unit: of a `count` of time: `s`, or `values` where the rate is unknown.
        note: what every command says of them, if anything.
    """

    kind: str
    is_used: bool
    role: str
    count: float  # type: ignore[assignment]
    names: list[str]
    unit: str = ""
    note: str = ""


def used(kind: str, role: str, things: Collection[str] | float, unit: str = "") -> list[Entry]:
    """`things` are names or a count. No things make no entry."""
    names = list(islice(things, _MOST_NAMES)) if isinstance(things, Collection) else []
    count = len(things) if isinstance(things, Collection) else things
    return [Entry(kind, True, role, count, names, unit)] if count else []


def left_out(
    kind: str, reason: str, things: Collection[str] | float, unit: str = "", note: str | None = None
) -> list[Entry]:
    """`reason` follows "Left out, ". That is its `note` by default. An empty one is not said."""
    if note is None:
        which = (
            listed(things, 8 if kind in ("columns", "channels") else 3)
            if isinstance(things, Collection)
            else f"{things:,}"
        )
        note = f"Left out, {reason}: {which}."
    return [entry._replace(is_used=False, note=note) for entry in used(kind, reason, things, unit)]


def notes_in(account: Iterable[Entry]) -> list[str]:
    return [entry.note for entry in account if entry.note]
