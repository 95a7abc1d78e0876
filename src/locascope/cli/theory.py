"""`theory toeplitz` and `theory functions`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from locascope.cli.options import Device, Output, default_output
from locascope.cli.printing import show_ending, show_table

if TYPE_CHECKING:
    from locascope.runs.results import Results

Epochs = Annotated[int, typer.Option(help="For each run.")]
Seeds = Annotated[int, typer.Option(help="How many times to repeat it all.")]


def toeplitz(
    data: Annotated[
        str, typer.Option(help="A path, cifar10, cifar100 or hf:OWNER/NAME.")
    ] = "cifar10",
    output: Output = None,
    epochs: Epochs = 4,
    seeds: Seeds = 1,
    device: Device = None,
) -> None:
    """Appendix D: see whether SGD prunes non-local weights."""
    from locascope.theory.toeplitz import toeplitz as run

    folder = output or default_output("toeplitz")
    _finish(run(data, folder, epochs=epochs, seeds=seeds, device=device))


def functions(
    output: Output = None,
    epochs: Epochs = 16,
    seeds: Seeds = 2,
    device: Annotated[str, typer.Option(help="Networks this small are quickest on cpu.")] = "cpu",
    data: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Figure 1: fit global, order-1 and binary-tree functions with three kinds of network."""
    from locascope.progress import say
    from locascope.theory.functions import functions as run

    if data is not None:
        say("This experiment generates its own data, so --data is not used.")
    _finish(run(output or default_output("functions"), epochs=epochs, seeds=seeds, device=device))


def redraw(folder: Path) -> None:
    from locascope.theory.folder import read_record
    from locascope.theory.functions_report import write_functions_report
    from locascope.theory.toeplitz_report import write_toeplitz_report

    is_toeplitz = read_record(folder)["experiment"] == "toeplitz"
    _show((write_toeplitz_report if is_toeplitz else write_functions_report)(folder))


def _finish(results: "Results") -> None:
    _show(results)
    if any(run.state != "done" for run in results.runs):
        raise typer.Exit(1)


def _show(results: "Results") -> None:
    from locascope.theory.functions_report import error_table
    from locascope.theory.toeplitz_report import norm_table

    show_table((norm_table if "toeplitz" in results.manifest.networks else error_table)(results))
    show_ending(results)
