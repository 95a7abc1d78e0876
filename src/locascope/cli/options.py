"""Arguments that several commands share."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from locascope.support.errors import check_choice
from locascope.support.files import json_digest, make_output_folder, write_text

KINDS = (
    "duplicates",
    "groups",
    "region",
    "attribute",
    "shift",
    "metadata",
    "color",
    "labels",
    "tags",
)

DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A path, cifar10, cifar100 or hf:OWNER/NAME.")
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="DIR", help="The output folder.")
]
Device = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:N or mps. By default the first at hand.")
]
Size = Annotated[
    str, typer.Option(help="The side to work at, one for each axis as in 32x64, or native.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
FailOn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND", help=f"Exit with 1 if it is found: {', '.join(KINDS)}, or any. Repeat it."
    ),
]
AdjustFor = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help=(
            "A column, a phrase as in 'text:dark fur', background, frames, marks, metadata, color "
            "or none. Repeat it. By default every confounder that is found, but for color."
        ),
    ),
]
Fit = Annotated[
    str, typer.Option(help="resize the image, or crop its centre to keep fine texture.")
]


def _reading_options(
    *,
    labels: Annotated[
        str | None,
        typer.Option(
            help="A table or array of labels; or folders, subfolders, names or annotations."
        ),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            help="The label's column, repeated for several; or one label against the rest."
        ),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            help="What stays on one side: a column, folder, or none. By default it is found."
        ),
    ] = None,
    numeric: Annotated[
        bool | None, typer.Option("--numeric/--classes", help="What numbers as labels are.")
    ] = None,
    tags: Annotated[
        bool, typer.Option("--tags", help="A sample has any number of labels, where it is unclear.")
    ] = False,
    channel: Annotated[
        list[str] | None,
        typer.Option(help="A channel of signals to learn from, by name or place. Repeat it."),
    ] = None,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="List unreadable images and go on.")
    ] = False,
    axes: Annotated[
        int | None,
        typer.Option(help="1 for signals, 2 for images, 3 for volumes, 0 for rows of features."),
    ] = None,
    window: Annotated[
        str | None, typer.Option(help="Cut recordings to this length: 2s, or a number of values.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(help="In hertz, where the files do not say.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="Of tables, such as cp1252. By default it is detected.")
    ] = None,
) -> None:
    """Only its signature is used."""


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `load_data`, which it receives as `**reading`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    reading = inspect.signature(_reading_options).parameters.values()
    parameters = [*own, *reading]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def failing_on(kinds: list[str] | None) -> Callable[[Iterable[Mapping[str, Any]]], None]:
    """Check the kinds before any work, and return what ends the command if a check found one."""
    for kind in kinds or ():
        check_choice("kind for --fail-on", kind, (*KINDS, "any"))

    def judge(checks: Iterable[Mapping[str, Any]]) -> None:
        found = {check["kind"] for check in checks if check["outcome"] == "found"}
        if failed := found & set(kinds or ()) or ("any" in (kinds or ()) and found - {"labels"}):
            print(f"Found: {', '.join(sorted(failed))}.", file=sys.stderr)
            raise typer.Exit(1)

    return judge


def default_output(*parts: str, only_look: bool = False) -> Path:
    """Return a folder under `runs/` that is named after what goes in it.

    If other data of the same name was there first, the name gets a suffix.
    """
    stems = [Path(part).absolute().name.removesuffix(".toml") for part in parts]
    folder = Path("runs", re.sub(r"[^\w.-]+", "-", "-".join(stems)))
    # Relative, so that a project can be moved.
    paths = (Path(part).absolute() for part in parts if Path(part).exists())
    places = [os.path.relpath(p) if p.anchor == Path.cwd().anchor else str(p) for p in paths]
    claim, digest = folder.with_name(f".{folder.name}.source"), json_digest(places)
    if not places or (only_look and not claim.exists()):
        return folder
    if not claim.exists():
        make_output_folder(folder.parent)
        write_text(claim, digest)
    return (
        folder if claim.read_text() == digest else folder.with_name(f"{folder.name}-{digest[:6]}")
    )
