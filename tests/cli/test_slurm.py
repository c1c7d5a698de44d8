"""Whole sweeps through submitit, on a stand-in scheduler and a clock that does not wait."""

import json
import os
import shlex
import sys
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock
from submitit.core.utils import DelayedSubmission, JobPaths, cloudpickle_dump

from tests.cli import stand_in_slurm
from tests.cli.stand_in_slurm import state

SWEEP = (
    *("run", "hydra/launcher=slurm", "hydra.sweep.dir=sweep", "model=regression"),
    *("intervention=shift", "dataset.length=60", "checks=none"),
)


class Scheduler:
    def __init__(self):
        self.now, self.ran, self.most_at_once = 0.0, [], 0
        self.wait, self.lost, self.interrupt_after = 3, set(), None

    def set(self, **values):
        with state() as slurm:
            slurm.update(values)

    def get(self, key):
        with state() as slurm:
            return slurm[key]

    def sleep(self, seconds):
        if seconds < 1:
            return
        self.now += seconds
        assert self.now < 3000, "the command waits for ever"
        if self.interrupt_after is not None and len(self.ran) >= self.interrupt_after:
            self.interrupt_after = None
            raise KeyboardInterrupt
        with state() as slurm:
            running = Counter()
            for job_id, job in list(slurm["queue"].items()):
                if running[job["array"]] < job["throttle"]:
                    running[job["array"]] += 1
                    job["age"] += seconds
                    if job["age"] >= self.wait:
                        self.run(JobPaths(slurm["queue"].pop(job_id)["folder"], job_id))
            self.most_at_once = max(self.most_at_once, running.total())

    def run(self, paths):
        task = DelayedSubmission.load(paths.submitted_pickle)
        if (number := task.args[0].job.number) not in self.lost:
            self.ran.append(number)
            cloudpickle_dump(("success", task.result()), paths.result_pickle)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("sbatch", "squeue", "scancel", "srun"):
        line = shlex.join([sys.executable, "-S", stand_in_slurm.__file__, name])
        (programs / name).write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        (programs / name).chmod(0o755)
    limits = {"max_array_size": 1001, "submit_limit": 10_000, "deaf": False}
    start = {"queue": {}, "last_id": 0, "submitted": 0, **limits}
    (programs / "state.json").write_text(json.dumps(start))
    monkeypatch.setenv("STAND_IN_SLURM", str(programs / "state.json"))
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    scheduler = Scheduler()
    monkeypatch.setattr(time, "sleep", scheduler.sleep)
    monkeypatch.setattr(time, "monotonic", lambda: scheduler.now)
    monkeypatch.setattr("scevae_cli.experiment.run_page", lambda *_: "")
    monkeypatch.setattr("scevae_cli.cli.reports.sweep_page", lambda *_: "")
    return scheduler


def statuses():
    return pd.read_csv("sweep/summary.csv")["status"].tolist()


@pytest.mark.parametrize("hidden_by", ["another cluster", "the user's defaults"])
def test_a_job_that_waits_long_is_not_called_dead(scevae, slurm, monkeypatch, hidden_by):
    slurm.wait, extra = 60, ["+hydra.launcher.additional_parameters.clusters=far"]
    if hidden_by != "another cluster":
        monkeypatch.setenv("SQUEUE_PARTITION", extra.pop())
    done = scevae(*SWEEP, "seed=0,1", *extra)
    assert (done.returncode, statuses()) == (0, ["done", "done"]), done.stderr


def test_a_job_that_vanishes_fails_alone(scevae, slurm):
    slurm.lost = {0}
    done = scevae(*SWEEP, "seed=0,1")
    assert (done.returncode, statuses()) == (1, ["failed", "done"])
    assert "ended without a result" in done.stderr


@pytest.mark.parametrize("limit", [{"max_array_size": 2}, {"submit_limit": 2}])
def test_a_sweep_keeps_within_a_sites_limits_and_its_own_parallelism(scevae, slurm, limit):
    slurm.set(**limit)
    done = scevae(*SWEEP, "seed=range(6)", "hydra.launcher.array_parallelism=3")
    assert done.returncode == 0, done.stderr
    assert sorted(slurm.ran) == list(range(6))
    assert slurm.most_at_once == limit.get("submit_limit", 3)
    assert not list(Path("sweep/.submitit").glob("*.pkl"))


def test_a_mistake_that_slurm_refuses_is_one_line(scevae, slurm):
    done = scevae(*SWEEP, "seed=0,1", "hydra.launcher.partition=nope")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Invalid partition" in done.stderr


def test_after_the_command_dies_the_same_one_submits_no_job_twice(scevae, slurm):
    sweep = (*SWEEP, "seed=range(5)", "hydra.launcher.array_parallelism=2")
    slurm.set(deaf=True)  # as after SIGKILL, nothing is cancelled
    slurm.interrupt_after = 2
    assert scevae(*sweep).returncode == 130
    assert len(slurm.get("queue")) == 3
    assert scevae(*sweep).returncode == 0
    assert (slurm.get("submitted"), sorted(slurm.ran)) == (5, list(range(5)))

    Path("sweep/3/results.nc").write_bytes(b"")
    assert scevae(*sweep).returncode == 0
    assert slurm.ran[5:] == [3]


def test_ctrl_c_cancels_the_jobs_on_whichever_cluster_took_them(scevae, slurm):
    slurm.interrupt_after = 0
    clusters = "+hydra.launcher.additional_parameters.clusters='near,far'"
    assert scevae(*SWEEP, "seed=0,1", clusters).returncode == 130
    assert (slurm.get("submitted"), slurm.get("queue")) == (2, {})


def test_two_commands_do_not_submit_one_sweep(scevae, slurm):
    with FileLock("sweep/.submitit/submitting.lock"):
        done = scevae(*SWEEP, "seed=0,1")
    assert (done.returncode, slurm.get("submitted")) == (2, 0)
    assert "another command is submitting" in done.stderr
