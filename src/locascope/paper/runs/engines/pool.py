"""A pool of worker processes that survives the death of one.

Workers are started as commands. `multiprocessing` would run the user's script again in each, and
could not send them a factory from a notebook.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from typing import IO

import cloudpickle

from locascope.paper.runs.engines.work import Parcel, check_portable, python_path
from locascope.paper.runs.execute import record_failure
from locascope.paper.runs.signals import Stopped, deferring_signals


def run_pool(parcels: list[Parcel], devices: list[str], refresh: Callable[[], None]) -> None:
    check_portable(parcels)
    waiting = deque(sorted(parcels, key=lambda parcel: parcel.folder.state() == "running"))
    workers = [_Worker(device, parcels[0].threads) for device in devices[: len(parcels)]]
    with deferring_signals() as signals, ThreadPoolExecutor(len(workers)) as threads:
        try:
            serving = [threads.submit(worker.serve, waiting) for worker in workers]
            while wait(serving, timeout=0.25).not_done and not signals:
                refresh()
        finally:
            for worker in workers:
                worker.dismiss()
    for future in serving:
        future.result()


class _Worker:
    def __init__(self, device: str, threads: int) -> None:
        self.device, self.dismissed = device, False
        self.environment = os.environ | {
            "PYTHONPATH": python_path(),
            "OMP_NUM_THREADS": str(threads),
        }
        self.process: subprocess.Popen[bytes] | None = None

    def serve(self, waiting: deque[Parcel]) -> None:
        """Work through the queue, starting a new process whenever one dies."""
        while waiting and not self.dismissed:
            command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
            with subprocess.Popen(
                command, stdin=pipe, stdout=pipe, env=self.environment
            ) as process:
                self.process = process
                unfinished = self._feed(process, waiting)
            if unfinished is not None and not self.dismissed:
                self._record_death(unfinished, process.returncode)

    def dismiss(self) -> None:
        """Make the process save its run and leave. A signal would kill it outright on Windows."""
        self.dismissed = True
        if self.process is not None and self.process.stdin:
            with suppress(OSError):
                self.process.stdin.close()

    def _feed(self, process: "subprocess.Popen[bytes]", waiting: deque[Parcel]) -> Parcel | None:
        assert process.stdin and process.stdout
        while not self.dismissed:
            try:
                parcel = waiting.popleft()
            except IndexError:
                break
            placed = replace(parcel, settings=replace(parcel.settings, device=self.device))
            with suppress(OSError, ValueError):  # It has died, or was dismissed just now.
                pickle.dump(cloudpickle.dumps(placed), process.stdin)
                process.stdin.flush()
            if not process.stdout.read(1):
                with suppress(OSError):
                    process.stdin.close()
                return parcel
        return None

    def _record_death(self, parcel: Parcel, status: int) -> None:
        parcel.folder.remove("progress")
        if parcel.folder.read("failure"):
            return
        if status == -9:
            cause = "its process was killed, which mostly means out of memory"
        else:
            cause = f"its process ended with status {status}"
        record_failure(parcel.folder, ChildProcessError(cause))


def _listen(requests: IO[bytes], inbox: "queue.Queue[bytes]") -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    signal.raise_signal(signal.SIGTERM)  # The parent is done or dead: save, and leave no orphan.


def _work() -> None:
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # What a user's network prints must not pass for a reply.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    inbox: queue.Queue[bytes] = queue.Queue()
    requests = os.fdopen(os.dup(0), "rb")
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    with suppress(Stopped, BrokenPipeError):
        while True:
            (parcel := pickle.loads(inbox.get())).run()
            if "CUDA error" in (parcel.folder.read("failure") or {}).get("cause", ""):
                return  # It would fail every later run in this process.
            replies.write(b".")


if __name__ == "__main__":
    _work()
