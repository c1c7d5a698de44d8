"""Tables in the layouts of public portals, and time that is not named as such."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from scevae_cli.data import delimited, file, formats
from scevae_cli.errors import UserError
from scevae_cli.settings import option

MONTHS = pd.date_range("1988-01-01", periods=48, freq="MS")
W, Y = np.random.default_rng(3).standard_normal((2, 48)).round(2)
SEASONS = ["DJF", "JFM", "FMA", "MAM", "AMJ", "MJJ", "JJA", "JAS", "ASO", "SON", "OND", "NDJ"] * 4
ROLES = option("dataset", "file", cause="w", effect="y")


def lines(form, **columns):
    """`form` for each month, of its date d, its values w and y, and any other columns."""
    rows = pd.DataFrame({"d": MONTHS, "w": W, "y": Y, **columns}).to_dict("records")
    return "".join(form.format(**row) + "\n" for row in rows)


ISO = lines("{d:%Y-%m-%d},{w},{y}")
SPACED = lines("  {d:%Y %m} {w:7} {y:7}")
EXPORTS = {
    "a row of codes": "when,w,y\nfactors,1,0\nTransform:,5,2\n"
    + lines("{d.month}/1/{d.year},{w},{y}"),
    "three headers": "Price,w,y\nTicker,QRS,QRS\nDate,,\n" + ISO,
    "a logger's four headers": '"TOA5","hut","CR1000","7","os","prog","1","t"\n'
    '"TIMESTAMP","w","y"\n"TS","V","A"\n"","Avg","Smp"\n' + ISO,
    "formats below the header": "# a gauge\ndatetime\tw\ty\n20d\t14n\t14n\n"
    + ISO.replace(",", "\t"),
    "a table of details above": "latitude,longitude,elevation\n52.5,13.4,38\n\ntime,w,y\n" + ISO,
    "a legend below": "date,w,y\n" + ISO + "\nLegend\n1) provisional\nw,wind, in m/s, 10 m,up\n",
    "means below": "date,w,y\n" + ISO + "1988-1991 mean,0.1,0.2\nMaximum,3,4\n,2.5,1.5\n",
    "yearly totals": "date,w,y\n" + ISO.replace("1989-01", "Total 1988,1,2\n1989-01"),
    "prose below spaces": "year mm w y\n" + SPACED + "See www.example.org for the 2 sources used\n",
    "a remark ends a row": "yyyy mm w y\n mm degC\n" + SPACED[:-1] + "#  Provisional\n",
    "flags": "date,w,y\n" + lines("{d:%Y-%m},{w}{f},{y}", f=["", "*", "#", " p", " (e)", "†"] * 8),
    "no name for the time": "Title\n\n,w,y\n" + lines("{d:%Y%m}, {w}, {y}"),
    "a foreign name for it": "w;y;Zeitraum\n" + lines("{w};{y};{d:%Y%m%d}"),
    "Unix time under any name": "dt,w,y\n"
    + lines("{s},{w},{y}", s=MONTHS.as_unit("s").astype(int)),
    "year.month": "Date,w,y\n" + lines("{d:%Y.%m},{w},{y}"),
    "Yr and Mn": "Yr,Mn,w,y\n" + lines("{d:%Y,%m},{w},{y}"),
    "seasons": "SEAS YR w y\n" + lines("{s} {d:%Y} {w} {y}", s=SEASONS),
    "month names under any name": "year,p,w,y\n" + lines("{d:%Y,%b},{w},{y}"),
    "a counter beside packed dates": "t,k,w,y\n" + lines("{t},{d:%Y%m},{w},{y}", t=range(48)),
}


def assert_clean(loaded):
    assert_array_equal(loaded.series.time, MONTHS)
    assert_array_equal([loaded.series.cause, loaded.series.effect], [W, Y])


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_clean_series(read, name):
    assert_clean(read(EXPORTS[name]))


def test_flags_are_counted_and_only_units_are_units(read):
    assert "In w, used 40 values with a flag" in " ".join(read(EXPORTS["flags"]).notes)
    names = ("three headers", "a remark ends a row", "a logger's four headers", "a row of codes")
    assert [read(EXPORTS[n]).series.cause_variable.units for n in names] == ["", "mm", "V", ""]


@pytest.mark.parametrize("mark", ["***", "*****", "----", ":"])
def test_stars_and_dashes_are_gaps(read, mark):
    text = "date,w,y\n" + lines("{d:%Y-%m},{v},{y}", v=[mark, *W[1:]])
    assert_array_equal(read(text).series.cause, [np.nan, *W[1:]])


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    st.sampled_from(",;\t|"),
    st.lists(st.sampled_from(["A title", "", "# w and y", "Height~38", "w~wind~m/s"]), max_size=4),
    st.lists(st.sampled_from(["Code:~5~2", "~m~s", "Ticker~A~A", "~~"]), max_size=3),
    st.lists(st.sampled_from(["Total~1~2", "", "Source: us, 2020", "* estimated"]), max_size=4),
)
def test_what_surrounds_the_rows_changes_nothing(tmp_path_factory, separator, above, below, end):
    text = "\n".join([*above, "date~w~y", *below, ISO.replace(",", "~"), *end])
    (path := tmp_path_factory.mktemp("export") / "a.txt").write_text(text.replace("~", separator))
    assert_clean(file.load(option("dataset", "file", path=str(path), cause="w", effect="y"), 0))


def across(separator, values):
    rows = zip(range(1988, 1992), values.reshape(4, -1), strict=True)
    return "".join(separator.join(map(str, [year, *row])) + "\n" for year, row in rows)


NAMES = [f"{month:%b}" for month in MONTHS[:12]]
YEAR_BY_MONTH = {
    "with means": "Global\n"
    + ",".join(["Year", *NAMES, "J-D", "DJF"])
    + "\n"
    + across(",", np.c_[W.reshape(4, 12), np.ones((4, 2))]),
    "no header": " 1988 1991\n" + across("  ", W) + " -99.99\n An index from 1988 on\n",
    "no name for the year": "  " + " ".join(NAMES) + "\n" + across(" ", W),
    "seasons": " ".join(["YEAR", *SEASONS[:12]]) + "\n" + across(" ", W),
    "a year under way": " ".join(["YEAR", *NAMES]) + "\n" + across(" ", W) + "1992 0.5 0.7\n",
}


@pytest.mark.parametrize("name", YEAR_BY_MONTH)
def test_months_across_are_one_series_with_the_files_name(read, name):
    assert_clean(read(YEAR_BY_MONTH[name], "date,y\n" + lines("{d:%Y-%m},{y}"), cause="a"))


def test_months_that_are_named_stay_columns(read):
    years = pd.DataFrame(np.tile(W, (12, 1)).T + np.arange(12) * Y[:, None], columns=NAMES)
    years.insert(0, "Year", range(1950, 1998))
    assert_array_equal(read(years, cause="Jan", effect="Feb").series.cause, W)


@pytest.mark.parametrize("heading", ["{}", "{0} [YR{0}]", "1/22/{}"])
def test_years_across_are_named_as_such(refusal, heading):
    wide = pd.DataFrame([W, Y, W], columns=[heading.format(y) for y in range(1950, 1998)])
    wide.insert(0, "Country", ["w", "y", "z"])
    assert "across the columns" in refusal("Source,Bank\n\n" + wide.to_csv(index=False))


def test_a_table_without_a_header_can_be_named_by_position(read, refusal):
    hours = pd.date_range("2015-01-01", periods=48, freq="h")
    text = lines("3,{h.year},{h.day_of_year},{c},{w},{y}", h=hours, c=100 * hours.hour)
    assert "no header" in refusal(text) and "dataset.header=none" in refusal("Hut 3\n" + text)
    time = ["column_2", "column_3", "column_4"]
    series = read(text, header="none", cause="column_5", effect="column_6", time=time).series
    assert_array_equal(series.time, hours)
    assert_array_equal(series.cause, W)


def test_the_headers_row_can_be_given_and_may_hold_numbers(read):
    assert_clean(read("date,y,w\ndate,w,y\n" + ISO + "\n", header=2))
    assert_clean(read("date,y,w\ndate,w,y\ndate,y,w\n" + ISO, header=2))
    assert_array_equal(read("0,1\n" + lines("{w},{y}"), cause=0, effect=1).series.cause, W)


@pytest.mark.parametrize("mark", ["#", "%", ""])
def test_names_never_land_a_column_off(refusal, mark):
    text = f"{mark}     date w y of days\n" + lines("{d:%Y %m} 1.5 {w} {y} 20")
    assert "header in row 1 has 5 words for 6 columns" in refusal(text, time=[])


def test_a_name_of_two_words_does_not_make_up_for_an_absent_one(read, refusal):
    rows = lines("{d:%Y}  {d:%m} {w:7} {y:7}       20")
    assert "stands above another column" in refusal("#     mm       w       y  of days\n" + rows)
    assert_clean(read("year  mm       w       y     days\n" + rows))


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


def test_a_later_header_must_agree_with_the_first(read, refusal):
    def with_header(header):
        return "date,w,y\n" + ISO.replace("1990-01", f"{header}\n1990-01")

    assert_clean(read(with_header("DATE, W, Y")))
    for header in ("date,y,w", "Date,rain,snow"):
        assert "row 26 is a header with other names" in refusal(with_header(header))


def test_a_blank_between_spaces_moves_no_cell_into_another_column(refusal):
    text = "date w y x flag\n" + lines("{d:%Y-%m} {v} {y} 1.5 ok", v=[*W[:9], "", *W[10:]])
    assert "row 11 has 4 cells" in refusal(text)


def test_totals_are_no_data_in_a_table_without_times(read, refusal):
    text = "sample,w,y\n" + lines("s{k},{w},{y}", k=range(48))
    assert_array_equal(read(text + "Mean,0,0\nMaximum,3,3\nMin,-3,-3\nStd,1,1\n").series.cause, W)
    assert "row 32, column 'sample'" in refusal(text.replace("s30,", "Total,2,2\ns30,"))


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


FRAME = pd.DataFrame({"when": MONTHS, "w": W, "y": Y})


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.astype({"when": "date32[pyarrow]", "w": "float64[pyarrow]"}),
        FRAME.astype({"when": "timestamp[ms][pyarrow]"}),
        FRAME.assign(when=MONTHS.date),
        FRAME.set_index("when").to_period("M"),
    ],
)
def test_any_type_of_date_in_parquet_or_memory(read, tmp_path, frame):
    frame.to_parquet(path := tmp_path / "a.parquet")
    assert_clean(read(path))
    assert_clean(file.from_memory(frame, ROLES))


def test_stata_files_have_their_dates(read, tmp_path):
    FRAME.to_stata(path := tmp_path / "a.dta", convert_dates={"when": "tm"}, write_index=False)
    assert_clean(read(path))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match=r"cannot read a\.dta as Stata"):
        read(path)


def test_polars_and_arrow_tables_and_nothing_else():
    dated = pl.from_pandas(FRAME).with_columns(pl.col("when").cast(pl.Date))
    for data in (dated, pa.table(FRAME), pa.table(FRAME).to_batches()[0]):
        assert_clean(file.from_memory(data, ROLES))
    for data in (W, {"w": W}, dated.lazy(), FRAME["w"], "a.csv"):
        with pytest.raises(UserError, match=f"data is a {type(data).__name__}.*polars"):
            file.from_memory(data, ROLES)


def test_ordered_categories_keep_their_order():
    labels, order = np.where(W > 0, "high", "low"), ["none", "low", "high"]
    frame = FRAME.assign(w=pd.Categorical(labels, order, ordered=True))
    enum = pl.from_pandas(FRAME).with_columns(w=pl.Series(labels, dtype=pl.Enum(order)))
    for data in (frame, enum, pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype)):
        series = file.from_memory(data, ROLES).series
        assert series.cause_variable.levels == ("low", "high")
        assert_array_equal(series.cause, W > 0)


@pytest.mark.parametrize(
    ("value", "row"), [("3_1", 0), (31, 1), ("1.10", 2), ("7", 3), (1.1, 4), ("true", 5)]
)
def test_a_selection_goes_by_spelling_before_value(read, value, row):
    plots = ["3_1", "31", "1.10", "7.0", "1.1", "True"]
    table = pd.concat(FRAME.assign(plot=plot, w=W + at) for at, plot in enumerate(plots))
    assert_array_equal(read(table, select={"plot": value}).series.cause, W + row)


def test_unused_columns_are_never_built(settings_for):
    unused = pd.DataFrame(np.random.default_rng(0).uniform(1000, 3000, (48, 500)).round(1))
    chosen = settings_for(pd.concat([unused.add_prefix("x"), FRAME], axis=1))
    [path] = formats.paths(chosen)
    sheet = delimited.read_text(path, "a", formats.wanted(chosen, ()), chosen)
    assert len(sheet.frame.columns) < 20
    assert_clean(file.load(chosen, 0))
