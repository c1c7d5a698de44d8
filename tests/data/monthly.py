"""One monthly series, to be written in many layouts."""

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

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


def assert_clean(loaded):
    assert_array_equal(loaded.series.time, MONTHS)
    assert_array_equal([loaded.series.cause, loaded.series.effect], [W, Y])
