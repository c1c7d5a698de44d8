"""The mean over places, where places come and go."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from scevae_cli.data import netcdf

DAYS = 1500
LEVELS = np.array([0.0, 5, 10, 15])
TIME = np.arange(DAYS)[:, None] / DAYS
ANGLE = 2 * np.pi * np.arange(DAYS)[:, None] / 365.25
NORMALS = {
    "levels": LEVELS + 0 * TIME,
    "a common trend": LEVELS + 20 * TIME,
    "own trends": LEVELS * (1 + TIME),
    "own seasons": LEVELS + LEVELS * np.sin(ANGLE + np.arange(4)),
}
ABSENT = {
    "at random": np.random.default_rng(1).uniform(size=(DAYS, 4)) < 0.1,
    "staggered": np.abs(TIME - [0.2, 0.4, 0.6, 0.8]) > 0.3,
    "in winter": (np.cos(ANGLE) > 0.7) & (LEVELS > 5),
}


def noise(seed, size=(DAYS, 4)):
    return np.random.default_rng(seed).standard_normal(size)


def stations(absent, **variables):
    coords = {"time": pd.date_range("2001", periods=DAYS), "station": list("abcd")}
    masked = {name: np.where(absent, np.nan, data) for name, data in variables.items()}
    return xr.Dataset({name: (tuple(coords), data) for name, data in masked.items()}, coords)


def long(data):
    return data.to_dataframe().dropna().reset_index()


@pytest.mark.parametrize("normals", NORMALS)
@pytest.mark.parametrize("absent", ABSENT)
def test_the_mean_is_that_of_all_places(read, normals, absent):
    w = NORMALS[normals] + noise(0, (DAYS, 1)) + 0.1 * noise(1)
    series = read(long(stations(ABSENT[absent], w=w, y=noise(2)))).series
    assert np.std(series.cause - w.mean(axis=1)) < 0.2  # the plain mean is off by 1 to 7
    whole = ~ABSENT[absent].any(axis=1)
    assert_allclose(series.cause[whole], w.mean(axis=1)[whole], atol=1e-12)


@pytest.mark.parametrize("effect", [0, 0.5])
def test_gaps_make_no_effect_and_hide_none(read, effect):
    w = LEVELS + noise(0)
    data = stations(ABSENT["at random"], w=w, y=LEVELS + effect * w + noise(1))
    series = read(long(data)).series
    assert np.polyfit(series.cause, series.effect, 1)[0] == pytest.approx(effect, abs=0.06)


def test_tables_grids_and_files_agree(read, monkeypatch):
    monkeypatch.setattr(netcdf, "BLOCK", 1000)
    data = stations(ABSENT["at random"], w=NORMALS["own seasons"] + noise(0), y=noise(1))
    expected = read(long(data)).series.cause
    files = [rows.drop(columns="station") for _, rows in long(data).groupby("station")]
    assert_allclose(read(data).series.cause, expected, atol=1e-6)
    assert_allclose(read(*files, station="file").series.cause, expected, atol=1e-6)


def test_cells_keep_their_areas_and_a_mask_is_no_gap(read):
    w = (LEVELS + noise(0, (DAYS, 1))).reshape(DAYS, 2, 2)
    coords = {"time": pd.date_range("2001", periods=DAYS), "lat": [0, 60], "lon": [0, 1]}
    grid = xr.Dataset({"w": (tuple(coords), w), "y": (tuple(coords), noise(1, w.shape))}, coords)
    grid["w"][:, 0, 0] = np.nan
    expected = grid["w"].weighted(np.cos(np.radians(grid["lat"]))).mean(["lat", "lon"])
    assert_allclose(read(grid).series.cause, expected, atol=1e-12)
    grid["w"][::3, 1, 1] = np.nan
    assert_allclose(read(grid).series.cause, expected, atol=0.01)


def test_a_station_that_replaces_another_makes_no_step(read):
    w = NORMALS["a common trend"] + noise(0, (DAYS, 1))
    absent = np.floor(4 * TIME) != np.arange(4)
    series = read(long(stations(absent, w=w, y=noise(1)))).series
    assert np.std(series.cause - w.mean(axis=1)) < 0.3


@pytest.mark.parametrize("settings", [{"outcome": "count"}, {"log": "y"}])
def test_amounts_differ_by_a_factor(read, settings):
    y = np.exp(noise(0, (DAYS, 1))) * [1, 10, 100, 1000]
    series = read(long(stations(ABSENT["at random"], w=noise(1), y=y)), **settings).series
    ratios = series.effect_variable.to_user(series.effect) / y.mean(axis=1)
    assert np.nanstd(np.log(ratios)) < 0.01


def test_a_dry_day_stays_dry(read):
    rain = noise(0, (DAYS, 1)).clip(0) * [1, 2, 3, 4]
    series = read(stations(ABSENT["at random"], w=rain, y=noise(1))).series
    assert_array_equal(series.cause == 0, rain[:, 0] == 0)


def test_what_places_share_or_never_change_stays_exact(read):
    index, switch = noise(0, (DAYS, 1)).round(2), noise(1, (DAYS, 1)) > 0
    data = stations(ABSENT["staggered"], w=index, y=switch, height=100.1 * LEVELS)
    loaded = read(long(data), outcome="binary", controls="height")
    assert_array_equal(loaded.series.cause, index[:, 0])
    assert_array_equal(loaded.series.effect, switch[:, 0])
    assert "height, which is constant" in " ".join(loaded.notes)


def test_a_glitch_costs_its_own_step_only(read):
    w = LEVELS + noise(0, (DAYS, 1))
    expected, w[700, 1] = w.mean(axis=1), 54321
    cause = read(stations(ABSENT["at random"], w=w, y=noise(1))).series.cause
    assert np.isnan(cause[700]) and np.nanmax(np.abs(cause - expected)) < 0.05


def test_soundings_at_ever_new_places_keep_their_mean(read):
    days = pd.date_range("2001", periods=100).repeat(3)
    rows = pd.DataFrame(noise(0, (300, 4)), columns=["w", "y", "lat", "lon"]).assign(time=days)
    assert_allclose(read(rows).series.cause, rows.groupby("time")["w"].mean())
