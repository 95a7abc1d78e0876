"""Timing a whole command, as a user would meet it."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float
    lines: list[tuple[float, str]]  # Each with the seconds after which it came.

    def when(self, opening: str) -> float:
        return next(seconds for seconds, line in self.lines if line.startswith(opening))

    def line(self, opening: str) -> str:
        return next(line for _, line in reversed(self.lines) if line.startswith(opening))


def locascope_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "locascope", *map(str, arguments)]


def timed(command: list[str], **environment: str) -> Timed:
    """It starts with an empty data cache. Backbones stay in the Hub's own."""
    with tempfile.TemporaryDirectory() as cache:
        began, settings = time.monotonic(), os.environ | {"LOCASCOPE_CACHE": cache} | environment
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=settings, text=True, **pipes) as process:
            lines = [(time.monotonic() - began, line.rstrip()) for line in process.stdout]
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("\n".join(line for _, line in lines[-20:]))
        return Timed(time.monotonic() - began, usage.ru_maxrss * 1024 / 1e9, lines)
