"""Tables in the layouts of public portals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from scevae_cli.data import file
from scevae_cli.settings import option
from tests.data.monthly import ISO, MONTHS, SEASONS, SPACED, W, Y, assert_clean, lines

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
