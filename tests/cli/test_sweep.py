import json
import os
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest
import xarray as xr
from omegaconf import OmegaConf

from scevae_cli.cli import compose, launchers
from scevae_cli.errors import require
from scevae_cli.models import regression
from scevae_cli.runs import devices

SMALL = ("model=regression", "intervention=shift", "dataset.length=200", "checks=none")
SWEEP = ("run", "-m", *SMALL, "seed=0,1,2", "intervention.by=1,2", "hydra.sweep.dir=sweep")


def summary(folder):
    return pd.read_csv(folder / "sweep/summary.csv")


def start(command, folder, *extra):
    """Start the sweep, and return it with its workers once its first job is done."""
    process = psutil.Popen(
        [command, *SWEEP, *extra],
        cwd=folder,
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    while not list(folder.glob("sweep/*/metrics.json")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process, process.children(recursive=True)


def still_running(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(200):
        if not (processes := list(filter(running, processes))):
            break
        time.sleep(0.05)
    return processes


@pytest.fixture(scope="module")
def whole(command, tmp_path_factory):
    """The folder of a sweep that was never interrupted."""
    folder = tmp_path_factory.mktemp("whole")
    done = subprocess.run([command, *SWEEP], cwd=folder, capture_output=True, check=True)
    assert b"\r" not in done.stdout
    assert not done.stderr
    return folder


def test_the_summary_has_a_row_for_each_job_and_twins_share_a_fit(whole):
    rows = summary(whole)
    assert list(rows.columns[:5]) == ["job", "status", "error", "seed", "intervention.by"]
    assert (rows["status"] == "done").all()
    assert rows["fit_reused"].tolist() == [False, True] * 3
    assert len(list(whole.glob("outputs/cache/fits/*.safetensors"))) == 3
    total = json.loads((whole / "sweep/4/metrics.json").read_text())["effect"]["total"]
    assert rows.loc[4, "effect_total_upper"] == pytest.approx(total["upper"])
    assert (whole / "sweep/4/.hydra/config.yaml").exists()


def test_a_job_gives_the_bits_of_the_single_run(whole, scevae, tmp_path):
    scevae("run", *SMALL, "seed=1", "intervention.by=2", "hydra.run.dir=alone")
    alone = xr.load_dataset(tmp_path / "alone/results.nc")
    xr.testing.assert_equal(alone, xr.load_dataset(whole / "sweep/3/results.nc"))


def test_a_killed_sweep_finishes_what_is_left_with_the_same_numbers(
    whole, command, scevae, tmp_path
):
    process, workers = start(command, tmp_path, "hydra.launcher.n_jobs=1")
    process.kill()
    process.communicate()
    assert not still_running(workers)
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("sweep/*/metrics.json")}
    assert scevae("report", "sweep").returncode == 0
    assert set(summary(tmp_path)["status"]) == {"done", "unfinished"}

    assert scevae(*SWEEP).returncode == 0
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    resumed, expected = (summary(each).drop(columns="fit_reused") for each in (tmp_path, whole))
    pd.testing.assert_frame_equal(resumed, expected, check_exact=True)


def test_ctrl_c_leaves_no_partial_file_and_no_process(command, tmp_path):
    process, workers = start(command, tmp_path, "hydra.launcher.n_jobs=2")
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate()
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert not still_running(workers)
    assert not list(tmp_path.rglob(".partial-*"))


def test_another_sweep_is_refused_the_folder(whole, scevae):
    before = (whole / "sweep/multirun.yaml").read_text()
    for change in ("seed=5,6,7", "intervention.by=1"):
        refused = scevae(*SWEEP, change, f"hydra.sweep.dir={whole}/sweep")
        assert refused.returncode == 2
        assert "another sweep" in refused.stderr
    assert (whole / "sweep/multirun.yaml").read_text() == before


@pytest.mark.parametrize("launcher", ["cores", "basic", "submitit_local"])
def test_a_failed_job_is_listed_and_the_others_finish(scevae, tmp_path, station, launcher):
    station.to_csv(tmp_path / "là.csv", index=False)
    done = scevae(
        "run", *(["-m"] if launcher != "submitit_local" else []), f"hydra/launcher={launcher}",
        "model=regression", "intervention=shift", "dataset=file", "dataset.cause=w",
        "dataset.effect=y", "dataset.path==absent.csv,là.csv", "hydra.sweep.dir=sweep",
    )  # fmt: skip
    assert done.returncode == 2
    at_once, at_the_end = done.stderr.split("1 of 2 jobs failed")
    assert "absent.csv" in at_once
    assert "absent.csv" in at_the_end
    assert summary(tmp_path)["status"].tolist() == ["failed", "done"]
    assert summary(tmp_path)["dataset.path"].tolist() == ["'=absent.csv", "là.csv"]


class InlinePool:
    """Runs the tasks in order in this process, where the test can watch the model."""

    def __init__(self, size, shared):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def run(self, tasks, progress):
        for index, task in enumerate(tasks):
            assert task.after is None or task.after < index
            yield index, task.function(*task.arguments, progress)


@pytest.fixture
def gpu_calls(monkeypatch):
    """Pretend to have a GPU. Records the seeds of each call to `fit` on it; seed 9 diverges."""
    calls, fit = [], regression.fit

    def watched(problems, settings, device, progress):
        if device == "cuda:0":
            calls.append([problem.seed for problem in problems])
            require(9 not in calls[-1], "the loss is not finite")
        return fit(problems, settings, "cpu", progress)

    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    monkeypatch.setattr(devices, "_fault", lambda index: "")
    monkeypatch.setattr(regression, "USES_GPU", True, raising=False)
    monkeypatch.setattr(regression, "fit", watched)
    monkeypatch.setattr(launchers, "Pool", InlinePool)
    monkeypatch.setattr("scevae_cli.experiment.run_page", lambda *_: "")
    return calls


@pytest.mark.parametrize("cache", [True, False])
def test_a_gpu_fits_a_sweep_in_bounded_batches(whole, scevae, tmp_path, gpu_calls, cache):
    for _ in range(2):
        done = scevae(*SWEEP, f"cache.enabled={cache}", "hydra.launcher.gpu_batch=2")
        assert done.returncode == 0
    assert gpu_calls == [[0, 1], [2]]
    assert (tmp_path / "outputs").exists() == cache
    pd.testing.assert_frame_equal(summary(tmp_path), summary(whole))


def test_one_diverging_fit_does_not_fail_its_batch(scevae, tmp_path, gpu_calls):
    assert scevae(*SWEEP, "intervention.by=1", "seed=0,1,9,3").returncode == 2
    assert summary(tmp_path)["status"].tolist() == ["done", "done", "failed", "done"]
    assert [0, 1] in gpu_calls


def test_a_setting_applies_to_the_swept_options_that_have_it(scevae, tmp_path, gpu_calls):
    both = (*SWEEP, "seed=0", "intervention=gaussian,shift")
    assert "intervention.nope is not a setting" in scevae(*both, "intervention.nope=1").stderr
    assert scevae(*both).returncode == 0
    assert summary(tmp_path)["intervention.by"].fillna(0).tolist() == [0, 1, 2]


def test_a_job_is_composed_as_hydra_would():
    loader = compose.config_loader(None, None)
    master = compose.outline(loader, "config", ["hydra.job.name=mine", "model=paper"])
    composer = compose.Composer(loader, master)
    for steps in (1, 2):
        lines = [
            f"model.steps={steps}", "model=paper", "dataset=file", 'dataset.proxies=["é",b]',
            "++seed=3", "~fdr", "cache={enabled:false}",
        ]  # fmt: skip
        ours, hydras = composer.compose(lines), loader.load_sweep_config(master, lines)
        assert OmegaConf.to_container(ours) == OmegaConf.to_container(hydras)


def test_a_swept_option_brings_its_own_settings(scevae, tmp_path, gpu_calls):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    (tmp_path / "mine/experiment/lags.yaml").write_text(
        "# @package _global_\nhydra: {sweeper: {params: "
        "{model: regression, seed: '0,1', intervention: knockoff, intervention.max_components: 2}}}"
    )
    done = scevae(
        "run", "--config-dir", "mine", "experiment=lags", "model.cause_lags=1", "seed=3,4",
        "intervention=shift", "hydra.sweep.dir=sweep",
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert gpu_calls == [[3, 4]]
