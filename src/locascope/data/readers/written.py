"""What a table states by being one that locascope or an annotation tool has written."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from locascope.data.readers import exports
from locascope.data.readers.columns import NotALabelTableError, Role
from locascope.data.readers.table_text import ParsedTable
from locascope.data.reviewed import FIRST_LABEL, FIRST_SPLIT
from locascope.data.target import SEPARATOR
from locascope.support.errors import InputError
from locascope.support.text import listed

# What `files.csv` adds to a table. The later ones came with `MADE_SPLIT`.
MADE_SPLIT, LABEL_KIND, GIVEN = "made_split", "label_kind", " (given)"
_FINDINGS = ("problems", "partner", "doubt", "suggested")
_LATER = ("weight", "unchecked", "has_mark", "has_frame", "background_like", "color_like")
_OF_LABELS = (FIRST_LABEL, FIRST_SPLIT, LABEL_KIND)
OWN_COLUMNS = (*_FINDINGS, *_LATER, MADE_SPLIT, *_OF_LABELS)
RESERVED = ("file", "split", "group", "start", "end", *OWN_COLUMNS)  # No target can be called so.

_OF_ANSWERS = ("predicted", "probability", "problem", "familiar", "to_label")  # From `predict`.
_KINDS = ("classes", "tags", "numbers")


@dataclass(frozen=True)
class Stated:
    """The `roles` of some columns, and the `kind` of label.

    Attributes:
        is_partial: a row without a label is one that nobody has labelled yet, and no fault.
        counts_values: `start` and `end` do.
    """

    roles: dict[int, Role] = field(default_factory=dict)
    kind: str | None = None
    is_partial: bool = False
    counts_values: bool = False


def is_answers(header: Sequence[str]) -> bool:
    """Say whether `predict` wrote the table."""
    return {"predicted", "probability"} <= set(header) or {"to_label", "problem"} <= set(header)


def answer_labels(header: Sequence[str]) -> list[str]:
    """Return the headings of the labels that were added to it: one, or one for each target."""
    names = [h.removeprefix("predicted ") for h in header if h.startswith("predicted ")]
    headings = [name + GIVEN if name + GIVEN in header else name for name in names]
    found = headings if names and set(headings) <= set(header) else ["label"]
    return found if set(found) <= set(header) else []


def stated_by(table: ParsedTable) -> Stated:
    header = table.header
    if exports.is_label_studios(header):
        return Stated(_written(table, exports.BOOKKEEPING), is_partial=True)
    if is_answers(header):
        return _of_answers(table)
    added = [*(_FINDINGS if set(_FINDINGS) <= set(header) else ())]
    added += OWN_COLUMNS if MADE_SPLIT in header else _OF_LABELS if LABEL_KIND in header else ()
    roles = _written(table, added)
    if header[0] == "file" and "split,group" in ",".join(header) and "split" in header:
        between = [c for c in range(1, header.index("split")) if c not in roles]
        if added or "label" not in header:
            roles |= dict.fromkeys(between, Role.LABEL)
    return Stated(roles, _stated_kind(table), table.is_export, counts_values=bool(added))


def _written(table: ParsedTable, names: Sequence[str]) -> dict[int, Role]:
    return {
        column: Role.WRITTEN
        for column, heading in enumerate(table.header)
        if heading in names and column != table.file_column
    }


def _stated_kind(table: ParsedTable) -> str | None:
    if LABEL_KIND not in table.header:
        return None
    kinds = {cell.strip() for cell in table.cells(table.header.index(LABEL_KIND))} - {""}
    if len(kinds) > 1 or not kinds <= set(_KINDS):
        raise InputError(
            f"{table.path} has {listed(sorted(kinds))} as its {LABEL_KIND}. Give all rows the "
            f"same one of {listed(_KINDS)}."
        )
    return next(iter(kinds), None)


def _of_answers(table: ParsedTable) -> Stated:
    """Its columns `p_NAME` say how the model's classes or tags are spelt."""
    header, kind = table.header, _stated_kind(table)
    if not (columns := list(map(header.index, answer_labels(header)))):
        raise NotALabelTableError(
            f"{table.path} holds answers but no labels. Add a column called label."
        )
    names = {heading[2:] for heading in header if heading.startswith("p_")}
    added = [
        h for h in header if h in (*_OF_ANSWERS, *_OF_LABELS) or h.startswith(("p_", "predicted"))
    ]
    labels = set(table.cells(columns[0])) - {""}
    answers = set(table.cells(header.index("predicted"))) if "predicted" in header else set()
    if names and not kind:
        is_tagged = any(SEPARATOR in cell for cell in (labels | answers) - names)
        kind = "tags" if is_tagged else "classes" if labels <= names else None
    roles = _written(table, added) | dict.fromkeys(columns, Role.LABEL)
    return Stated(roles, kind, is_partial=True, counts_values=True)
