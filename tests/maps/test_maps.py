import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr

import scevae_cli
from scevae_cli.data.file import grid_from_memory
from scevae_cli.errors import UserError
from scevae_cli.maps import cells, survey
from scevae_cli.maps.folder import estimate_map
from scevae_cli.models import regression
from scripts.confounded_grid import confounded_grid
from tests.modis_file import EFFECT, write_modis_file


def read(folder="out"):
    metrics = json.loads(Path(folder, "metrics.json").read_text())
    return xr.load_dataset(Path(folder, "results.nc")), metrics


def estimate(data, proxies=("x1",), **options):
    options = {"model": "regression", "space": "cells", **options}
    return scevae_cli.estimate(data, "w", "y", proxies, **options)


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setenv("SCEVAE_WORKER_CORES", "1")


@pytest.fixture
def fits(monkeypatch):
    """The problems that the model is given, and a function that may spoil their fits."""
    real, seen = cells.fit_once, {"count": 0, "spoil": lambda series: None}

    def fit_once(problems, *rest):
        for problem in problems:
            seen["spoil"](problem.series)
        seen["count"] += len(problems)
        return real(problems, *rest)

    monkeypatch.setattr(cells, "fit_once", fit_once)
    return seen


def test_map_finds_the_effect_on_the_input_coordinates(run_map, scevae, grid):
    grid = grid.assign_coords(lat=[30.0, 20, 10], lon=[170.0, 175, -180, -175])
    grid.transpose("lon", "time", "lat").expand_dims(level=[500]).to_netcdf("grid.nc")
    done = run_map("fdr=0.01")
    assert done.returncode == 0, done.stderr
    maps, metrics = read()
    maps = maps.transpose("lat", "lon")
    xr.testing.assert_allclose(maps["effect_total"], grid["true_total"], atol=0.15)
    assert (maps["significant"] == (grid["true_total"] > 0)).all()
    assert maps["unadjusted_immediate_significant"].all()
    assert (maps["verdict"] == "unchecked").all()
    assert (metrics["format_version"], metrics["significant"]["effect_total"]) == (1, 6)
    assert "significant in 6 of 12 cells" in done.stdout

    page = Path("out/report.html").read_text()
    Path("out/report.html").unlink()
    assert scevae("report", "out").returncode == 0
    assert Path("out/report.html").read_text() == page
    assert "already finished" in run_map("fdr=0.01").stdout


def test_a_cell_has_the_numbers_of_a_run_on_its_own(grid):
    cell = estimate(grid).arrays.isel(lat=1, lon=2)
    alone = estimate(grid.isel(lat=1, lon=2), space="mean", intervention="shift").metrics
    for source in ("effect", "unadjusted"):
        for span, interval in alone[source].items():
            ours = [cell[f"{source}_{span}{part}"] for part in ("", "_lower", "_upper")]
            np.testing.assert_allclose(ours, list(interval.values()), rtol=1e-9)


def test_unusable_cells_have_their_reason_and_stop_nothing(run_map, grid, fits):
    grid["y"][:, 0, 0], grid["y"][10:, 0, 1], grid["w"][:, 0, 2] = np.nan, np.nan, 1.0
    grid.to_netcdf("grid.nc")

    def spoil(series):
        if series.effect[0] == grid["y"][0, 1, 0]:
            raise FloatingPointError("overflow")

    fits["spoil"] = spoil
    assert run_map("dataset.region=[0,2,0,10]").returncode == 0
    maps, metrics = read()
    assert maps["verdict"].values[:, 0].tolist() == ["no_data", "failed", "outside"]
    for words, reason in zip(["no values", "only 10", "constant"], maps["reason"][0], strict=False):
        assert words in reason.item()
    assert "overflow" in maps["reason"][1, 0].item()
    assert maps["effect_total"].notnull().sum() == metrics["cells_estimated"] == 4
    assert not maps["significant"].values[maps["effect_total"].isnull()].any()

    fits.update(count=0, spoil=lambda series: None)
    assert run_map("dataset.region=[0,2,0,10]").returncode == 0
    assert (fits["count"], read()[1]["cells_estimated"]) == (1, 5)


def test_a_map_without_any_estimate_is_refused(run_map, grid):
    grid.assign(y=grid["y"] * np.nan).to_netcdf("grid.nc")
    done = run_map()
    assert done.returncode == 2
    assert "has no values" in done.stderr


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["fdr=5"], "between 0 and 1"),
        (["tiles=2", "tile=2"], "from 0 to 1"),
        (["tiles=2", "dataset.space=mean"], "dataset.space=cells"),
        (["tiles=13", "tile=0"], "more than the 12 cells"),
    ],
)
def test_mistakes_are_one_line(run_map, overrides, words):
    done = run_map(*overrides)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


def test_one_bad_fit_is_split_off_its_batch(grid, fits):
    expected = estimate(grid)
    settings = expected.settings

    def spoil(series):
        if series.effect[0] == grid["y"][0, 1, 3]:
            raise UserError("diverged")

    fits["spoil"] = spoil
    # Cells go to a GPU in one batch. The regression itself ignores the device.
    cube = grid_from_memory(grid, settings.dataset)
    maps = estimate_map(cube, settings, "cuda:0", lambda _: None).arrays
    assert maps["reason"][1, 3] == "diverged"
    expected.arrays["effect_total"][1, 3] = np.nan
    xr.testing.assert_equal(maps["effect_total"], expected.arrays["effect_total"])


@pytest.mark.parametrize("cache", ["true", "false"])
def test_a_stopped_map_resumes(run_map, fits, cache):
    def stop(series):
        if fits["count"] == 5:
            raise KeyboardInterrupt

    fits["spoil"] = stop
    assert run_map(f"cache.enabled={cache}").returncode == 130
    [journal] = Path().rglob("*.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])  # as a kill in the middle of a line leaves it
    fits.update(count=0, spoil=lambda series: None)
    assert run_map(f"cache.enabled={cache}").returncode == 0
    assert fits["count"] == 8
    assert len(list(map(json.loads, journal.read_text().splitlines()))) == 12
    assert read()[1]["cells_estimated"] == 12


def test_cells_are_reused_until_the_input_changes(run_map, scevae, grid, fits):
    run_map()
    run_map("fdr=0.2", into="again")
    assert fits["count"] == 12
    assert read("again")[1]["fit_reused"]
    grid.assign(y=-grid["y"]).to_netcdf("grid.nc")
    run_map()
    np.testing.assert_allclose(read()[0]["effect_total"], -read("again")[0]["effect_total"])
    assert scevae("clear-cache").returncode == 0
    assert not list(Path().rglob("*.jsonl"))


def test_a_killed_map_on_two_cores_ends_as_an_undisturbed_one(run_map, command, arguments):
    data = confounded_grid(5, 8, 100)
    data.to_netcdf("grid.nc")
    line = [command, *arguments, "hydra.launcher.n_jobs=2", "hydra.run.dir=out"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        workers = set()
        while process.poll() is None and not any(p.stat().st_size for p in Path().rglob("*.jsonl")):
            workers.update(psutil.Process(process.pid).children())
            time.sleep(0.01)
        process.kill()
    assert len(workers) >= 2
    assert run_map().returncode == 0
    assert "Reusing" in Path("out/scevae.log").read_text()
    xr.testing.assert_equal(read()[0], estimate(data).arrays)


def test_only_a_chunk_of_cells_is_read_ahead(grid, fits, monkeypatch):
    monkeypatch.setattr(survey, "CHUNK_STEPS", 5 * 300)
    real, ahead = survey.Survey.readable, []

    def readable(self, indices):
        for count, item in enumerate(real(self, indices), 1):
            ahead.append(count - fits["count"])
            yield item

    monkeypatch.setattr(survey.Survey, "readable", readable)
    assert estimate(grid).metrics["cells_estimated"] == 12
    assert max(ahead) == 5


def test_an_unidentified_cell_is_never_significant(grid, monkeypatch):
    real = regression.restore

    def restore(series, weights, settings):
        fit = real(series, weights, settings)
        if series.proxy_variables:  # not the unadjusted fit
            fit.findings = replace(fit.findings, verdict="not_identified", bounded=False)
        return fit

    monkeypatch.setattr(regression, "restore", restore)
    found = estimate(grid)
    maps = found.arrays
    assert maps["effect_total"].notnull().all()
    assert maps["effect_total_lower"].isnull().all()
    assert not maps["significant"].any()
    assert maps["unadjusted_total_significant"].any()
    assert "do not identify" in repr(found)


def test_default_model_removes_the_confounding():
    data = confounded_grid(1, 2, 1000)
    maps = estimate(data, ["x1", "x2", "x3"], model="structured", device="cpu").arrays
    xr.testing.assert_allclose(maps["effect_total"], data["true_total"], atol=0.25)
    assert (maps["unadjusted_total"] > data["true_total"] + 0.8).all()
    assert maps["significant"].values.tolist() == [[False, True]]


@pytest.mark.parametrize("places", [[], ["lat", "lon"]])
def test_stations_of_a_long_table_keep_their_names(grid, tmp_path, places):
    name = "<b>$a$</b>"
    stations = grid.isel(lat=0, drop=False).assign(**{"site/no": ("lon", ["d", "c", name, "é"])})
    table = stations.to_dataframe().reset_index()[["time", "site/no", "w", "y", "x1", *places]]
    found = estimate(table.rename(columns={"x1": name}), [name], station="site/no", time="time")
    maps, _ = read(found.save(tmp_path / "out"))
    effects = maps["effect_total"].sel(site_no=["d", "c", name, "é"])
    np.testing.assert_allclose(effects, stations["true_total"], atol=0.15)
    assert name not in (tmp_path / "out/report.html").read_text()


def test_modis_cells(scevae):
    effect = EFFECT * np.array([[0, 1], [2, 0]])
    write_modis_file("modis.csv", days=400, shape=(2, 2), effect=effect)
    done = scevae(
        *("run", "dataset=modis", "dataset.path=modis.csv", "dataset.cache_dir=modis"),
        *("dataset.space=cells", "model=regression", "hydra.run.dir=out"),
    )
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(read()[0]["effect_immediate"], effect, atol=0.35 * EFFECT)


def test_a_plain_script_can_map_over_two_cores(grid, tmp_path, monkeypatch):
    monkeypatch.setenv("SCEVAE_WORKER_CORES", "2")
    grid.to_netcdf(tmp_path / "grid.nc")
    (tmp_path / "script.py").write_text(
        "import scevae_cli, xarray\n"
        "data = xarray.open_dataset('grid.nc')\n"
        "found = scevae_cli.estimate(data, 'w', 'y', 'x1', space='cells', model='regression')\n"
        "print('estimated', found.metrics['cells_estimated'])\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert done.stdout.count(b"estimated 12") == 1, done.stderr
