import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from scevae_cli.data import file
from scevae_cli.errors import UserError
from scevae_cli.settings import option


def dated(steps, frequency, **changes):
    w, y = np.random.default_rng(0).standard_normal((2, steps))
    dates = pd.date_range("1950-01-02", periods=steps, freq=frequency)
    chosen = option("dataset", "file", cause="w", effect="y", **changes)
    return dates, file.from_memory(pd.DataFrame({"w": w, "y": y}, dates), chosen).series


def unexplained(series, signal):
    """The share of a signal's spread that a constant and the calendar leave."""
    design = np.c_[np.ones(len(series)), series.calendar][series.selected]
    signal = np.asarray(signal, float)[series.selected]
    return (signal - design @ np.linalg.lstsq(design, signal)[0]).std() / signal.std()


def test_proxies_are_coded_by_their_kind(read, table):
    table = table.assign(flag=[1, 2] * 45, sky=["sun", "none", "rain ", "NA", "rain"] * 18)
    table["grade"] = [10, 30, 20] * 30
    series = read(table, proxies=["x", "flag", "sky", "grade"], categorical=["grade"]).series
    assert [(v.kind, v.levels) for v in series.proxy_variables] == [
        ("continuous", ()),
        ("binary", ("1", "2")),
        ("categorical", ("none", "rain", "sun")),
        ("categorical", ("10", "20", "30")),
    ]
    expected = [[0, 1, 0, 1, 0], [2, 0, 1, np.nan, 1], [0, 2, 1, 0, 2]]
    assert_array_equal(series.proxies[:5, 1:].T, expected)


def test_a_categorical_control_becomes_indicators(read, table):
    series = read(table.assign(sky=["a", "b", "c", "NA", "a"] * 18), controls=["sky", "x"]).series
    assert [v.name for v in series.control_variables] == ["sky=b", "sky=c", "x"]
    assert_array_equal(series.controls[:4, :2].T, [[0, 1, 0, np.nan], [0, 0, 1, np.nan]])


def test_a_yes_or_no_cause_is_0_or_1(read, table):
    series = read(table.assign(w=np.where(table["w"] > 0, "yes", "no"))).series
    assert_array_equal(series.cause, table["w"] > 0)


def test_useless_proxies_and_controls_are_dropped_with_a_note(read, table):
    table = table.assign(flat=3.0, empty=np.nan, twice=2 * table["x"] + 1)
    loaded = read(table, proxies=["flat", "empty"], controls=["x", "twice"])
    assert (loaded.series.proxies.shape, loaded.series.controls.shape) == ((90, 0), (90, 1))
    notes = " ".join(loaded.notes)
    for expected in ("proxy flat, which is constant", "proxy empty", "to the others: twice"):
        assert expected in notes


@pytest.mark.parametrize(
    ("columns", "changes", "expected"),
    [
        ({"w": 1.0}, {}, "the cause 'w' is constant"),
        ({"y": np.nan}, {}, "the effect 'y' has no values"),
        ({"y": list("abc") * 30}, {}, "needs numbers"),
        ({"x": lambda t: 3 * t["w"]}, {"controls": ["x"]}, "fully determined"),
        (
            {"x": [f"{n % 9} mm" for n in range(90)]},
            {"proxies": ["x"]},
            "row 2, column 'x': '0 mm'",
        ),
        ({}, {"proxies": ["W"]}, "named twice"),
        ({}, {"log": ["w"]}, "'w' is -0.132 at 2020-01-02"),
        ({}, {"log": ["x"]}, "not the cause"),
        ({}, {"time": "dat"}, "did you mean 'date'"),
        ({}, {"months": [7]}, "no step"),
        ({}, {"months": [2]}, "only 29 selected steps"),
        ({}, {"hours": [3]}, "needs times of day"),
        ({}, {"start": "3/1/20"}, "must be a date"),
        ({}, {"region": [0, 1, 0, 1]}, "dataset.region needs"),
    ],
)
def test_an_unusable_request_is_refused(refusal, table, columns, changes, expected):
    assert expected in refusal(table.assign(**columns), **changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"months": [13]},
        {"calendar": ["moon"]},
        {"step": "0D"},
        {"region": [5, 1, 0, 9]},
        {"cause": None},
    ],
)
def test_a_wrong_setting_is_named(changes):
    with pytest.raises(UserError, match=f"dataset.{next(iter(changes))}"):
        option("dataset", "file", **{"cause": "w", "effect": "y", **changes})


def test_the_logarithm_is_marked_and_a_further_column_is_left_alone(settings_for, table):
    table["w"] = table["w_hat"] = np.exp(table["w"])
    loaded = file.load(settings_for(table[::-1], log="W"), 0, ["w_hat"])
    assert loaded.series.cause_variable.log
    assert_allclose(loaded.series.cause, np.log(table["w"]))
    assert_array_equal(loaded.columns["w_hat"], table["w_hat"])


def test_a_selection_keeps_the_history():
    dates, series = dated(
        9000, "h", start="1950-02-15", end="1950-11", months=[2, 11, 12], hours=[23, 0]
    )
    expected = (dates >= "1950-02-15") & dates.month.isin([2, 11]) & dates.hour.isin([23, 0])
    assert_array_equal(series.selected, expected)
    assert np.isfinite(series.cause).all()


@pytest.mark.parametrize(("steps", "frequency"), [(40, "D"), (70, "YS")])
def test_a_short_or_yearly_series_gets_only_a_line(steps, frequency):
    series = dated(steps, frequency)[1]
    assert series.calendar.shape[1] == 1
    assert unexplained(series, np.arange(steps)) < 1e-9


def test_the_calendar_spans_the_cycles_of_its_axis():
    dates, monthly = dated(240, "ME")
    assert unexplained(monthly, dates.month == 3) < 1e-9
    dates, hourly = dated(2 * 8760, "h")
    season, day = np.cos(2 * np.pi * dates.day_of_year / 365), np.sin(2 * np.pi * dates.hour / 24)
    for signal in (
        season,
        season * day,
        dates.hour == 8,
        dates.day_of_week == 2,
        day * (dates.day_of_week > 4),
    ):
        assert unexplained(hourly, signal) < 0.02
    assert hourly.calendar.shape[1] <= 80
    assert_allclose(hourly.calendar.std(axis=0), 1)


def test_calendar_parts_can_be_chosen():
    dates, series = dated(800, "D", calendar=["week"])
    assert series.calendar.shape[1] == 6
    assert unexplained(series, dates.day_of_week) < 1e-9
    assert dated(800, "D", calendar="none")[1].calendar.shape == (800, 0)


def test_the_calendar_has_full_rank_on_a_selection_and_beside_controls(read):
    dates, summer = dated(3000, "D", months=[6, 7, 8])
    assert np.linalg.cond(np.c_[np.ones(3000), summer.calendar][summer.selected]) < 1e4
    assert unexplained(summer, np.cos(4 * np.pi * dates.day_of_year / 365.25)) < 0.05
    table = pd.DataFrame(
        {"date": dates, "w": summer.cause, "y": summer.effect, "dow": dates.day_name()}
    )
    series = read(table, controls=["dow"]).series
    assert np.linalg.cond(np.c_[np.ones(3000), series.controls, series.calendar]) < 100


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(("start", "steps"), [("2019-03-10", 1000), ("2019-01-01", 10_000)])
def test_daily_cycles_follow_both_the_wall_clock_and_the_sun(start, steps, as_text):
    wall = pd.date_range(start, periods=steps, freq="h", tz="Europe/Paris")
    w, y = np.random.default_rng(0).standard_normal((2, steps))
    table = pd.DataFrame({"time": wall.astype(str) if as_text else wall, "w": w, "y": y})
    series = file.from_memory(table, option("dataset", "file", cause="w", effect="y")).series
    rush, noon = wall.hour.isin([8, 17]), wall.tz_convert("UTC").hour == 12
    for signal in (rush, noon, wall.day_of_week == 6):
        assert unexplained(series, signal) < 1e-6


def test_the_summary_says_what_the_gaps_in_each_control_cost(read, table):
    table = table.assign(x=table["x"].mask(table.index < 10), sky=["a", "b", "c"] * 30)
    table.loc[8:12, "sky"] = table.loc[0, "y"] = None
    notes = " ".join(read(table, controls=["sky", "x"]).notes)
    assert "gaps in the controls cost 12 (x 9, sky 5), which leaves 77." in notes


def test_values_in_place_of_the_causes_name_get_a_short_message():
    with pytest.raises(UserError, match=r"^dataset.cause has 5,000 items.{,80}$"):
        option("dataset", "file", cause=list(range(5000)), effect="y")


def test_a_category_is_one_however_it_is_typed(read, table):
    typed = table.assign(w=["yes", "no", "No", "YES", "yes.", "no"] * 15, x=["AA", "Aa", "aa"] * 30)
    typed.loc[3, "w"] = "yes"
    series = read(typed, proxies="x").series
    assert series.cause_variable.levels == ("no", "yes")
    assert_array_equal(series.cause, [1, 0, 0, 1, 1, 0] * 15)
    assert series.proxy_variables[0].levels == ("AA", "Aa", "aa")
