"""Against a real SLURM, which `.ci/start-slurm` sets up. Never against a cluster by accident."""

import os
import subprocess

import pytest
from helpers import numbers_in

from locascope import InputError, Results, Slurm
from locascope.paper.runs.engines.slurm import minutes_in

needs_slurm = pytest.mark.skipif(
    not os.environ.get("LOCASCOPE_TEST_SLURM"), reason="LOCASCOPE_TEST_SLURM is not set"
)


@pytest.mark.parametrize(
    ("limit", "minutes"), [(90, 90), ("1:30", 2), ("4:00:00", 240), ("1-12", 2160), ("0-1:30", 90)]
)
def test_time_limits_are_read_as_slurm_reads_them(limit, minutes):
    assert minutes_in(limit) == minutes


@needs_slurm
@pytest.mark.usefixtures("no_figures")
def test_requeued_and_warned_jobs_give_the_same_numbers(trial, tmp_path):
    output = tmp_path / "out put"
    engine = Slurm(threads=1, max_jobs=2, time=10, detach=True, sbatch={"mem": "1G"})
    for _ in range(2):  # The second call finds the jobs queued, and submits nothing.
        trial.study.run(output, engine=engine, device="cpu", checkpoint_minutes=0)
    (array,) = (path.stem for path in output.glob("slurm/*.json"))
    first, second = (run.folder for run in Results.load(output).runs[:2])

    trial.wait_for(first.checkpoint.exists)
    subprocess.run(["scontrol", "requeue", f"{array}_0"], check=True)  # As preemption does.
    trial.wait_for(second.checkpoint.exists)
    subprocess.run(["scancel", "--signal=USR2", f"{array}_1"], check=True)  # As a time limit does.

    def release_requeued():  # SLURM would hold them for two minutes.
        listing = [
            "squeue",
            "--noheader",
            "--array",
            "--states=PD",
            "--format=%i",
            f"--jobs={array}",
        ]
        for job in subprocess.run(listing, capture_output=True, text=True).stdout.split():
            subprocess.run(
                ["scontrol", "update", f"JobId={job}", "StartTime=now"], capture_output=True
            )
            requeued.add(job)
        return len(requeued) == 2

    requeued = set()
    trial.wait_for(release_requeued)
    results = trial.study.run(output, engine=Slurm(threads=1), device="cpu")
    assert not results.failed
    assert len(list(output.glob("slurm/*.json"))) == 1
    assert numbers_in(output) == trial.expected


@needs_slurm
def test_a_refused_submission_is_one_message(trial, tmp_path):
    with pytest.raises(InputError, match="SLURM refused.*partition"):
        trial.study.run(tmp_path, engine=Slurm(partition="absent", threads=1))


def test_a_job_cannot_hold_gpus_that_it_would_not_use():
    with pytest.raises(InputError, match="at most 1"):
        Slurm(gpus=4)
