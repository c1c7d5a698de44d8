import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scevae_cli.report.numbers import estimate_and_bounds, number, plus_minus
from scevae_cli.report.table import Table


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0.8312, 0.7111, 0.9512), ("0.83", "0.71 to 0.95")),
        ((0.50031, 0.50011, 0.50052), ("0.50031", "0.50011 to 0.50052")),
        ((0.023, -0.0003, 0.046), ("0.023", "-0.0003 to 0.046")),
        ((12345.6, 11000, 14000), ("12,346", "11,000 to 14,000")),
        ((3.21e-7, 2e-7, 4.5e-7), ("3.2e-07", "2.0e-07 to 4.5e-07")),
        ((0.0, 0.0, 0.0), ("0", "0 to 0")),
        ((1.5, None, None), ("1.50", "unbounded")),
        ((1.5, 0.2, None), ("1.50", "above 0.200, unbounded")),
    ],
)
def test_interval_has_the_digits_that_its_width_supports(values, expected):
    interval = dict(zip(("estimate", "lower", "upper"), values, strict=True))
    assert estimate_and_bounds(interval, "unbounded") == expected


@settings(derandomize=True)
@given(st.floats(-1e300, 1e300), st.none() | st.floats(0, 1e300))
def test_printed_number_is_within_its_rounding(value, uncertainty):
    printed = float(number(value, uncertainty).replace(",", ""))
    assert abs(printed - value) <= max(0.0051 * abs(value), 0.051 * (uncertainty or 0))


def test_one_seed_has_no_error():
    assert plus_minus(0.25, float("nan"), 3) == "0.250"


def test_equal_values_show_no_rounding_residue_as_their_error():
    assert plus_minus(5 / 6, 4.1e-17) == "0.833 ± 0"
    assert plus_minus(5e-17, 4.1e-17) == "5.0e-17 ± 4.1e-17"


TABLE = Table("a_b", ["name"], [["[x] 5% $\\input{y} | <b>\n\x1b[2J"]])


def test_cells_stay_text_in_latex():
    cell = r"{[}x] 5\% \$\textbackslash{}input\{y\} \textbar{} \textless{}b\textgreater{}  {[}2J \\"
    assert cell in TABLE.latex().splitlines()
    assert r"\caption{a\_b}" in TABLE.latex()


def test_cells_stay_text_in_markdown():
    assert r"| \[x\] 5% \$\\input{y} \| \<b\>  \[2J |" in TABLE.markdown().splitlines()


def test_cells_cannot_steer_the_terminal():
    assert TABLE.text().splitlines()[2] == "  [x] 5% $\\input{y} | <b>  [2J"
