"""A report as one HTML file that needs no network. All text in it is escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from locascope.reporting.tables import Table
from locascope.support.files import write_text
from locascope.version import __version__


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str

    @property
    def uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Notice:
    """Text that must not be missed: an `answer` or a `warning`."""

    text: str
    kind: str = "warning"


@dataclass(frozen=True)
class Gallery:
    """Rows of pictures, each under its label."""

    rows: list[Picture]
    caption: str = ""


@dataclass(frozen=True)
class Checklist:
    """A line for each check: its outcome, its title and a sentence."""

    lines: list[tuple[str, str, str]]


@dataclass(frozen=True)
class Heat:
    """Small tables side by side, whose cells are shaded by (rows, columns) numbers from 0 to 1."""

    tables: list[tuple[Table, list[list[float]]]]
    caption: str


@dataclass(frozen=True)
class Code:
    text: str


# A plain text is a paragraph.
Block = str | list[str] | Notice | Picture | Table | Gallery | Checklist | Heat | Code
Section = tuple[str, Sequence[Block]]  # The heading may be empty.

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("locascope.reporting"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["kind"] = lambda block: type(block).__name__


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    page = _TEMPLATES.get_template("page.html")
    write_text(path, page.render(title=title, sections=sections, version=__version__))
