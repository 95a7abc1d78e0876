"""Runs on a SLURM cluster, through submitit."""

import re
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from locascope.paper.runs.engines.work import Parcel, Work, check_portable, python_path
from locascope.paper.runs.execute import record_failure
from locascope.paper.runs.signals import Stopped
from locascope.support.errors import InputError, check_flag, check_number, check_whole, describe
from locascope.support.files import read_json, write_json
from locascope.support.progress import say

_POLL_SECONDS = 3
_REQUEUES = 1000


@dataclass(frozen=True, kw_only=True)
class Slurm:
    """A SLURM cluster. Its nodes must see the output folder and this Python environment.

    Attributes:
        time: each job's limit, as minutes or in SLURM's notation. A job requeues itself there.
        gpus: for each job, 0 or 1.
        threads: CPUs for each job.
        max_jobs: the runs are packed into at most this many jobs of one array.
        sbatch: any other options, such as `{"account": "lab", "mem": "16G"}`.
        detach: submit, and return without waiting.
    """

    partition: str | None = None
    time: int | str = 240
    gpus: int = 0
    threads: int = 4
    max_jobs: int = 100
    sbatch: Mapping[str, Any] = field(default_factory=dict)
    detach: bool = False

    def __post_init__(self) -> None:
        for name, least in (("gpus", 0), ("threads", 1), ("max_jobs", 1)):
            check_whole(name, getattr(self, name), least=least)
        check_number("gpus", self.gpus, low=0, high=1)  # A run uses no second one.
        check_flag("detach", self.detach)
        minutes_in(self.time)
        for key, value in {**self.sbatch, "partition": self.partition}.items():
            if not re.fullmatch(r"[\w-]+", key) or "\n" in str(value):
                raise InputError(f"{key}={value!r} is not an sbatch option. Write it as KEY=VALUE.")
        if shutil.which("sbatch") is None:
            raise InputError("There is no sbatch here. Submit from a SLURM login node.")
        _submitit()

    def place(self, work: Work) -> None:
        logs = work.output.absolute() / "slurm"
        # A second call joins the arrays of the first, and submits only the runs that they lack.
        arrays = {
            path.stem: read_json(path) for path in logs.glob("*.json") if _is_queued(path.stem)
        }
        covered = {name for names in arrays.values() for name in names} - work.retried
        parcels = work.parcels(self.threads)
        if new := [parcel for parcel in parcels if parcel.job.spec.name not in covered]:
            arrays[self._submit(new, logs)] = []
        if self.detach:
            say(f"Follow it with `locascope status`. Stop it with `scancel {' '.join(arrays)}`.")
            return
        while any(map(_is_queued, arrays)):
            work.refresh()
            time.sleep(_POLL_SECONDS)
        for parcel in parcels:
            if parcel.folder.state() in ("waiting", "paused", "running"):
                parcel.folder.remove("progress")
                cause = f"its SLURM job was cancelled or killed; the logs are in {logs}"
                record_failure(parcel.folder, ChildProcessError(cause))

    def _submit(self, parcels: list[Parcel], logs: Path) -> str:
        check_portable(parcels)
        minutes, count = minutes_in(self.time), min(self.max_jobs, len(parcels))
        options = {key.lstrip("-"): value for key, value in self.sbatch.items()}
        executor = _submitit().SlurmExecutor(logs, max_num_timeout=_REQUEUES)
        executor.update_parameters(
            job_name="locascope",
            partition=self.partition,
            time=minutes,
            cpus_per_task=self.threads,
            gres=f"gpu:{self.gpus}" if self.gpus else None,
            signal_delay_s=min(120, minutes * 15),
            array_parallelism=count,
            additional_parameters={"requeue": True, **options},
            setup=[f"export PYTHONPATH={shlex.quote(python_path())}"],
        )
        try:
            jobs = executor.submit_array([_Pack(parcels[start::count]) for start in range(count)])
        except _submitit().core.utils.FailedJobError as error:
            raise InputError(
                f"SLURM refused the jobs ({describe(error)}). Change the options."
            ) from error
        array = jobs[0].job_id.partition("_")[0]
        write_json(logs / f"{array}.json", [parcel.job.spec.name for parcel in parcels])
        say(f"Submitted {len(parcels)} runs in {count} SLURM jobs, as {array}.")
        return array


@dataclass
class _Pack:
    """One job's runs. Started again, it skips what is finished and resumes the rest."""

    parcels: list[Parcel]

    def __call__(self) -> None:
        remaining = sorted(self.parcels, key=lambda parcel: parcel.folder.was_killed())
        while remaining:
            try:
                remaining[0].run()
                del remaining[0]
            except Stopped as stop:
                # Now that the run is saved, submitit may have the signal. It requeues on USR2,
                # and on TERM leaves the outcome to SLURM.
                signal.raise_signal(
                    signal.SIGTERM if stop.number == signal.SIGTERM else signal.SIGUSR2
                )

    def checkpoint(self) -> Any:
        return _submitit().helpers.DelayedSubmission(self)


def minutes_in(limit: int | str) -> int:
    """Read SLURM's M, M:S, H:M:S, D-H, D-H:M and D-H:M:S, rounding up."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(limit))
    seconds = 0
    if match:
        parts = [int(part) for part in match[2].split(":")]
        units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
        seconds = 86400 * int(match[1] or 0) + sum(map(int.__mul__, parts, units))
    if not seconds:
        raise InputError(f"time must be minutes, or like 4:00:00 or 2-12, not {limit!r}.")
    return -(-seconds // 60)


def _is_queued(array: str) -> bool:
    """Ask squeue, since submitit's own check needs accounting, which not every cluster has."""
    command = ["squeue", "--noheader", "--format=%j", f"--jobs={array}"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:  # A controller that is merely busy says something else.
        return "invalid job id" not in answer.stderr.lower()
    return bool(answer.stdout.strip())


def _submitit() -> Any:
    try:
        import submitit
    except ImportError as error:
        raise InputError(
            "The slurm engine needs submitit: pip install 'locascope[slurm]'."
        ) from error
    return submitit
