"""netCDF values and places as CF and the netCDF4 library have them."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from scevae_cli.data import file
from scevae_cli.settings import option

DAYS = pd.date_range("2003-01-01", periods=40)
NOISE = np.random.default_rng(0).standard_normal((2, 40, 6, 5))
ROLES = option("dataset", "file", cause="w", effect="y")


def write_raw(path, stored, attrs, fill=None):
    """The last two cells of w are never written."""
    with netCDF4.Dataset(path, "w") as dataset:
        dataset.createDimension("time", len(stored) + 2)
        dataset.createVariable("y", "f8", "time")[:] = np.sin(np.arange(len(stored) + 2))
        w = dataset.createVariable("w", stored.dtype, "time", fill_value=fill)
        w.set_auto_maskandscale(False)
        w.setncatts(attrs)
        w[:-2] = stored
    return path


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "f4"]),
    st.sampled_from([{}, {"scale_factor": 0.01}, {"scale_factor": -0.5, "add_offset": 273.15}]),
    st.sampled_from([(), ("valid_range",), ("valid_min",), ("valid_max", "missing_value")]),
    st.sampled_from([None, 50]),
    st.sampled_from([None, "true", "True"]),
)
def test_values_are_masked_as_netcdf4_masks_them(tmp_path_factory, kind, packing, keys, fill, sign):
    sign = sign if kind[0] == "i" else None
    top = 256 ** int(kind[1]) - 125 if sign else 0  # beyond the signed type's range

    def stored(values):
        return (np.array(values) + top).astype(kind)

    limits = {"valid_range": [10, 90], "valid_min": 10, "valid_max": 90, "missing_value": 33}
    attrs = packing | {key: stored(limits[key]) for key in keys}
    attrs |= {"_Unsigned": sign} if sign else {}
    path = tmp_path_factory.mktemp("masks") / "a.nc"
    write_raw(path, stored(37 * np.arange(98) % 98), attrs, fill and stored(fill))
    with netCDF4.Dataset(path) as dataset:
        expected = dataset["w"][:].astype(float).filled(np.nan)
    chosen = option("dataset", "file", path=str(path), cause="w", effect="y")
    steps = 98 if sign and not fill else 100  # else the library reads unwritten cells, a glitch
    assert_allclose(file.load(chosen, 0).series.cause[:steps], expected[:steps], rtol=1e-6)


def test_a_dataset_in_memory_is_masked_like_its_file(tmp_path):
    attrs = {"scale_factor": 0.1, "valid_range": np.array([5, 55], "i2")}
    data = xr.load_dataset(
        write_raw(tmp_path / "a.nc", np.roll(np.arange(60, dtype="i2"), 30), attrs)
    )
    assert_array_equal(
        np.isfinite(file.from_memory(data, ROLES).series.cause).nonzero()[0], np.r_[:26, 35:60]
    )


def test_a_range_in_unpacked_units_does_not_mask_the_data(read, tmp_path):
    attrs = {"scale_factor": 0.01, "add_offset": 477.65, "valid_range": np.array([150, 350], "f4")}
    stored = np.r_[7 * np.arange(50) % 50 - 20_000, 0].astype("i2")
    assert_array_equal(
        np.isnan(read(write_raw(tmp_path / "a.nc", stored, attrs)).series.cause).nonzero()[0],
        [50, 51, 52],
    )


def grid(dims=("j", "i"), **coords):
    variables = {name: (("time", *dims), data) for name, data in zip("wy", NOISE, strict=True)}
    return xr.Dataset(variables, {"time": DAYS, **coords})


def mean(areas):
    return np.average(
        NOISE[0].reshape(40, -1), axis=1, weights=np.broadcast_to(areas, (6, 5)).ravel()
    )


EAST, NORTH = np.meshgrid(100 + np.arange(5.0), 50 + 2 * np.arange(6.0))
COSINES = np.cos(np.radians(NORTH))
CURVED = {"lat": (("j", "i"), NORTH), "lon": (("j", "i"), EAST)}


def test_stated_areas_come_first(read):
    areas = np.random.default_rng(1).uniform(1, 9, (6, 5))
    data = grid(**CURVED).assign(size=(("i", "j"), areas.T))
    data["w"].attrs["cell_measures"] = "volume: v area: size"
    loaded = read(data)
    assert_allclose(loaded.series.cause, mean(areas))
    assert any(note.startswith("Mean of 30 places") for note in loaded.notes)


def test_bounds_give_the_areas_of_uneven_cells(read):
    north, east = np.array([0, 1, 10, 12, 50, 60, 90]), np.array([350, 5, 10, 40, 41, 60])
    data = grid(j=("j", north[1:] - 0.5, {"units": "degreesN", "bounds": "b"}))
    data["i"] = ("i", east[1:] - 0.5, {"standard_name": "longitude", "bounds": "c"})
    data["b"], data["c"] = (
        (("j", "n"), np.c_[north[:-1], north[1:]]),
        (("i", "n"), np.c_[east[:-1], east[1:]]),
    )
    areas = np.outer(np.diff(np.sin(np.radians(north))), np.diff(east) % 360)
    assert_allclose(read(data).series.cause, mean(areas))


def test_corners_give_the_areas_of_a_curvilinear_grid(read):
    half = np.linspace(0.1, 0.5, 5)[:, None]
    data = grid(**CURVED)
    data["b"] = (("j", "i", "n"), NORTH[..., None] + [-1, -1, 1, 1])
    data["c"] = (("j", "i", "n"), EAST[..., None] + half * [-1, 1, 1, -1])
    data["lat"].attrs["bounds"], data["lon"].attrs["bounds"] = "bc"
    assert_allclose(read(data).series.cause, mean(COSINES * half.T), atol=1e-3)


@pytest.mark.parametrize("placeholder", [0, -1, -999, 1e20, np.nan])
@pytest.mark.parametrize("land", [np.s_[2, 2], np.s_[:2, :2], np.s_[3:5, 3:]])
def test_placeholder_positions_do_not_swell_their_neighbours(read, placeholder, land):
    north, east, areas = NORTH.copy(), EAST.copy(), COSINES.copy()
    north[land], east[land], areas[land] = placeholder, placeholder, 0
    data = grid(lat=(("j", "i"), north), lon=(("j", "i"), east))
    data = data.where(xr.DataArray(areas > 0, dims=("j", "i")))
    assert_allclose(read(data).series.cause, mean(areas), atol=0.03)


def test_wrf_has_its_positions_along_time(read, settings_for):
    dims = ("Time", "south_north", "west_east")
    data = grid().drop_vars("time").rename_dims(dict(zip(("time", "j", "i"), dims, strict=True)))
    data["Times"] = ("Time", DAYS.strftime("%Y-%m-%d_%H:%M:%S").to_numpy("S19"))
    for name, degrees in (("XLAT", NORTH), ("XLONG", EAST)):
        data[name] = (dims, np.broadcast_to(degrees, NOISE[0].shape))
    series = read(data, region=[53, 90, 0, 360]).series
    assert_array_equal(series.time, DAYS)
    assert_allclose(series.cause, mean(COSINES * (NORTH > 53)), atol=1e-3)
    assert file.open_grid(settings_for(data), 0).name(6) == "52°N 101°E"


@pytest.mark.parametrize(
    "coords",
    [
        {"k": ("k", range(6), {"positive": "down"})},
        {"k": ("k", range(6), {"units": "hPa"})},
        {"below": ("k", range(6), {"positive": "down"})},
    ],
)
def test_a_vertical_axis_is_never_places(refusal, coords):
    assert "dataset.select={k:0}" in refusal(grid(("k", "i"), **coords).isel(i=0))


def test_stations_may_have_heights_and_names(read, settings_for):
    data = grid(alt=("j", range(6), {"positive": "up"})).isel(i=0)
    data["title"] = ("j", np.array(list("abcdef"), "S4"), {"cf_role": "timeseries_id"})
    assert_allclose(read(data).series.cause, NOISE[0, :, :, 0].mean(axis=1))
    assert file.open_grid(settings_for(data), 0).name(2) == "c"


@pytest.mark.parametrize("cells", [{}, {"j": 0, "i": 0}])
def test_final_and_preliminary_versions_are_merged(read, cells):
    data = grid(**CURVED).isel(cells)
    versions = [
        (data + (data.time < DAYS[30])).where(data.time >= DAYS[28]),
        data.isel(time=slice(30)),
    ]
    both = xr.concat(
        versions, pd.Index([5, 1], name="expver"), join="outer", coords="minimal", compat="override"
    )
    assert_allclose(read(both).series.cause, read(data).series.cause)


def test_a_calendar_may_go_by_its_days(read):
    attrs = {"units": "months since 1970-01-01", "calendar": "360"}
    data = grid().isel(i=0, j=0).assign_coords(time=("time", np.arange(40) + 0.5, attrs))
    assert read(data).series.time[13].isoformat() == "1971-02-01T00:00:00"


def test_dates_beside_a_bare_axis_are_its_time(read):
    data = grid().isel(i=0, j=0).drop_vars("time")
    data["date"] = ("time", DAYS.strftime("%Y%m%d").astype(int))
    assert_array_equal(read(data).series.time, DAYS)


@pytest.mark.parametrize("reference", ["crs", "crs: i j"])
def test_a_map_keeps_the_projection_and_the_units(settings_for, reference):
    data = grid(j=("j", range(6), {"units": "km"}), i=("i", range(5), {"units": "km"}))
    data["crs"] = ((), 0, {"grid_mapping_name": "polar_stereographic", "standard_parallel": 70.0})
    data["w"].attrs["grid_mapping"] = reference
    for found in (file.open_grid(settings_for(data), 0), file.grid_from_memory(data, ROLES)):
        coords = xr.Dataset(coords=found.coords)
        assert (coords["crs"].dims, coords["crs"].attrs) == ((), data["crs"].attrs)
        assert (coords["i"].attrs, found.name(7)) == ({"units": "km"}, "j 1, i 2")
