"""The files of one run, and the state that they show. Nothing here needs torch."""

import os
import socket
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from locascope.support.files import is_alive, patiently, read_arrays, read_json, write_json

STATES = ("done", "running", "paused", "waiting", "failed", "diverged")
SETTLED = ("done", "diverged")  # Running these again would change nothing.

_SILENCE_SECONDS = 300  # A run on another machine that is silent for longer has stopped.


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, output: Path, name: str) -> "RunFolder":
        return cls(output / "runs" / name)

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def filters(self) -> Path:
        return self.path / "filters.safetensors"

    def read(self, stem: str) -> dict[str, Any] | None:
        """Return `spec`, `result`, `failure` or `progress`, or None if missing or damaged."""
        try:
            record = read_json(self.path / f"{stem}.json")
        except (FileNotFoundError, ValueError):
            return None
        return record if isinstance(record, dict) else None

    def scores(self) -> dict[str, Any]:
        """Return the arrays of a finished run: `scores`, and since format 2 `predictions`."""
        return read_arrays(self.path / "scores.npz")

    def write(self, stem: str, record: dict[str, Any]) -> None:
        write_json(self.path / f"{stem}.json", record)

    def remove(self, stem: str) -> None:
        patiently(partial((self.path / f"{stem}.json").unlink, missing_ok=True))

    def report_progress(self, share: float) -> None:
        self.write("progress", {"share": share, "host": socket.gethostname(), "pid": os.getpid()})

    def state(self) -> str:
        if self.read("result") is not None:
            return "done"
        if self._is_running():
            return "running"
        if failure := self.read("failure"):
            return "diverged" if failure["kind"] == "diverged" else "failed"
        return "paused" if self.checkpoint.exists() else "waiting"

    def was_killed(self) -> bool:
        """Say whether a process died in this run. If the run was the cause, it should go last."""
        return self.read("progress") is not None and not self._is_running()

    def tidy(self) -> None:
        """Once the run is settled, remove its checkpoint and what killed writers left behind."""
        for leftover in (self.checkpoint, self.path / "progress.json", *self.path.glob(".*tmp*")):
            patiently(partial(leftover.unlink, missing_ok=True))

    def _is_running(self) -> bool:
        if (progress := self.read("progress")) is None:
            return False
        try:
            if not is_alive(progress["host"], progress["pid"]):
                return False
            return time.time() - (self.path / "progress.json").stat().st_mtime < _SILENCE_SECONDS
        except (KeyError, FileNotFoundError):
            return False
