"""Parquet, Stata and tables in memory, and the rows and columns that are taken from a table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from scevae_cli.data import delimited, file, formats
from scevae_cli.errors import UserError
from tests.data.monthly import MONTHS, ROLES, W, Y, assert_clean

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
