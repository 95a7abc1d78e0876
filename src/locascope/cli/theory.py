"""`theory toeplitz` and `theory functions`."""

from typing import TYPE_CHECKING, Annotated

import typer

from locascope.cli.options import Device, Output, default_output
from locascope.cli.printing import exit_unless_done, show_ending, show_table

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
    show_toeplitz(results := run(data, folder, epochs=epochs, seeds=seeds, device=device))
    exit_unless_done(results)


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
    folder = output or default_output("functions")
    show_functions(results := run(folder, epochs=epochs, seeds=seeds, device=device))
    exit_unless_done(results)


def show_toeplitz(results: "Results") -> None:
    from locascope.theory.toeplitz_report import norm_table

    show_table(norm_table(results))
    show_ending(results)


def show_functions(results: "Results") -> None:
    from locascope.theory.functions_report import error_table

    show_table(error_table(results))
    show_ending(results)
