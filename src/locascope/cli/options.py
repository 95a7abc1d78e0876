"""Arguments that several commands share."""

import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from locascope.support.files import json_digest, make_output_folder, write_text

DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A path, cifar10, cifar100 or hf:OWNER/NAME.")
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="DIR", help="The output folder.")
]
Device = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:N or mps. By default the first at hand.")
]
Size = Annotated[str, typer.Option(help="The side to work at, HEIGHTxWIDTH, or native.")]
Fit = Annotated[
    str, typer.Option(help="resize the image, or crop its centre to keep fine texture.")
]


def _reading_options(
    *,
    labels: Annotated[
        str | None, typer.Option(help="A table or array of labels; or folders, or names.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="The label's column. Repeat it for several targets.")
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(help="A column, such as patient, or folder: not to be split apart."),
    ] = None,
    numeric: Annotated[
        bool | None, typer.Option("--numeric/--classes", help="What numbers as labels are.")
    ] = None,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="List unreadable images and go on.")
    ] = False,
) -> None:
    """Only its signature is used."""


def with_reading_options(command: Callable[..., None], without: str = "") -> Callable[..., None]:
    """Give a command the options of `load_data`, which it receives as `**reading`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    reading = inspect.signature(_reading_options).parameters.values()
    parameters = [*own, *(parameter for parameter in reading if parameter.name != without)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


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
