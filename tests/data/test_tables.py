import hashlib
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from scevae_cli.data import file, formats
from scevae_cli.settings import option


def csv(table, **options):
    return table.to_csv(index=False, **options)


def with_line(table, number, line, **options):
    lines = csv(table, **options).splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]])


def with_cell(table, column, value, row=3):
    changed = table.astype({column: object})
    changed.loc[row, column] = value
    return changed


def grouped(table, thousands, decimal):
    marks = str.maketrans({",": thousands, ".": decimal})
    columns = {name: table[name].map("{:,}".format).str.translate(marks) for name in "wyx"}
    return csv(table.assign(**columns), sep=";")


FORMS = {
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "tabs and bare CR": lambda t: csv(t, sep="\t", lineterminator="\r"),
    "bars and CRLF": lambda t: csv(t, sep="|", lineterminator="\r\n"),
    "aligned by spaces": lambda t: t.to_string(index=False),
    "row names without a heading": lambda t: t.to_csv(sep=" ", index_label=False),
    "BOM": lambda t: csv(t).encode("utf-8-sig"),
    "UTF-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "Windows title": lambda t: ("Température, °C\n" + csv(t)).encode("cp1252"),
    "title that names the columns": lambda t: "Effect of w on y given x\n\n" + csv(t),
    "export details": lambda t: "sep=,\nw,wind speed,,\nLatitude,50.9,,\n,,,\n" + csv(t),
    "long comments": lambda t: "# a remark, with w; and y\n" * 400 + csv(t),
    "header as a comment": lambda t: "# " + csv(t, sep=" "),
    "units": lambda t: with_line(t, 2, "yyyy-mm-dd,m/s,mm,1"),
    "units as dashes": lambda t: with_line(t, 2, ",-,-,-"),
    "units in the names": lambda t: csv(t.rename(columns={"w": "w (m/s)", "y": "Y [mm]"})),
    "names in capitals": lambda t: csv(t.rename(columns=lambda name: f" {name.upper()} ")),
    "empty rows": lambda t: with_line(t, 9, ",,,\n\n  ") + "\n,,,\n\n",
    "comment among the rows": lambda t: with_line(t, 9, "# sensor changed, see log"),
    "repeated header": lambda t: with_line(t, 40, "date,w,y,x"),
    "totals and a remark": lambda t: csv(t) + "Total,1,2,3\nSource: a station\n",
    "separator ends each row": lambda t: re.sub(r"(\d)\n", r"\1,\n", csv(t)),
    "a last label like a total's": lambda t: csv(t.assign(flag=["ok"] * 89 + ["mean of two"])),
    "newest first": lambda t: csv(t[::-1]),
    "shuffled": lambda t: csv(t.sample(frac=1, random_state=0)),
    "thousands commas": lambda t: grouped(t, ",", "."),
    "thousands points": lambda t: grouped(t, ".", ","),
    "thousands spaces": lambda t: grouped(t, "\u00a0", ","),
    "exponents": lambda t: csv(t, float_format="%.6E"),
    "typographic minus": lambda t: csv(t).replace(",-", ",\u2212"),
    "gaps and text in an unused column": lambda t: csv(t.assign(note=["a, b", None, "?"] * 30)),
}


def assert_holds(series, table):
    assert_array_equal(series.time, table["date"])
    assert_array_equal(np.c_[series.cause, series.effect, series.proxies], table[["w", "y", "x"]])


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_it_is_saved_gives_the_clean_values(read, table, form):
    assert_holds(read(FORMS[form](table), proxies=["x"]).series, table)


def test_excel_uses_the_sheet_with_the_columns(read, refusal, table, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"About": ["w and y"]}).to_excel(book, sheet_name="Notes")
        with_cell(table, "x", "#DIV/0!").to_excel(book, sheet_name="Data", startrow=2, index=False)
    expected = table.assign(x=table["x"].mask(table.index == 3))
    assert_holds(read(path, proxies=["x"]).series, expected)
    assert "did you mean 'Data'" in refusal(path, sheet="Dat")


def test_parquet_and_memory_take_the_time_from_the_index(read, table, tmp_path):
    indexed = table.set_index("date").rename_axis(None)
    indexed.to_parquet(tmp_path / "a.parquet")
    assert_holds(read(tmp_path / "a.parquet", proxies="x").series, table)
    chosen = option("dataset", "file", cause="w", effect="y", proxies=["x"])
    for data in (indexed, indexed.to_period("D"), indexed.to_xarray(), table.to_xarray()):
        assert_holds(file.from_memory(data, chosen).series, table)


@pytest.mark.parametrize(
    ("cause", "proxy", "expected"),
    [
        ("wind (m/s)", "x", ("wind", "m/s")),
        ("log(wind)", "x", ("log(wind)", "")),
        ("wind (min)", "wind (max)", ("wind (min)", "")),
    ],
)
def test_units_in_a_name_are_stated_once(table, cause, proxy, expected):
    chosen = option("dataset", "file", cause=cause, effect="y", proxies=[proxy])
    loaded = file.from_memory(table.rename(columns={"w": cause, "x": proxy}), chosen)
    assert (loaded.series.cause_variable.name, loaded.series.cause_variable.units) == expected


def test_the_checksum_is_the_files_and_the_units_are_kept(read, table):
    text = FORMS["units"](table)
    loaded = read(text)
    assert loaded.checksum == hashlib.sha256(text.encode()).hexdigest()
    assert (loaded.series.cause_variable.units, loaded.series.effect_variable.units) == (
        "m/s",
        "mm",
    )


@pytest.mark.parametrize(
    "mark", ["", "NA", "n/a", "#N/A", "inf", -999.9, -9999, -99.99, 9999.9, 1e20]
)
def test_a_mark_for_a_missing_value_becomes_a_gap(read, table, mark):
    cause = read(with_cell(table, "w", mark)).series.cause
    assert_array_equal(cause, table["w"].mask(table.index == 3))


@pytest.mark.parametrize(
    ("value", "centre", "spread"), [(999, 1000, 9), (-99.9, 0, 90), (1e20, 0, 1e35)]
)
def test_nines_among_like_values_are_data(read, table, value, centre, spread):
    changed = with_cell(table.assign(w=centre + spread * table["w"]), "w", value)
    assert_array_equal(read(changed).series.cause, changed["w"].astype(float))


def test_settings_add_and_withdraw_marks(read, table):
    changed = with_cell(with_cell(with_cell(table, "w", "M"), "w", -7, 4), "w", -9999, 5)
    cause = read(changed, missing=["M", -7], not_missing=[-9999]).series.cause
    assert_array_equal(cause[3:6], [np.nan, np.nan, -9999])


def test_stray_text_is_refused_by_row_and_column(refusal, table):
    message = refusal("A title\n\n" + csv(with_cell(table, "x", "<0.1")), proxies=["x"])
    assert "row 7, column 'x': '<0.1'" in message
    assert "dataset.missing" in message


def test_a_mark_that_could_be_decimal_or_thousands_is_not_guessed(read, refusal, table):
    counts = 1001 + np.arange(90) ** 2
    doubtful = table[["date"]].assign(w=np.arange(90) % 11, y=[f"{n:,}" for n in counts])
    assert "dataset.decimal" in refusal(doubtful)
    assert_array_equal(read(doubtful, decimal="comma").series.effect, counts / 1000)
    assert_array_equal(read(doubtful.assign(x=table["x"])).series.effect, counts)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (lambda t: "", "is empty"),
        (lambda t: "date,w,y\n", "no rows"),
        (lambda t: bytes(1000), "not plain text"),
        (lambda t: t.head(29), "at least 30"),
        (lambda t: with_line(t, 9, "2021-01-01,1,5,2,3"), "row 9 has 5 cells"),
        (lambda t: with_line(t, 9, "2021-01-01 1 2", sep=" "), "row 9 has 3 cells"),
        (lambda t: with_line(t, 9, '2021-01-01,"1,2,3'), "row 9: a quotation mark"),
        (lambda t: t.rename(columns={"w": "ww"}), "did you mean 'ww'"),
        (lambda t: t.rename(columns={"x": "w"}), "several columns called 'w'"),
        (lambda t: t.assign(end=t["date"]), "several date columns"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(refusal, table, content, expected):
    assert expected in refusal(content(table))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.nc", "a.xls", "a.csv.gz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(refusal, tmp_path, name):
    (tmp_path / name).write_text("w,y\n1,2\n")
    assert name in refusal(tmp_path / name)


def test_paths_may_start_at_home_and_a_wrong_one_gets_a_hint(
    read, refusal, table, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    table.to_csv(tmp_path / "été = 1.csv")
    assert_array_equal(read(path="~/été = 1.csv").series.cause, table["w"])
    assert "did you mean 'été = 1.csv'" in refusal(path="~/ete = 1.csv")


def test_limits_are_refused_before_reading(refusal, tmp_path):
    with (tmp_path / "big.csv").open("wb") as big:
        big.truncate(formats.MAX_MEGABYTES["text"] * 10**6 + 1)
    assert "past the limit of 500 MB" in refusal(tmp_path / "big.csv")
    assert "has 2,000,001 rows, past the limit" in refusal("w,y\n" + "1,2\n" * 2_000_001)
    assert "the limit is 200" in refusal("", proxies=[f"x{i}" for i in range(201)])


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.sampled_from([",", ";", "\t", "|", " "]),
    st.sampled_from([".", ","]),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.integers(-12, 12),
)
def test_any_dialect_and_scale_round_trips(tmp_path_factory, separator, decimal, end, power):
    values = np.random.default_rng(power + 12).standard_normal((40, 2)) * 10.0**power
    path = tmp_path_factory.mktemp("dialect") / "a.txt"
    frame = pd.DataFrame(values, columns=["w", "y"])
    frame.to_csv(path, sep=separator, decimal=decimal, lineterminator=end, index=False)
    series = file.load(option("dataset", "file", path=str(path), cause="w", effect="y"), 0).series
    assert_array_equal(np.c_[series.cause, series.effect], values)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "nc"])
def test_an_empty_file_is_called_empty_in_any_format(refusal, tmp_path, suffix):
    (path := tmp_path / f"a.{suffix}").touch()
    assert f"a.{suffix} is empty" in refusal(path)
