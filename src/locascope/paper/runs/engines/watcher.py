"""Showing how runs go. It reads the output folder, so it is the same for every engine."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from locascope.paper.runs.folder import RunFolder
from locascope.paper.runs.manifest import Entry
from locascope.paper.runs.results import read_run
from locascope.support.progress import progress_bar, say
from locascope.support.text import duration, metric_text

_MOST_BARS = 8


class Watcher:
    """Keeps a bar for all runs and one for each that is running, until `bars` closes."""

    def __init__(self, output: Path, entries: list[Entry], bars: ExitStack, announce: bool) -> None:
        self.output, self.total, self.announce = output, len(entries), announce
        self.open = dict.fromkeys(entries, 0.0)  # The share of each that the bar shows.
        self.advance = bars.enter_context(progress_bar("All runs", len(entries)))
        self.run_bars: dict[Entry, tuple[ExitStack, Callable[[float], None]]] = {}
        self.bars = bars
        self.next_look = 0.0

    def refresh(self, *, everything: bool = False) -> None:
        if (began := time.monotonic()) < self.next_look and not everything:
            return
        for entry in list(self.open):
            if RunFolder.of(self.output, entry.name).path.exists():
                self._look_at(entry)
        # Looking takes at most a fiftieth of the time, however many runs there are.
        self.next_look = began + max(0.5, 50 * (time.monotonic() - began))

    def _look_at(self, entry: Entry) -> None:
        run = read_run(self.output, entry)
        ended = run.result is not None or run.cause is not None
        share = 1.0 if ended else (run.folder.read("progress") or {}).get("share", self.open[entry])
        self.advance(share - self.open[entry])
        if entry in self.run_bars:
            self.run_bars[entry][1](share - self.open[entry])
        elif run.state == "running" and len(self.run_bars) < _MOST_BARS:
            bar = self.bars.enter_context(ExitStack())
            self.run_bars[entry] = bar, bar.enter_context(progress_bar(entry.title, 1))
            self.run_bars[entry][1](share)
        self.open[entry] = share
        if not ended:
            return
        del self.open[entry]
        if entry in self.run_bars:
            self.run_bars.pop(entry)[0].close()
        outcome = f"{run.state}: {run.cause}"
        if (result := run.result) is not None:
            value = metric_text(result["metric"], result["value"])
            outcome = f"{result['metric']} {value} in {duration(result['seconds'])}"
        if self.announce or run.cause:
            say(f"[{self.total - len(self.open)}/{self.total}] {entry.title}: {outcome}")
