"""The `locascope` command."""

import functools
import gc
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from locascope.cli import folders, images, models, questions, studies, theory
from locascope.paper.theory.catalogue import EXPERIMENTS
from locascope.support.errors import InputError
from locascope.version import __version__

app = typer.Typer(
    help="Say whether a score is real, what a label rests on, and what a model relies on.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"locascope {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def _with_exit_status(command: Callable[..., None]) -> Callable[..., None]:
    """Turn what a user can mend into one message and an exit status."""

    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            return command(**arguments)
        except InputError as error:
            message, status = f"Error: {error}", error.exit_status
        except KeyboardInterrupt as stop:
            message = "Stopped. The same command goes on from where this one was."
            status = 128 + getattr(stop, "number", 2)
        except BrokenPipeError:
            raise
        except OSError as error:
            message, status = f"Error: {error}. Mend that and run again; finished work is kept.", 1
        print(message, file=sys.stderr)
        raise typer.Exit(status)

    return guarded


for _command in (
    questions.demo,
    questions.probe,
    models.fit,
    models.predict,
    models.evaluate,
    studies.run,
    folders.status,
    folders.report,
    images.inspect,
    images.scramble,
    images.render,
    questions.audit,
):
    app.command()(_with_exit_status(_command))

_theory = typer.Typer(help="Run one of the paper's theory experiments.", no_args_is_help=True)
for _name, _usual in EXPERIMENTS.items():
    _theory.command(_name, help=_usual.about)(_with_exit_status(theory.command_for(_name, _usual)))
app.add_typer(_theory, name="theory")


def main() -> None:
    # Importing torch makes so many objects that looking for garbage among them takes a second.
    gc.set_threshold(50_000)
    try:
        app(prog_name="locascope")
    finally:
        gc.freeze()
