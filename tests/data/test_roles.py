"""Counts and their offset, groups, and several causes."""

import numpy as np
import pytest


@pytest.fixture
def counts(table):
    steps = np.arange(len(table))
    return table.assign(y=steps % 7, people=1000.0 + steps, arm=np.array(list("abc"))[steps % 3])


def test_an_offset_is_a_logarithm_and_its_gaps_are_the_counts(read, counts):
    counts.loc[5, "people"] = np.nan
    series = read(counts, outcome="count", offset="people").series
    assert np.flatnonzero(np.isnan(series.effect)).tolist() == [5]
    np.testing.assert_allclose(np.exp(series.offset), 1000 + np.arange(90), rtol=1e-6)


@pytest.mark.parametrize(
    ("columns", "changes", "words"),
    [
        ({"y": np.arange(90) - 1}, {"outcome": "count"}, "'y' is -1 at 2020-01-01, and a count"),
        ({}, {"outcome": "binary"}, "'y' is 2 at 2020-01-03, and a binary outcome is 0 or 1"),
        ({"y": np.arange(90) + 1}, {"outcome": "count", "log": "y"}, "gives ratios by itself"),
        ({}, {"offset": "people"}, "add dataset.outcome=count"),
        ({"people": 0}, {"outcome": "count", "offset": "people"}, "must be above zero"),
        ({}, {"by": "x"}, "'x' "),
        ({"arm": ["a"] * 85 + ["b"] * 5}, {"by": "arm"}, "'b' of 'arm' has only 5 steps"),
        ({}, {"by": "season", "time": []}, "needs dates within the year"),
        ({}, {"by": "arm", "space": "cells"}, "takes one cause"),
        ({"x": lambda t: 2 * t.w}, {"cause": ["w", "x"]}, "determined by the other causes"),
    ],
)
def test_what_cannot_be_analysed_is_refused(refusal, counts, columns, changes, words):
    assert words in refusal(counts.assign(**columns), **changes)


def test_groups_come_from_a_column_or_else_the_calendar(read, counts):
    groups = read(counts, by="arm").series.groups
    assert (groups.names, groups.codes[:4].tolist()) == (("a", "b", "c"), [0, 1, 2, 0])
    seasons = read(counts, by="season").series.groups
    assert (seasons.names, np.bincount(seasons.codes).tolist()) == (("DJF", "MAM"), [60, 30])
    assert read(counts.assign(season=counts.arm), by="season").series.groups.names == groups.names


def test_each_further_cause_has_a_series_with_the_others_as_controls(read, counts):
    first = read(counts, cause=["w", "arm"], controls="x").series
    b, c = first.of_further_causes()
    assert (b.cause_variable.levels, c.cause_variable.levels) == (("a", "b"), ("a", "c"))
    assert [variable.name for variable in c.control_variables] == ["x", "arm=b", "w"]
    np.testing.assert_array_equal(c.cause, counts.arm == "c")
    np.testing.assert_array_equal(c.controls[:, 2], counts.w)
