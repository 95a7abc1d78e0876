"""What became of every file, row, column, channel and second, as one small table."""

from collections.abc import Mapping, Sequence
from typing import Any

from locascope.data.account import KINDS
from locascope.data.dataset import Dataset
from locascope.reporting.tables import Table
from locascope.support.text import duration, listed, shortened

_NAMED, _LONGEST_NAME = 4, 40


def account_rows(dataset: Dataset) -> list[dict[str, Any]]:
    """Return plain data, by kind and with what is used first.

    Each row has `kind`, `used`, `role` (or the reason for leaving out), `count`, the `unit` of a
    count of time, and the `names` of up to a thousand.
    """
    entries = sorted(
        dataset.account, key=lambda entry: (KINDS.index(entry.kind), not entry.is_used)
    )
    return [
        {
            "kind": entry.kind,
            "used": entry.is_used,
            "role": entry.role,
            "count": entry.count,
            "unit": entry.unit,
            "names": list(entry.names),
        }
        for entry in entries
    ]


def account_table(rows: Sequence[Mapping[str, Any]]) -> Table:
    cells = [
        [
            row["kind"].capitalize(),
            _amount(row["count"], row["unit"]),
            f"{'Used' if row['used'] else 'Left out,'} {row['role']}",
            _examples(row["names"]),
        ]
        for row in rows
    ]
    return Table("What was read", ["What", "Amount", "Role", "Such as"], cells)


def _amount(count: float, unit: str) -> str:
    if unit == "s":
        return duration(count) if count >= 10 else f"{count:.2g} s"
    return f"{count:,.0f} {unit}".strip()


def _examples(names: Sequence[str]) -> str:
    return listed(shortened(name, _LONGEST_NAME) for name in names[:_NAMED])
