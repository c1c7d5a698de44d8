"""No room, no memory, no permission, no such character: one line, and nothing lost."""

import errno
import io
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from scevae_cli.models import regression
from scevae_cli.runs.failure import Failure
from scevae_cli.runs.folder import load_run
from scripts.confounded_grid import confounded_grid

pytestmark = pytest.mark.usefixtures("without_figures")
RUN = (
    *("run", "model=regression", "intervention=shift", "checks=none", "dataset=file"),
    *("dataset.path=a.csv", "dataset.cause=w", "dataset.effect=y", "hydra.run.dir=out"),
)


@pytest.fixture
def earlier(scevae, station):
    """The metrics of a finished run, whose data have changed since."""
    station.to_csv("a.csv", index=False)
    scevae(*RUN)
    (2 * station).to_csv("a.csv", index=False)
    return load_run("out")[0].metrics


def assert_one_line(done, words):
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert words in done.stderr


def test_a_full_disk_keeps_the_earlier_results(scevae, earlier):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        done = scevae(*RUN, "cache.enabled=false")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_one_line(done, "free space")
    assert load_run("out")[0].metrics == earlier
    assert not list(Path().rglob(".partial-*"))


@pytest.mark.parametrize(
    "error", [RuntimeError("NetCDF: HDF error"), OSError(errno.ENOSPC, "No space left on device")]
)
def test_a_disk_that_fills_under_netcdf_names_the_folder(scevae, earlier, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("xarray.Dataset.to_netcdf", fail)
    assert_one_line(scevae(*RUN), f"cannot use {Path('out').absolute()}:")
    assert load_run("out")[0].metrics == earlier


def test_a_read_only_folder(command, earlier):
    as_anyone = []
    if os.geteuid() == 0:  # root may write anywhere, unless it gives that up
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv, or a user other than root")
        as_anyone = ["setpriv", "--bounding-set=-dac_override"]
    for path in [Path("out"), *Path("out").rglob("*")]:
        path.chmod(0o555)
    done = subprocess.run([*as_anyone, command, *RUN], capture_output=True, text=True)
    assert_one_line(done, "Permission denied")
    assert load_run("out")[0].metrics == earlier


def test_exhausted_memory(scevae, earlier, monkeypatch):
    monkeypatch.setattr(regression, "fit", lambda *_: np.empty(2**56))
    assert_one_line(scevae(*RUN), "the memory ran out")
    assert load_run("out")[0].metrics == earlier


def test_torchs_lack_of_memory_is_recognised():
    import torch

    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**56)
    failure = Failure.of(raised.value)
    assert failure.message.startswith("the memory ran out")
    assert not failure.trace


def test_a_cell_that_lacked_memory_is_tried_again(scevae, monkeypatch):
    grid, real = confounded_grid(1, 2, 60), regression.fit
    grid.to_netcdf("grid.nc")
    command = (*RUN, "dataset.path=grid.nc", "dataset.space=cells")

    def fit(problems, *rest):
        if problems[0].series.effect[0] == grid["y"][0, 0, 0]:
            raise MemoryError
        return real(problems, *rest)

    for each, estimated in ((fit, 1), (real, 2)):
        monkeypatch.setattr(regression, "fit", each)
        scevae(*command)
        assert load_run("out")[0].metrics["cells_estimated"] == estimated


def test_the_summary_prints_on_a_cp1252_terminal(scevae, station, monkeypatch):
    station.rename(columns={"w": "ŵ雨é"}).to_csv("a.csv", index=False)
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert scevae(*RUN, "dataset.cause=ŵ雨é").returncode == 0
    assert r"w\u96e8é" in terminal.buffer.getvalue().decode("cp1252")
