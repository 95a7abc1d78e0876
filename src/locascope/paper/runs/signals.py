"""Turning a signal into a request to stop at the next point where a checkpoint can be made."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# SLURM warns with USR2 under submitit, and by custom with USR1.
_NAMES = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")


class Stopped(KeyboardInterrupt):
    """A signal stopped the work, and what was done is saved."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextmanager
def deferring_signals() -> Iterator[list[int]]:
    """Yield a list that gathers signals, and raise `Stopped` at the end if it has any.

    A second Ctrl-C stops at once.
    """
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise Stopped(number)
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in _NAMES if in_main_thread and hasattr(signal, name)]
    heeded = [
        number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)
    ]
    before = {number: signal.signal(number, note) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise Stopped(received[0])
