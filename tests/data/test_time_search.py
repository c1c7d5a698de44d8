"""Time that is not named as such."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from scevae_cli.data import file
from tests.data.monthly import ISO, ROLES, W, Y, lines


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("k", "FY{d:%Y} P{d.month}"),
        ("Monat", "{d.month}"),
        ("k", "{d:%B}"),
        ("k", "{d.year}{d.month}"),
        ("k", "{d:%m}:00"),
        ("k", "Semana {d.month} de {d:%Y}"),
        ("date", "{d:%y%m%d}"),
        ("k", "{d:%d/%m}"),
        ("k", "{d:%m-%d}"),
    ],
)
def test_what_looks_like_time_is_never_dropped_in_silence(read, refusal, name, form):
    text = f"{name},w,y\n" + lines(form + ",{w},{y}")
    assert f"'{name}'" in refusal(text)
    assert_array_equal(read(text, time=[]).series.cause, W)


@pytest.mark.parametrize(
    ("spoilt", "words"),
    [
        (ISO.replace("1989-03-01", "unknown"), "row 16, column 'date': 'unknown' is not a time"),
        (ISO.replace("-", "").replace("19890301", "19891301"), "row 16"),
        (ISO.replace("1990-", "x").replace("1991-", "x"), "row 26"),
    ],
)
def test_figures_without_a_time_are_a_mistake(refusal, spoilt, words):
    assert words in refusal("date,w,y\n" + spoilt)


@pytest.mark.parametrize("spelling", ["%d-%b", "%b %d", "%a %d %B"])
def test_days_without_a_year_are_not_taken_for_years(read, refusal, spelling):
    days = pd.date_range("2021-01-10", periods=48).strftime(spelling)
    assert "a day without a year" in refusal(pd.DataFrame({"k": days, "w": W, "y": Y}))
    months = pd.date_range("1925", periods=48, freq="MS").strftime(spelling.replace("%d", "%y"))
    assert_array_equal(read(pd.DataFrame({"k": months, "w": W, "y": Y})).series.cause, W)


QUARTERS = pd.period_range("1990", periods=48, freq="Q")


@pytest.mark.parametrize("name", ["date", "k"])
@pytest.mark.parametrize(
    "spelling", ["%Y:%q", "%Y-%q", "%Y0%q", "%Y.0%q", "%Y:0%q", "%Y-0%q", "0%q/%Y", "%Y00%q"]
)
def test_quarters_without_a_q_are_not_taken_for_months(read, refusal, name, spelling):
    table = pd.DataFrame({name: QUARTERS.strftime(spelling), "w": W, "y": Y})
    assert "a quarter or a month" in refusal(table)
    named = table.rename(columns={name: "quarter"})
    assert_array_equal(read(named).series.time, QUARTERS.to_timestamp())


def test_one_mistyped_quarter_does_not_make_the_rest_months(refusal):
    table = pd.DataFrame({"date": QUARTERS.strftime("%Y0%q"), "w": W, "y": Y})
    table.loc[7, "date"] = "199107"
    assert "a quarter or a month" in refusal(table)
    assert "'199107' is not a quarter" in refusal(table.rename(columns={"date": "qtr"}))


def test_quarters_after_a_point_are_not_taken_for_months(refusal):
    table = pd.DataFrame({"date": QUARTERS.strftime("%Y.%q"), "w": W, "y": Y})
    assert "a quarter or a month" in refusal(table)


def test_the_first_months_of_each_year_are_months_where_the_name_says_so(read):
    table = pd.DataFrame({"yyyymm": QUARTERS.strftime("%Y0%q"), "w": W, "y": Y})
    assert np.isfinite(read(table).series.cause[:13]).tolist() == [True] * 4 + [False] * 8 + [True]


@pytest.mark.parametrize(
    ("parts", "room"), [(2, 10), (2, 100), (6, 100), (13, 100), (36, 100), (12, 1000)]
)
def test_other_divisions_of_a_year_are_not_taken_for_months_or_days(refusal, parts, room):
    years, numbers = np.divmod(np.arange(48), parts)
    table = pd.DataFrame({"k": (1990 + years) * room + numbers + 1, "w": W, "y": Y})
    assert f"one of {parts} numbered parts" in refusal(table)


@pytest.mark.parametrize(("parts", "words"), [(4, "a quarter or a month"), (36, "36 numbered")])
def test_nor_are_they_in_a_column_of_their_own(refusal, parts, words):
    years, numbers = np.divmod(np.arange(48), parts)
    table = pd.DataFrame({"year": 1990 + years, "k": numbers + 1, "w": W, "y": Y})
    assert words in refusal(table, time=["year", "k"])


def test_a_winter_under_its_decembers_year_is_not_sorted_to_january(refusal):
    seasons = {"s": ["MAM", "JJA", "SON", "DJF"] * 12, "k": 1980 + np.arange(48) // 4}
    assert "year of its January" in refusal("year,s,w,y\n" + lines("{k},{s},{w},{y}", **seasons))


DAYS = pd.date_range("2019-03-06", periods=800)
GERMAN = np.array(["Montag", "Dienstag", "Mittwoch", "Donnerstag", "Freitag", "Samstag", "Sonntag"])
ROUNDS = {
    "weekdays": DAYS.day_name(),
    "short weekdays, newest first": DAYS.strftime("%a")[::-1],
    "business days with holidays": pd.bdate_range("2019", periods=90).delete([2, 30]).day_name(),
    "weekdays by the hour": pd.date_range("2019", periods=400, freq="h").day_name(),
    "weekdays in German": GERMAN[DAYS.day_of_week],
    "weekdays with a time": pd.date_range("2019", periods=400, freq="h").strftime("%a %H:%M"),
    "seasons": np.array(["Winter", "Spring", "Summer", "Fall"])[DAYS.month % 12 // 3],
    "quarters": QUARTERS.strftime("Q%q"),
    "numbered weekdays": DAYS.day_of_week,
    "days of the year": DAYS.day_of_year,
    "the same as floats with gaps": 1.0 * DAYS.day_of_year[np.arange(800) % 11 > 1],
    "the same across one new year": DAYS.day_of_year[250:350],
    "the same every 16 days": np.tile(np.arange(1, 366, 16), 3),
    "the same in summers": DAYS.day_of_year[DAYS.month.isin([6, 7, 8])],
    "the same with a code for a gap": np.where(np.arange(800) == 50, -999, DAYS.day_of_year),
    "three days a week": np.tile(["Mon", "Wed", "Fri"], 30),
    "weeks": DAYS[::7].strftime("W%V"),
    "months": DAYS.month,
    "days of the month": DAYS.day,
    "hours": np.arange(100) % 24,
}
NO_ROUNDS = {
    "a counter": np.arange(365) + 1,
    "a counter within runs": np.arange(400) % 50 + 1,
    "replicates": np.arange(400) % 4 + 1,
    "sorted classes": np.arange(420) // 60 + 1,
    "a category of numbers": np.random.default_rng(0).integers(1, 8, 400),
    "a category of weekdays": np.random.default_rng(0).choice(DAYS.day_name(), 400),
    "treatments in turn": np.tile(list("ABCDEFG"), 30),
    "shifts": np.tile(["early", "late", "night"], 30),
    "the wind's direction": np.cumsum(np.random.default_rng(0).normal(0, 20, 400)).round() % 360,
    "an empty column": np.full(50, np.nan),
}


def beside(cells, form, folder):
    w, y = np.random.default_rng(4).standard_normal((2, len(cells))).round(2)
    table = pd.DataFrame({"w": w, "y": y, "k": np.asarray(cells)})
    if form == "parquet":
        table.to_parquet(folder / "a.parquet")
        return folder / "a.parquet"
    return table.to_xarray().drop_vars("index").rename(index="row") if form == "nc" else table


@pytest.mark.parametrize("form", ["csv", "parquet", "nc"])
@pytest.mark.parametrize("name", ROUNDS)
def test_what_goes_round_like_the_calendar_is_time_under_any_name(refusal, tmp_path, name, form):
    assert "'k' looks like time" in refusal(beside(ROUNDS[name], form, tmp_path))


@pytest.mark.parametrize("form", ["csv", "nc"])
@pytest.mark.parametrize("changes", [{"time": []}, {"controls": "k"}])
def test_weekdays_may_be_ignored_or_be_a_control(read, tmp_path, form, changes):
    assert len(read(beside(ROUNDS["weekdays"], form, tmp_path), **changes).series) == len(DAYS)


def test_a_counter_does_not_stand_in_for_the_calendar(read, refusal, tmp_path):
    table = beside(ROUNDS["days of the year"], "csv", tmp_path).assign(t=range(len(DAYS)))
    assert "'k' looks like time" in refusal(table)
    assert len(read(table, time="t").series) == len(DAYS)


@pytest.mark.parametrize("form", ["csv", "nc"])
@pytest.mark.parametrize("name", NO_ROUNDS)
def test_counters_and_categories_leave_the_rows_in_order(read, tmp_path, name, form):
    series = read(beside(NO_ROUNDS[name], form, tmp_path)).series
    assert_array_equal(series.time, range(len(NO_ROUNDS[name])))


def test_measurements_that_resemble_times_are_left_alone(read):
    others = {
        "T": 20 + W,
        "min": W,
        "mm": abs(Y),
        "hr": 60 + np.arange(48) % 9,
        "index": Y,
        "mass": 1900 + np.sort(abs(100 * W)).round(),
    }
    loaded = read(pd.DataFrame({"w": W, "y": Y, "source": "Survey 2020", "pump": "ON", **others}))
    assert_array_equal(loaded.series.time, range(48))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (lambda d: {"k": d.strftime("%G%V")}, pd.date_range("2015-11-02", periods=48, freq="7D")),
        (lambda d: {"k": d.to_period("W")}, pd.date_range("2015-11-02", periods=48, freq="7D")),
        (lambda d: {"k": 10 * d.year + d.quarter}, pd.date_range("1990", periods=48, freq="QS")),
        (
            lambda d: {"time": d.year + (d.quarter - 1) / 4},
            pd.date_range("1990", periods=48, freq="QS"),
        ),
        (
            lambda d: dict(YY=d.year, MM=d.month, DD=d.day, hh=d.hour, mm=d.minute),
            pd.date_range("2020", periods=48, freq="10min"),
        ),
    ],
)
def test_weeks_quarters_and_minutes_in_a_file_and_in_memory(read, columns, expected):
    table = pd.DataFrame({**columns(expected), "w": W, "y": Y})
    assert_array_equal(read(table).series.time, expected)
    assert_array_equal(file.from_memory(table, ROLES).series.time, expected)
