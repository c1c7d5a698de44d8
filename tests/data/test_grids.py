import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from scevae_cli.data import file, netcdf
from scevae_cli.errors import UserError

DIMS = ("time", "lat", "lon")


def cube(lat=(60, 30, 0), lon=(0, 90, 180, 270), steps=40):
    w, y = np.random.default_rng(0).standard_normal((2, steps, len(lat), len(lon)))
    coords = {"time": pd.date_range("2001", periods=steps), "lat": list(lat), "lon": list(lon)}
    return xr.Dataset({"w": (DIMS, w), "y": (DIMS, y)}, coords)


def long_table(data):
    return data.to_dataframe().reset_index().dropna(how="all", subset=["w", "y"])


def west_negative(data):
    return data.assign_coords(lon=(data["lon"] + 180) % 360 - 180).sortby(["lat", "lon"])


def weighted_mean(array):
    return array.weighted(np.cos(np.radians(array["lat"]))).mean(["lat", "lon"])


@pytest.fixture
def ocean():
    """The first cell is land, and the second has too few days."""
    data = cube()
    data["w"][:, 0, 0] = data["y"][:, 0, 0] = data["y"][20:, 0, 1] = np.nan
    return data


@pytest.fixture
def open_grid(settings_for):
    return lambda *contents, **changes: file.open_grid(settings_for(*contents, **changes), 0)


LAYOUTS = {
    "plain": lambda data: data,
    "long table": long_table,
    "west negative": west_negative,
    "time last, with a level": lambda data: data.expand_dims(level=[500]).transpose(..., "time"),
    "undeclared fill": lambda data: data.fillna(1e20),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_mean_is_weighted_by_area(read, ocean, layout, monkeypatch):
    monkeypatch.setattr(netcdf, "BLOCK", 100)
    assert_allclose(read(LAYOUTS[layout](ocean)).series.cause, weighted_mean(ocean["w"]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("west", "east", "inside"),
    [
        (-100, 10, [0, 270]),
        (260, 10, [0, 270]),
        (170, -80, [180, 270]),
        (-180, 180, [0, 90, 180, 270]),
    ],
)
def test_a_region_takes_either_longitude_convention(read, ocean, layout, west, east, inside):
    series = read(LAYOUTS[layout](ocean), region=[30, 70, west, east]).series
    assert_allclose(series.cause, weighted_mean(ocean["w"].sel(lat=[60, 30], lon=inside)))


@pytest.mark.parametrize("lon", [(0, 2.5, 357.5), (-177.5, 177.5, 180), (0, 5, 350, 355)])
def test_a_narrow_grid_across_the_seam_has_even_columns(read, lon):
    data = cube(lon=lon)
    assert_allclose(read(data).series.cause, weighted_mean(data["w"]))


def test_a_curvilinear_grid_is_weighted_by_its_cells_areas(read):
    data = cube(lat=range(0, 80, 4), lon=range(0, 20, 4))
    lon, lat = np.meshgrid(data["lon"], data["lat"])
    curved = data.drop_vars(["lat", "lon"]).rename(lat="j", lon="i")
    curved = curved.assign_coords(nav_lat=(("j", "i"), lat), nav_lon=(("j", "i"), lon))
    assert_allclose(read(curved).series.cause, weighted_mean(data["w"]), atol=1e-3)


@pytest.mark.parametrize("block", [50, 130, 400, 10**6])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_cell_has_its_own_series_or_a_reason(open_grid, ocean, layout, block, monkeypatch):
    monkeypatch.setattr(netcdf, "BLOCK", block)
    grid = open_grid(LAYOUTS[layout](ocean))
    assert (grid.dims, grid.shape) == (("lat", "lon"), (3, 4))
    coords, reasons = xr.Dataset(coords=grid.coords), {}
    for index, cell in enumerate(grid.cells(range(grid.size))):
        lat, lon = coords["lat"].values[index // 4], coords["lon"].values[index % 4] % 360
        if isinstance(cell, str):
            reasons[lat, lon] = cell
        else:
            assert_array_equal(cell.effect, ocean["y"].sel(lat=lat, lon=lon))
    assert reasons == {
        (60, 0): "the cause 'w' has no values",
        (60, 90): "only 20 steps have both 'w' and 'y'",
    }


def test_files_share_an_index_and_match_cells_by_place(open_grid):
    data = cube()
    index = pd.DataFrame({"date": data["time"], "enso": np.sin(np.arange(40))})
    grid = open_grid(
        data[["y"]], west_negative(data[["w"]]), index, controls=["enso"], region=[0, 40, 0, 360]
    )
    outside, cell = grid.cells([0, 7])
    assert outside == "outside the region"
    assert_array_equal(cell.cause, data["w"][:, 1, 3])
    assert_array_equal(cell.controls[:, 0], index["enso"])


def test_stations_count_alike_and_keep_their_names(read, open_grid):
    data = cube().isel(lat=xr.Variable("site", [0, 1, 2]), lon=xr.Variable("site", [0, 1, 3]))
    data = data.assign_coords(site=["007", "Oslo", "Quito"])
    for content in (data, long_table(data)):
        assert_allclose(read(content).series.cause, data["w"].mean("site"))
        assert_array_equal(read(content, select={"site": "Oslo"}).series.cause, data["w"][:, 1])
        grid = open_grid(content)
        assert list(grid.coords["site"][1]) == ["007", "Oslo", "Quito"]
        assert_array_equal(grid.coords[grid.latitude][1], [60, 30, 0])
        assert_array_equal(grid.cells([2])[0].effect, data["y"][:, 2])


def test_places_are_never_strung_together_as_one_series(read, refusal):
    data = cube().assign_coords(time=np.arange(40))
    assert_allclose(read(long_table(data.rename(time="t"))).series.cause, weighted_mean(data["w"]))
    assert "no column that reads as time" in refusal(long_table(data.rename(time="k")))


def test_one_of_several_levels_must_be_chosen(read, refusal):
    data = cube()
    levels = xr.concat([data, 2 * data], pd.Index([850.0, 500.0], name="level"))
    assert "'dataset.select={level:850.0}'" in refusal(levels)
    assert_allclose(read(levels, select={"level": 500}).series.cause, 2 * weighted_mean(data["w"]))


def test_impossible_maps_are_refused(open_grid, refusal, table):
    with pytest.raises(UserError, match="these data are one series"):
        open_grid(table)
    with pytest.raises(UserError, match="one grid"):
        open_grid(cube()[["y"]], cube(lat=(61, 31, 1))[["w"]])
    assert "holds no cell" in refusal(cube(), region=[-50, -40, 0, 360])
    rows = long_table(cube())
    assert "row 482 repeats" in refusal(pd.concat([rows, rows[:1]]))


def test_a_cut_off_classic_file_is_not_read_as_zeros(refusal, tmp_path):
    cube().to_netcdf(path := tmp_path / "cut.nc", format="NETCDF3_CLASSIC")
    path.write_bytes(path.read_bytes()[:-3000])
    assert "shorter than its header" in refusal(path)


def test_memory_does_not_grow_with_the_grid(settings_for, monkeypatch):
    monkeypatch.setattr(netcdf, "BLOCK", 20_000)

    def peak(rows):
        chosen = settings_for(cube(np.linspace(0, 60, rows), range(20), steps=1000))
        tracemalloc.start()
        grid = file.open_grid(chosen, 0)
        assert all(len(grid.cells([index])[0]) == 1000 for index in range(0, grid.size, 20))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    small = peak(3)
    assert peak(30) < 1.5 * small
