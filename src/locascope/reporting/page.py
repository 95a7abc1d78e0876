"""A report as one HTML file that needs no network. All text in it is escaped."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import ClassVar

import jinja2

from locascope.reporting.opening import Opening
from locascope.reporting.review import REVIEW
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


@dataclass(frozen=True)
class Scripted:
    """A part of the page that scripts draw from a `content`. A page can have one of these."""

    content: bytes

    template: ClassVar[str]
    scripts: ClassVar[tuple[str, ...]]  # They share one scope, in this order.

    @property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()


_SHARED = ("dom", "csv", "target", "decisions", "confirm", "saving", "figures", "picker")


class FileReview(Scripted):
    """The content is what `Review.write` stored."""

    template = "review.html"
    scripts = (*_SHARED, "table", "cards", "filters", "proposals", "remedies", "relabel", "review")


class FileLabelling(Scripted):
    """`labelling_block` makes one."""

    template = "labelling.html"
    scripts = (*_SHARED, "labelling")


# A plain text is a paragraph.
Block = (
    str
    | list[str]
    | Notice
    | Picture
    | Table
    | Gallery
    | Checklist
    | Heat
    | Code
    | Opening
    | Scripted
)
Section = tuple[str, Sequence[Block]]  # The heading may be empty.

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("locascope.reporting"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["kind"] = lambda block: type(block).__name__


def review_blocks(folder: Path) -> list[Block]:
    """A folder of an earlier format, or of a probe that was cut short, has no review."""
    return [FileReview(path.read_bytes())] if (path := folder / REVIEW).exists() else []


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    """The browser is told to run no script but this one, which it knows by its digest."""
    script = digest = ""
    if scripted := [b for _, blocks in sections for b in blocks if isinstance(b, Scripted)]:
        (block,) = scripted
        folder = resources.files("locascope.reporting") / "scripts"
        script = "".join((folder / f"{name}.js").read_text("utf-8") for name in block.scripts)
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"title": title, "sections": sections, "script": script, "digest": digest}
    write_text(path, _TEMPLATES.get_template("page.html").render(parts, version=__version__))


def notebook_html(opening: Opening, report: Path, *more: str | Picture) -> str:
    """Return what a notebook shows of a result."""
    return _TEMPLATES.get_template("notebook.html").render(block=opening, more=more, report=report)
