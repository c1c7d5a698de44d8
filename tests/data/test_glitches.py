"""No single cell decides the answer in silence, and real extremes stay."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

import scevae_cli
from scevae_cli.data import file, glitches
from scevae_cli.data.series import Variable
from scevae_cli.settings import option

STEPS = 400
RNG = np.random.default_rng(0)
W, Y, X, C = RNG.standard_normal((4, STEPS))
TABLE = pd.DataFrame(
    {"w": 20 + 2 * W, "y": Y, "x": X, "c": C}, pd.date_range("2020", periods=STEPS)
)


def load(table, **changes):
    roles = {"cause": "w", "effect": "y", "proxies": "x", "controls": "c", **changes}
    loaded = file.from_memory(table, option("dataset", "file", **roles))
    series = loaded.series
    return np.c_[series.cause, series.effect, series.proxies, series.controls], " ".join(
        loaded.notes
    )


def with_cells(values, at, cells):
    changed = np.array(values, float)
    changed[at : at + len(cells)] = cells
    return changed


@pytest.mark.parametrize("name", TABLE)
def test_a_glitch_in_any_role_is_a_gap_and_is_named(name):
    spoilt = TABLE.assign(**{name: with_cells(TABLE[name], 31, [4321])})
    values, notes = load(spoilt)
    assert_array_equal(values, spoilt.replace(4321, np.nan))
    assert f"Warning: {name} is 4321 at 2020-02-01" in notes
    assert_array_equal(load(spoilt, not_missing=4321)[0], spoilt)


def test_a_logger_that_fails_in_every_column_for_two_steps():
    failed = np.isin(np.arange(STEPS), [70, 71])
    values, _ = load(TABLE + np.outer(failed, [900, -300, 60, 2000]))
    assert_array_equal(values, TABLE.mask(np.outer(failed, [True] * 4)))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.sampled_from([40, STEPS]),
    st.integers(0, 39),
    st.sampled_from([-3, -1, 1, 2, 3]),
    st.booleans(),
)
def test_a_slipped_point_is_a_gap_wherever_it_is(steps, at, power, log):
    table = TABLE[:steps].copy()
    table.iloc[at, 0] *= 10.0**power
    assert np.argwhere(np.isnan(load(table, log=["w"] * log)[0])).tolist() == [[at, 0]]


def test_a_slip_is_found_within_a_rivers_range_and_in_anomalies():
    river = np.exp(5 + lfilter([0.15], [1, -0.99], W))
    low = int(np.argmin(river))
    table = TABLE.assign(w=with_cells(river, low, [10 * river[low]]), y=with_cells(Y, 9, [-13.1]))
    assert sorted(np.argwhere(np.isnan(load(table)[0])).tolist()) == sorted([[low, 0], [9, 1]])


def test_a_row_that_lost_its_decimal_points_is_no_event():
    rivers = np.exp(lfilter([0.15], [1, -0.95], [W, Y, X, C])).T
    rivers[200] *= 10
    assert np.isnan(load(TABLE * 0 + rivers)[0]).sum(axis=1).tolist() == [0] * 200 + [4] + [0] * 199


HAZE = 8 * np.exp(lfilter([0.2], [1, -0.9], W))
SKEWED = 8 * np.exp(0.5 * W)
EVENTS = {
    "flood": {"w": with_cells(SKEWED, 100, [40, 150, 900, 400, 150, 60])},
    "heat wave": {"y": with_cells(RNG.poisson(115, STEPS), 100, [226, 411, 287, 228, 159])},
    "one deadly day": {"y": with_cells(RNG.poisson(115, STEPS), 100, [411])},
    "outbreak": {"y": with_cells(RNG.poisson(0.4, STEPS), 100, [12, 35, 9])},
    "one day's outbreak": {"y": with_cells(RNG.poisson(3, STEPS), 100, [30])},
    "smoke": {"w": with_cells(SKEWED, 100, [90, 300, 110])},
    "a smoke day that shows": {"w": with_cells(SKEWED, 100, [300]), "y": with_cells(Y, 100, [6])},
    "the same in steady air": {
        "w": with_cells(HAZE, 100, [10 * HAZE[100]]),
        "y": with_cells(Y, 100, [6]),
    },
    "cloudburst": {"w": with_cells(RNG.gamma(0.5, 8, STEPS) * (X > 0), 100, [140])},
    "switch": {"w": 1.0 * (np.arange(STEPS) > 390)},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", EVENTS)
def test_a_real_extreme_stays(name):
    table = TABLE.assign(**EVENTS[name])
    assert_array_equal(load(table)[0], table)


def test_an_event_that_could_decide_the_estimate_is_named():
    notes = load(TABLE.assign(**EVENTS["a smoke day that shows"]))[1]
    assert "Warning: w is 300 at 2020-04-10, which is kept" in notes
    assert "Warning" not in load(TABLE)[1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_cause_that_switches_once_is_fitted_without_a_raw_warning():
    switch = 1.0 * (np.arange(STEPS) >= 200)
    table = pd.DataFrame({"w": switch, "y": 2 * switch + W + Y, "a": W + X, "b": W + C})
    effect = scevae_cli.estimate(table, "w", "y", ["a", "b"], checks="none").effect["immediate"]
    assert effect["lower"] < 2 < effect["upper"]


@pytest.mark.parametrize("steps", [30, 60, 120])
def test_a_short_series_with_long_tails_seldom_loses_a_value(steps):
    draws = np.random.default_rng(steps).standard_t(3, (1000, steps))
    lost = [glitches.screen([(values, Variable("w"))])[0].glitches.any() for values in draws]
    assert np.mean(lost) < 0.025


@pytest.mark.parametrize(
    ("steps", "freedom", "most"), [(2000, 3, 0.025), (10_000, 3, 0.025), (2000, 2, 0.05)]
)
def test_nor_does_a_long_one_whose_tail_reaches_further(steps, freedom, most):
    draws = 20 + np.random.default_rng(steps).standard_t(freedom, (300, steps))
    lost = [glitches.screen([(values, Variable("w"))])[0].glitches.any() for values in draws]
    assert np.mean(lost) < most


@pytest.mark.parametrize(("factor", "fate"), [(0.1, "which is kept"), (100, "far from")])
def test_a_slip_that_a_heavy_tail_could_explain_stays_but_is_named(factor, fate):
    table = pd.DataFrame(np.random.default_rng(5).standard_t(3, (2000, 4)), columns=list(TABLE))
    table["w"] = with_cells(20 + table["w"], 70, [20 * factor])
    values, notes = load(table)
    assert np.isnan(values).sum() == (fate == "far from")
    assert re.search(f"Warning: w is [^W]*{20 * factor:g} at 70[^W]*{fate}", notes)
