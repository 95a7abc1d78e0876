"""Progress bars with time left, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

console = Console(stderr=True, markup=False, highlight=False, emoji=False)

_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeRemainingColumn(),
    TextColumn("left"),
    console=console,
    transient=True,
    refresh_per_second=2,
    speed_estimate_period=24 * 3600,
    redirect_stdout=False,
)


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar below any that are open, and yield the function that advances it."""
    outermost = not _bars.tasks and (console.is_terminal or console.is_jupyter)
    bar = _bars.add_task(description, total=total)
    if outermost:
        _bars.start()
    try:
        yield lambda amount: _bars.advance(bar, amount)
    finally:
        _bars.remove_task(bar)
        if outermost:
            _bars.stop()


@contextmanager
def quietly(is_quiet: bool = True) -> Iterator[None]:
    """Show no bar and no line within the block."""
    before, console.quiet = console.quiet, is_quiet or console.quiet
    try:
        yield
    finally:
        console.quiet = before


def say(message: str) -> None:
    """Print one line above the bars. Logs, which show no bars, get these too."""
    console.print(message, soft_wrap=True)
