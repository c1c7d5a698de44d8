"""The wall clock behind stamps that do not show it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from scevae_cli import estimate
from scevae_cli.data import file
from scevae_cli.data.axis import Axis
from scevae_cli.data.clocks import Clock, Clocks
from scevae_cli.data.times import GREGORIAN, HOUR, Step, Times
from scevae_cli.errors import UserError
from scevae_cli.settings import option

BERLIN, DENVER = "Europe/Berlin", "America/Denver"


def stamps(step="h", days=400):
    start = pd.Timestamp("2021-01-01", tz="UTC")
    return pd.date_range(start, start + pd.Timedelta(days=days), freq=step, unit="us")


def rush_hours(times, zone):
    local = times.tz_convert(zone)
    hour = (local.hour + local.minute / 60).to_numpy()
    morning, evening, afternoon = (
        np.exp(-(((hour - peak) / width) ** 2) / 2) for peak, width in [(8, 1), (17, 1.5), (14, 3)]
    )
    return np.where(local.day_of_week < 5, 4 * (morning + evening), 2 * afternoon)


def sunshine(times, latitude, longitude):
    tilt = np.radians(-23.4 * np.cos(2 * np.pi * (times.day_of_year + 10) / 365))
    angle, north = np.radians(15 * (times.hour - 12) + longitude), np.radians(latitude)
    height = np.sin(north) * np.sin(tilt) + np.cos(north) * np.cos(tilt) * np.cos(angle)
    return 20 * height.to_numpy().clip(0)


def unrelated(times, cycle, seed=0):
    """A cause and an effect that share nothing but the cycle."""
    w, y = cycle + np.random.default_rng(seed).standard_normal((2, len(times)))
    return pd.DataFrame({"time": times, "w": w, "y": y})


def settings(**changes):
    return option("dataset", "file", cause="w", effect="y", **changes)


def found(table, **changes):
    notes = file.from_memory(table, settings(**changes)).notes
    return " ".join(note for note in notes if "data show" in note)


def immediate(table, **changes):
    result = estimate(table, "w", "y", model="regression", checks="none", horizon=1, **changes)
    return result.effect["immediate"]


@pytest.mark.parametrize(
    ("zone", "step", "days"),
    [(BERLIN, "h", 400), ("Asia/Tokyo", "h", 400), (DENVER, "3h", 800), (DENVER, "6h", 1100)],
)
def test_rush_hours_in_utc_are_no_effect(monkeypatch, zone, step, days):
    times = stamps(step, days)
    table = unrelated(times, rush_hours(times, zone))
    effect = immediate(table)
    assert effect["lower"] < 0 < effect["upper"]
    monkeypatch.setattr(Clocks, "best", lambda *_: Clock())
    assert immediate(table)["lower"] > 0.04


def test_each_stacked_place_has_its_own_clock():
    times = stamps(days=200)
    table = pd.concat(
        unrelated(times, rush_hours(times, zone), seed).assign(station=zone)
        for seed, zone in enumerate([BERLIN, DENVER])
    )
    effect = immediate(table, space="stacked")
    assert effect["lower"] < 0 < effect["upper"]
    assert "2 places" in found(table, space="stacked")


def test_a_real_effect_stays():
    table = unrelated(times := stamps(), rush_hours(times, DENVER))
    effect = immediate(table.assign(y=table["y"] + 0.5 * table["w"]))
    assert effect["lower"] < 0.5 < effect["upper"]


@pytest.mark.parametrize(
    ("zone", "rule", "hours"),
    [
        (BERLIN, "Europe", 1),
        ("America/New_York", "North America", -5),
        ("Australia/Sydney", "Australia", 10),
        ("Pacific/Auckland", "New Zealand", 12),
    ],
)
def test_the_wall_clock_is_that_of_pandas(zone, rule, hours):
    times = stamps(days=800)
    clocks = Clocks(Axis(Times(times.asi8, GREGORIAN), Step(HOUR), 0))
    assert clocks.best([unrelated(times, rush_hours(times, zone))["w"].to_numpy()]).rule == rule
    wall = clocks.on(Clock(rule, hours)).times.wall_clock
    # New York's clocks go back an hour earlier in UTC than they go forward.
    assert (wall != times.tz_convert(zone).tz_localize(None).asi8).sum() <= 2 * (hours < 0)


@pytest.mark.parametrize("step", ["h", "2h", "3h", "6h"])
@pytest.mark.parametrize("days", [110, 800])
def test_the_sun_and_noise_show_no_clock(step, days):
    times = stamps(step, days)
    for cycle in (0, sunshine(times, 50, 10), sunshine(times, -35, 150)):
        assert not found(unrelated(times, cycle))


def test_local_times_are_left_alone():
    table = unrelated(times := stamps(), rush_hours(times, BERLIN))
    local = times.tz_convert(BERLIN)
    assert not found(table.assign(time=local))
    assert not found(table.assign(time=local.tz_localize(None)), repeats="mean")
    assert not found(table, calendar=["trend", "year"])


def test_the_cause_may_follow_people_and_the_effect_the_sun():
    table = unrelated(times := stamps(), rush_hours(times, BERLIN))
    assert "Europe" in found(table.assign(y=table["y"] + 5 * sunshine(times, 50, 10)))


@pytest.mark.parametrize(
    ("step", "searched"),
    [("15min", True), ("45min", False), ("90min", False), ("12h", False), ("D", False)],
)
def test_other_steps(step, searched):
    times = stamps(step, 160)
    assert bool(found(unrelated(times, rush_hours(times, BERLIN)))) == searched


def test_gaps_switches_and_constants():
    table = unrelated(times := stamps(), rush_hours(times, BERLIN))
    lost = np.random.default_rng(1).random(len(table)) < 0.3
    assert "Europe" in found(table.assign(w=table["w"].mask(lost)))
    assert "Europe" in found(table.assign(w=table["w"].mask(table.index % 2 == 0)))
    assert "Europe" in found(table.assign(w=1 * (table["w"] > 2), y=1 * (table["y"] > 2)))
    with pytest.raises(UserError, match="is constant"):
        found(table.assign(w=1.0))


def test_a_cell_does_not_depend_on_those_read_before_it():
    times = stamps(days=200)
    cycles = rush_hours(times, BERLIN), 0, rush_hours(times, DENVER)
    tables = [unrelated(times, cycle, seed) for seed, cycle in enumerate(cycles)]
    table = pd.concat(one.assign(station=name) for name, one in zip("abc", tables, strict=True))
    grid, order = file.grid_from_memory(table, settings(space="cells")), [0, 1, 2, 1, 0]
    for index, cell in zip(order, grid.cells(order), strict=True):
        alone = file.from_memory(tables[index], settings()).series
        assert_array_equal(cell.calendar, alone.calendar)
        assert_array_equal(cell.time, times.tz_localize(None))
