import json
import shutil
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.stats import false_discovery_control

from scevae_cli.runs.folder import load_run, save_results

BASIC = "hydra/launcher=basic"  # the jobs run in this process


def maps_in(folder):
    return xr.load_dataset(Path(folder, "results.nc"))


def test_joined_tiles_are_the_whole_map(run_map, scevae, grid):
    grid["y"][:, 0] = np.nan  # a tile that is all land
    grid.to_netcdf("grid.nc")
    assert run_map(into="whole").returncode == 0
    done = run_map("tiles=3")
    assert done.returncode == 0, done.stderr
    xr.testing.assert_equal(maps_in("out"), maps_in("whole"))
    assert "of 8 cells" in done.stdout
    assert "tile=" not in json.loads(Path("out/provenance.json").read_text())["command"]
    assert "only tile 1" in Path("out/1/report.html").read_text()

    shutil.rmtree("out/2")
    assert "lacks 4 cells" in scevae("report", "out").stdout
    assert maps_in("out")["verdict"].values[:, 0].tolist() == ["no_data", "unchecked", "pending"]


def test_the_false_discovery_rate_is_that_of_the_joined_field(scevae, run_map, arguments):
    assert scevae(*arguments, "tiles=2", BASIC, "hydra.sweep.dir=out").returncode == 0
    for tile, p in enumerate([0.03, 0.9]):  # 0.03 passes in its own tile, and not beside the other
        result, provenance = load_run(f"out/{tile}")
        maps = result.arrays
        maps["effect_total_p_value"].values[maps["effect_total"].notnull()] = p
        maps["significant"].values[:] = True
        save_results(Path(f"out/{tile}"), result, provenance, "")
    assert scevae("report", "out").returncode == 0
    assert (false_discovery_control([0.03] * 6) <= 0.05).all()
    assert not maps_in("out")["significant"].any()

    record = Path("out/1/provenance.json")
    record.write_text(json.dumps({**json.loads(record.read_text()), "input_checksum": "other"}))
    assert "lacks 6 cells" in scevae("report", "out").stdout


def test_a_sweep_of_several_tiled_maps_joins_each(scevae, run_map, arguments):
    swept = [*arguments, "tiles=2", "model.cause_lags=0", BASIC]
    assert scevae(*swept, "hydra.sweep.dir=out").returncode == 0
    done = scevae(*swept, "model.cause_lags=0,1", "hydra.sweep.dir=out")
    assert not Path("out/results.nc").exists()  # the first sweep's map is now map-0
    assert done.returncode == 0, done.stderr
    assert "Cells of each map" in done.stdout
    for lags in (0, 1):
        run_map(f"model.cause_lags={lags}", into=f"whole{lags}")
        xr.testing.assert_equal(maps_in(f"out/map-{2 * lags}"), maps_in(f"whole{lags}"))
        assert f"map-{2 * lags}/report.html" in Path("out/report.html").read_text()
