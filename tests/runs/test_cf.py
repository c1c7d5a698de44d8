"""`results.nc` against the IOOS compliance checker, and our units against UDUNITS."""

from dataclasses import replace

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

import scevae_cli
from scevae_cli.data.file import grid_from_memory
from scevae_cli.maps import folder as maps
from scevae_cli.runs import units
from scevae_cli.runs.folder import load_run
from scripts.confounded_grid import confounded_grid
from scripts.place_systems import places

suite = pytest.importorskip("compliance_checker.suite")
cf_units = pytest.importorskip("cf_units")
pytestmark = [
    pytest.mark.usefixtures("without_figures"),
    pytest.mark.filterwarnings("ignore:The ioos_sos checker"),
]
# Not CF's rule: this checker wants dates on any axis that is named `time`.
NAMED_TIME = "check_spatiotemporal_dims_have_coordinate_vars"
QUICK = {"model": "regression", "intervention": "shift", "checks": "none"}


def complaints(folder, *skipped):
    checker = suite.CheckSuite()
    checker.load_all_available_checkers()
    with netCDF4.Dataset(folder / "results.nc") as dataset:
        [(results, errors)] = checker.run_all(dataset, ["cf:1.11"], skip_checks=skipped).values()
    assert not errors
    failed = (result for result in results if result.value[0] != result.value[1])
    return [message for result in failed for message in result.msgs]


@pytest.mark.parametrize("calendar", ["standard", "360_day", None])
def test_a_run_passes_and_keeps_the_users_units(station, tmp_path, calendar):
    data = xr.Dataset({name: ("time", values) for name, values in station.items()})
    if calendar:
        data["time"] = xr.date_range("2000-01-01", periods=len(station), calendar=calendar)
    else:
        data["time"] = np.arange(len(station))
    data["w"].attrs["units"], data["y"].attrs["units"] = "ug/m3", "deaths"
    folder = scevae_cli.estimate(data, "w", "y", "x", **QUICK).save(tmp_path)
    assert complaints(folder, *([] if calendar else [NAMED_TIME])) == []
    raw = xr.load_dataset(folder / "results.nc")
    assert (raw["cause"].units, raw["ite"].units, raw["ite"].original_units) == (
        "ug/m3", "1", "deaths",
    )  # fmt: skip
    assert load_run(folder)[0].arrays["ite"].units == "deaths"
    assert raw["confounder"].dims == ("time", "latent")


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("space", ["pooled", "stacked"])
def test_a_run_over_places_passes_and_loads_as_it_was(tmp_path, space, dated):
    data = places(3, 80, seed=0).reset_index().replace("place 1", "São Paulo")
    if dated:
        data["time"] = pd.Timestamp("2001-01-01") + pd.to_timedelta(data["time"], "D")
    options = {"station": "station", "time": "time", "space": space}
    found = scevae_cli.estimate(data, "w", "y", "x1", **QUICK, **options)
    assert complaints(found.save(tmp_path)) == []
    xr.testing.assert_equal(load_run(tmp_path)[0].arrays, found.arrays)


@pytest.mark.parametrize("form", ["grid", "stations"])
def test_a_map_passes(tmp_path, form):
    data, options = confounded_grid(1, 2, 60), {}
    data["w"].attrs["units"], data["y"].attrs["units"] = "K", "mm/day"
    data["lat"].attrs, data["lon"].attrs = {}, {"units": "degrees"}
    if form == "stations":
        data = data.to_dataframe().reset_index()
        data["site"], options = pd.factorize(data["lon"])[0].astype(str), {"station": "site"}
    found = scevae_cli.estimate(data, "w", "y", "x1", space="cells", **QUICK, **options)
    assert complaints(found.save(tmp_path)) == []
    if form == "grid":
        assert xr.load_dataset(tmp_path / "results.nc")["effect_total"].units == "(mm/day)/(K)"


def test_a_map_keeps_its_projection_and_the_units_of_its_axes(tmp_path):
    data = confounded_grid(2, 2, 60)
    found = scevae_cli.estimate(data, "w", "y", "x1", space="cells", **QUICK)
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    crs = {"grid_mapping_name": "rotated_latitude_longitude", **pole}
    axes = {
        name: (
            (name,),
            np.arange(2.0),
            {"standard_name": meaning, "units": "degrees", "axis": axis},
        )
        for name, meaning, axis in [("rlat", "grid_latitude", "Y"), ("rlon", "grid_longitude", "X")]
    }
    true = {name: (tuple(axes), 50 + np.eye(2), {}) for name in ("lat", "lon")}
    coords = {**axes, **true, "pole": ((), np.array(0, np.int32), crs)}
    grid = replace(grid_from_memory(data, found.settings.dataset), dims=tuple(axes), coords=coords)
    result = maps.estimate_map(grid, found.settings, "cpu", lambda _: None)
    maps.save(tmp_path / "first", result, found.provenance)
    maps.save(tmp_path / "joined", *load_run(tmp_path / "first"))
    for folder in (tmp_path / "first", tmp_path / "joined"):
        assert complaints(folder) == []
        with netCDF4.Dataset(folder / "results.nc") as raw:
            assert raw["effect_total"].grid_mapping == raw["significant"].grid_mapping == "pole"
            assert (raw["pole"].__dict__, raw["rlat"].units) == (crs, "degrees")


@pytest.mark.parametrize(
    "text",
    ["kg m-2 s-1", "µg/m³", "m s**-1", "degC", "°C", "hPa", "%", "mm/day", "W/m^2", "1e-3", "1/s"],
)
def test_common_units_stay(text):
    assert units.udunits(text) == text


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("(deaths)/(ug/m3)", "(1)/(ug/m3)"),
        ("mm of rain per unit of index", "mm"),
        ("m per s of wind per K of heat", "(1)/(K)"),
        ("deaths per ug/m3", "1"),
    ],
)
def test_a_slope_keeps_the_parts_that_are_valid(text, valid):
    assert units.udunits(text) == valid


@hypothesis_settings(max_examples=300, derandomize=True)
@given(st.from_regex(units._PRODUCT, fullmatch=True, alphabet=st.characters(max_codepoint=0x3FF)))
def test_whatever_stays_is_valid(text):
    for each in (text, f"{text} of rain per {text} of heat"):
        assert cf_units.Unit(units.udunits(each)).is_udunits()
