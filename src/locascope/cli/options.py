"""Arguments that several commands share."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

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

_READING: dict[str, tuple[Any, Any]] = {
    "labels": (
        Annotated[str | None, typer.Option(help="A table or array of labels kept apart.")],
        None,
    ),
    "label": (
        Annotated[
            list[str] | None,
            typer.Option(help="The table's label column. Repeat it for several numeric targets."),
        ],
        None,
    ),
    "group": (
        Annotated[
            str | None,
            typer.Option(
                help="A column, such as patient, whose values stay on one side of the split."
            ),
        ],
        None,
    ),
    "numeric": (
        Annotated[
            bool | None,
            typer.Option(
                "--numeric/--classes", help="What labels that are numbers mean. By default guessed."
            ),
        ],
        None,
    ),
    "skip_unreadable": (
        Annotated[
            bool,
            typer.Option(
                "--skip-unreadable", help="List unreadable images and go on without them."
            ),
        ],
        False,
    ),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `load_data`, which it receives as `**reading`."""
    signature = inspect.signature(command)
    own = [value for name, value in signature.parameters.items() if name != "reading"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in _READING.items()
    ]

    @functools.wraps(command)
    def extended(**arguments: Any) -> None:
        command(**arguments)

    extended.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    extended.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return extended


def default_output(*parts: str) -> Path:
    """Return a folder under `runs/` that is named after what goes in it."""
    stems = [Path(part).absolute().name.removesuffix(".toml") for part in parts]
    return Path("runs", re.sub(r"[^\w.-]+", "-", "-".join(stems)))
