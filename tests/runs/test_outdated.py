"""Results of other data or other code never pass for current ones."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

from scevae_cli import experiment
from scevae_cli.runs import fingerprint

pytestmark = pytest.mark.usefixtures("without_figures")
RUN = (
    *("run", "model=regression", "intervention=shift", "checks=none", "dataset=file"),
    *("dataset.path=a.csv", "dataset.cause=w", "dataset.effect=y"),
)
SWEEP = (*RUN, "-m", "hydra/launcher=basic", "seed=0,1,2", "hydra.sweep.dir=sweep")


def statuses():
    return pd.read_csv("sweep/summary.csv")["status"].tolist()


@pytest.fixture
def write_data(station, tmp_path):
    def write(factor):
        station.assign(y=factor * station.y).to_csv(tmp_path / "a.csv", index=False)

    write(1)
    return write


def before_job(monkeypatch, number, action):
    real = experiment.run

    def run(job, progress):
        if job.number == number:
            monkeypatch.setattr(experiment, "run", real)
            action()
        return real(job, progress)

    monkeypatch.setattr(experiment, "run", run)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("redone", [0, 1])
@pytest.mark.parametrize("changed", ["data", "code"])
def test_a_second_start_that_is_stopped_does_not_mix_with_the_first(
    scevae, write_data, monkeypatch, changed, redone
):
    scevae(*SWEEP)
    if changed == "data":
        write_data(100)
    else:
        monkeypatch.setattr(fingerprint, "_source", lambda *_: "edited")
    before_job(monkeypatch, redone, interrupt)
    assert scevae(*SWEEP).returncode == 130
    assert "done" not in statuses()  # the summary on disk, before anyone asks for another

    report = scevae("report", "sweep").stdout
    assert f"{redone} of 3 jobs done, {3 - redone} outdated" in report
    rows = pd.read_csv("sweep/summary.csv").reindex(columns=["effect_total"])
    assert rows["effect_total"].count() == redone
    assert scevae(*SWEEP).returncode == 0
    assert statuses() == ["done"] * 3


def test_data_that_change_during_a_sweep_make_it_fail(scevae, write_data, monkeypatch):
    before_job(monkeypatch, 2, lambda: write_data(100))
    done = scevae(*SWEEP)
    assert (done.returncode, statuses()) == (2, ["done", "done", "outdated"])
    assert "changed while the sweep ran" in done.stderr


def test_a_record_without_checksums_goes_by_the_newest_result(scevae, write_data, monkeypatch):
    scevae(*SWEEP)
    for path in Path("sweep").glob("*/provenance.json"):
        os.utime(path, (0, 0))
    write_data(100)
    before_job(monkeypatch, 1, interrupt)
    scevae(*SWEEP)
    record = json.loads(Path("sweep/sweep.json").read_text())
    record.pop("code_checksum", None)
    for job in record["jobs"]:
        job.pop("input_checksum", None)
    Path("sweep/sweep.json").write_text(json.dumps(record))
    scevae("report", "sweep")
    assert statuses() == ["done", "outdated", "outdated"]


@pytest.mark.parametrize("command", [SWEEP, (*RUN, "hydra.run.dir=sweep")])
def test_a_report_says_that_the_data_have_changed_since(scevae, write_data, monkeypatch, command):
    scevae(*command)
    monkeypatch.chdir("sweep")
    assert "changed" not in scevae("report", ".").stdout
    write_data(100)
    assert scevae("report", ".").stdout.startswith("The data file has changed")


def test_a_report_says_that_a_later_attempt_failed(scevae, write_data):
    scevae(*RUN, "hydra.run.dir=out")
    Path("a.csv").unlink()
    assert scevae(*RUN, "hydra.run.dir=out").returncode == 2
    assert "last attempt, which failed: there is no file" in scevae("report", "out").stdout
