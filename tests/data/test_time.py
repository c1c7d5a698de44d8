import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from scevae_cli.data import file
from scevae_cli.settings import option


def over(dates, **columns):
    """A table of w and y with the given time columns, or else with `dates` as one."""
    w, y = np.random.default_rng(1).standard_normal((2, len(dates))).round(3)
    return pd.DataFrame({**(columns or {"date": dates}), "w": w, "y": y})


def on_axis(name, values, times, **attrs):
    return xr.Dataset({name: ("time", np.asarray(values))}, {"time": ("time", times, attrs)})


DAYS = pd.date_range("1999-12-01", periods=100)
HOURS = pd.date_range("2020-02-28", periods=100, freq="30min")
MONTHS = pd.date_range("1960-01-01", periods=600, freq="MS")


@pytest.mark.parametrize(
    ("dates", "spelling"),
    [
        *(
            (DAYS, s)
            for s in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%y-%m-%d", "%Y/%m/%d", "%Y%m%d")
        ),
        *((DAYS, s) for s in ("%d %b %Y", "%d-%b-%y", "%A, %B %d, %Y", "%d%b%Y", "%Y%j")),
        (DAYS, "%Y-%j"),
        (pd.date_range("2020-10-05", periods=40, freq="7D"), "%G-W%V"),
        (HOURS[::2], "%Y-%m-%d %H"),
        *((HOURS, s) for s in ("%Y%m%dT%H%M%SZ", "%Y%m%d:%H%M", "%Y-%m-%d %H:%M CET")),
        *((HOURS, s) for s in ("%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%Y%m%d%H%M")),
        *((MONTHS, s) for s in ("%Y-%m", "%Y%m", "%m/%Y", "%b %Y", "%b-%y", "%YM%m", "%d.%m.%Y")),
        *((MONTHS, s) for s in ("%d/%m/%Y", "%m/%d/%Y")),
    ],
)
def test_dates_are_read_in_the_usual_spellings(read, dates, spelling):
    assert_array_equal(read(over(dates.strftime(spelling))).series.time, dates)


@pytest.mark.parametrize(
    ("dates", "columns"),
    [
        (DAYS, lambda d: {"timestamp": d.as_unit("s").astype(int)}),
        (DAYS, lambda d: {"Date": (d - pd.Timestamp("1899-12-30")).days}),
        (DAYS, lambda d: {"yy": d.year % 100, "mm": d.month, "dd": d.day}),
        (MONTHS, lambda d: {"time": np.round(d.year + (d.month - 0.5) / 12, 3)}),
        (MONTHS, lambda d: {"Year": d.year, "Month": d.month_name()}),
        (MONTHS[::3], lambda d: {"period": d.to_period("Q").astype(str)}),
        (MONTHS[::3], lambda d: {"year": d.year, "quarter": d.quarter}),
        (HOURS, lambda d: {"TIMESTAMP_END": d + d.freq, "TIMESTAMP_START": d}),
        (HOURS, lambda d: {"Date": d.date, "Time": d.time}),
        (HOURS, lambda d: {"Year": d.year, "DoY": d.day_of_year, "Hour": d.hour + d.minute / 60}),
        (HOURS, lambda d: {"day": d.date, "hhmm": 100 * d.hour + d.minute}),
        (HOURS[::2], lambda d: {"dteday": d.date, "hr": d.hour, "min": d.day}),
    ],
)
def test_time_is_found_in_numbers_and_in_several_columns(read, dates, columns):
    assert_array_equal(read(over(dates, **columns(dates))).series.time, dates)


def test_listed_columns_with_unknown_names_go_from_year_to_minute(read):
    parts = dict(a=HOURS.year, b=HOURS.month, c=HOURS.day, d=HOURS.hour, e=HOURS.minute)
    assert_array_equal(read(over(HOURS, **parts), time=list(parts)).series.time, HOURS)


def test_day_and_month_in_doubt_are_refused_until_settled(read, refusal):
    days = DAYS[(DAYS.day <= 12) & (DAYS.year == 2000)]
    table = over(days.strftime("%d/%m/%Y"))
    message = refusal(table)
    assert "row 3, column 'date': '02/01/2000'" in message
    assert "dataset.date_order" in message
    series = read(table, date_order="dmy").series
    assert_array_equal(series.time[np.isfinite(series.cause)], days)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2000-02-31", "row 7, column 'date': '2000-02-31' is not a date"),
        ("", "row 7, column 'date': an empty cell"),
        ("1999-12-05", "row 7 repeats the time 1999-12-05 of row 6; set dataset.repeats"),
        ("1999-12-05 03:00", "dataset.step"),
        ("2001-12-06", "nothing lies between 2000-03-09 and 2001-12-06"),
    ],
)
def test_a_wrong_time_is_named(refusal, value, expected):
    table = over(DAYS.astype(str))
    table.loc[5, "date"] = value
    assert expected in refusal(table)


@pytest.mark.parametrize(("rule", "expected"), [("mean", 2), ("first", 1), ("last", 3)])
def test_repeats_are_settled_by_the_setting(read, rule, expected):
    table = over(DAYS.insert(0, DAYS[0]))
    table.loc[:1, "w"] = [1, 3]
    assert_array_equal(read(table, repeats=rule).series.cause, [expected, *table["w"][2:]])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.sampled_from(["100ms", "10min", "h", "D", "B", "W", "28D", "30D", "MS", "BME", "QE", "YE"]),
    st.sets(st.integers(1, 78), max_size=25),
)
def test_absent_steps_become_gaps_at_any_frequency(frequency, absent):
    table = over(pd.date_range("1950-03-06", periods=80, freq=frequency))
    rows = table.drop(absent).sample(frac=1, random_state=0)
    series = file.from_memory(rows, option("dataset", "file", cause="w", effect="y")).series
    assert_array_equal(series.cause, table["w"].mask(table.index.isin(absent)))


def test_a_counter_orders_the_rows_and_keeps_its_gaps(read):
    table = over(range(50), t=np.arange(50))
    rows = table.drop([7, 8])[::-1]
    assert_array_equal(read(rows).series.cause, table["w"].mask(table.index.isin([7, 8])))
    assert_array_equal(read(rows, time=[]).series.cause, rows["w"])


def test_rows_dropped_from_a_frame_in_memory_are_gaps():
    table = over(range(50)).drop(columns="date")
    chosen = option("dataset", "file", cause="w", effect="y")
    series = file.from_memory(table.drop([7, 8]), chosen).series
    assert_array_equal(series.cause, table["w"].mask(table.index.isin([7, 8])))


def test_summers_are_not_spliced(read):
    days = pd.date_range("2001-06-01", "2003-08-31")
    series = read(over(days[days.month.isin([6, 7, 8])])).series
    assert_array_equal(np.isfinite(series.cause), days.month.isin([6, 7, 8]))


@pytest.mark.parametrize("frequency", ["h", "D"])
def test_daylight_saving_makes_no_gap_and_no_repeat(read, frequency):
    dates = pd.date_range("2021-10-29", periods=160, freq=frequency, tz="Europe/Berlin")
    series = read(table := over(dates)).series
    assert_array_equal(series.cause, table["w"])
    assert_array_equal(np.diff(series.time), np.timedelta64(1, frequency))


def test_a_loggers_jitter_is_no_gap_and_a_step_averages(read, refusal):
    rng = np.random.default_rng(0)
    table = over(HOURS + pd.to_timedelta(rng.integers(-20, 20, 100), "s"))
    assert_array_equal(read(table).series.cause, table["w"])
    assert "100 steps of 30 minutes" in " ".join(read(table).notes)
    seconds = np.sort(rng.choice(40 * 86_400, 400, replace=False))
    uneven = over(DAYS[0] + pd.to_timedelta(seconds, "s"))
    assert "dataset.step" in refusal(uneven)
    expected = uneven.resample("D", on="date")["w"].mean()
    assert_allclose(read(uneven, step="1D").series.cause, expected, atol=1e-12)


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "julian", "all_leap", "standard"])
def test_other_calendars_are_regular(read, calendar):
    dates = xr.date_range("0800-01-01", periods=800, calendar=calendar, use_cftime=True)
    series = read(over(dates).set_index("date").to_xarray(), months=[2]).series
    assert list(series.time) == list(dates)
    assert_array_equal(series.selected, dates.month == 2)


def test_a_table_with_30_february_has_360_days(read):
    dates = xr.date_range("2001-01-01", periods=90, calendar="360_day")
    assert read(over(dates.strftime("%Y-%m-%d"))).series.time[59] == cftime.Datetime360Day(
        2001, 2, 30
    )


@pytest.mark.parametrize(
    ("units", "start", "expected"),
    [
        # 1582-10-15 is Julian day 2299161, and the Julian 1582-10-14 is nine days after it.
        ("days since 1582-10-14 00:00", 2450084 - 2299170, pd.date_range("1996", periods=40)),
        ("days since 1-1-1 00:00:0.0", 2450084 - 1721424, pd.date_range("1996", periods=40)),
        ("days since 1996-01-01 02:00 +02:00", 0, pd.date_range("1996", periods=40)),
        ("months since 1960-01-01", 0.5, MONTHS[:40]),
        ("years since 1960", 0, MONTHS[:480:12]),
    ],
)
def test_odd_netcdf_units_give_the_right_dates(read, units, start, expected):
    table, times = over(expected), start + np.arange(40.0)
    data = on_axis("w", table["w"], times, units=units, calendar="gregorian")
    assert_array_equal(read(data.assign(y=("time", table["y"].values))).series.time, expected)


def test_a_mean_stamped_at_the_end_of_its_month_belongs_to_that_month(read):
    edges = (MONTHS[:61] - MONTHS[0]).days.to_numpy()
    cause = on_axis(
        "w",
        MONTHS[:60].month % 5 + np.arange(60) ** 2,
        edges[1:],
        units="days since 1960-01-01",
        bounds="edges",
    )
    cause["edges"] = (("time", "side"), np.c_[edges[:-1], edges[1:]])
    assert_array_equal(read(cause, over(MONTHS[:60])[["date", "y"]]).series.cause, cause["w"])


YEARS = np.arange(1950, 2000)
INDEX = np.random.default_rng(2).standard_normal(50).round(3)


def winters(name, stamp, bounds=None):
    """The value for the winter or year Y is INDEX[Y - 1950]; a stamp is (years later, MM-DD)."""

    def dates(later, day):
        return pd.to_datetime([f"{year + later}-{day}" for year in YEARS]).to_numpy()

    if stamp is None:
        return xr.Dataset({name: ("Year", INDEX)}, {"Year": YEARS})
    data = on_axis(name, INDEX, dates(*stamp))
    if bounds:
        data["edges"] = (("time", "side"), np.c_[dates(*bounds[0]), dates(*bounds[1])])
        data["time"].encoding.update(bounds="edges", units="days since 1900-01-01")
    return data


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "changes"),
    [
        ((None,), ((0, "01-15"),), {}),
        ((None,), ((0, "12-31"),), {}),
        (((0, "01-01"),), ((0, "08-15"),), {}),
        (((0, "01-15"),), ((-1, "12-01"),), {}),
        ((None,), ((-1, "11-01"), [(-1, "11-01"), (0, "04-01")]), {}),
        ((None,), ((0, "11-15"), [(0, "10-01"), (1, "01-01")]), {}),
        ((None,), ((-1, "12-01"),), {"join": "nearest"}),
        ((None,), ((0, "12-01"),), {"join": "calendar"}),
    ],
)
def test_winters_with_differing_stamps_are_joined_to_the_same_winter(
    read, first, second, changes, swap
):
    cause, effect = (second, first) if swap else (first, second)
    series = read(winters("w", *cause), winters("y", *effect), **changes).series
    assert_array_equal(np.c_[series.cause, series.effect], np.c_[INDEX, INDEX])


@pytest.mark.parametrize(("first", "second"), [(None, (0, "12-01")), ((0, "01-15"), (0, "12-31"))])
def test_a_winter_in_doubt_is_refused(refusal, first, second):
    assert "dataset.join=nearest" in refusal(winters("w", first), winters("y", second))


def test_files_are_joined_on_time_over_the_overlap_of_cause_and_effect(read):
    table = over(DAYS)
    cause = table[["date", "w"]][10:].assign(date=lambda t: t["date"] + pd.Timedelta("23h"))
    proxy = on_axis("w", table["w"][40:] * 2, DAYS[40:] + pd.Timedelta("12h"))
    series = read(cause, table[["date", "y"]][:80], proxy, cause="a.w", proxies=["c"]).series
    assert_array_equal(series.time, DAYS[10:80])
    assert_array_equal(series.cause, table["w"][10:80])
    assert_array_equal(series.proxies[:, 0], 2 * table["w"].mask(table.index < 40)[10:80])
    assert series.proxy_variables[0].name == "c.w"


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (over(DAYS)[["w"]], "only the row order"),
        (over(MONTHS)[["date", "w"]], "set dataset.step"),
        (over(DAYS + pd.Timedelta("900D"))[["date", "w"]], "no time in common"),
        (over(DAYS), "write 'a.y' or 'b.y'"),
    ],
)
def test_files_that_cannot_be_joined_are_refused(refusal, other, expected):
    assert expected in refusal(over(DAYS)[["date", "y"]], other)


def test_a_record_past_the_limit_is_refused(refusal):
    times = np.r_[np.arange(50_000), np.arange(2_000_000, 2_000_009)]
    assert "past the limit of 2,000,000" in refusal(over(times, t=times))
