"""A table of text, for the terminal and the report alike."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]
