"""Several files that are periods of one record, and places however they are given."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from scevae_cli.data import file
from scevae_cli.errors import UserError
from scevae_cli.settings import option


def record(seed=0, start="2010-01-01", steps=120):
    w, y = np.random.default_rng(seed).standard_normal((2, steps)).round(3)
    return pd.DataFrame({"date": pd.date_range(start, periods=steps), "w": w, "y": y})


def as_series(table):
    return table.set_index("date").to_xarray()


def as_grid(table):
    return as_series(table).expand_dims(lat=[0, 1], lon=[0, 1, 2])


def roles(**changes):
    return option("dataset", "file", cause="w", effect="y", **changes)


WHOLE = record()
FORMS = [pd.DataFrame, as_series, as_grid]


@pytest.mark.parametrize("form", FORMS)
def test_periods_are_appended_in_any_order_and_may_overlap(read, refusal, form):
    parts = [WHOLE[100:], WHOLE[:50], WHOLE[50:51], WHOLE[51:105]]
    series = read(*map(form, parts)).series
    assert_array_equal(series.time, WHOLE["date"])
    assert_allclose(series.cause, WHOLE["w"])
    parts[0] = parts[0].assign(w=parts[0]["w"] + 1)
    message = refusal(*map(form, parts))
    assert "overlap and disagree: at 2010-04-11, 'w'" in message
    assert "of a." in message and "of d." in message
    assert_allclose(read(*map(form, parts), repeats="last").series.cause[:105], WHOLE["w"][:105])


@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(st.sets(st.integers(1, 119), min_size=1, max_size=5), st.integers(0, 3))
def test_any_split_gives_the_whole_files_means(tmp_path_factory, cuts, overlap):
    folder, edges = tmp_path_factory.mktemp("split"), [0, *sorted(cuts), 120]
    for first, end in pairwise(edges):
        text = WHOLE[first : end + overlap].to_csv(index=False)
        (folder / f"part{first}.csv").write_text(f"A title\n{text}Total,1,2\n")
    series = file.load(roles(path=str(folder / "part*.csv"), step="3D"), 0).series
    assert_allclose(series.cause, file.from_memory(WHOLE, roles(step="3D")).series.cause)


def test_periods_are_joined_with_other_variables_and_may_lack_a_control(read):
    table = WHOLE.assign(x=np.sin(np.arange(120)), sky=["a", "b"] * 30 + ["b", "c"] * 30)
    early, late = table[:60].drop(columns="x"), table[60:].rename(columns=str.upper)
    series = read(early, late, controls=["x"], proxies=["sky"]).series
    assert_array_equal(series.controls[:, 0], table["x"].where(table.index >= 60))
    assert_array_equal(series.proxies[:, 0], pd.factorize(table["sky"])[0])
    causes = [as_series(part[["date", "w"]]) for part in (WHOLE[:60], WHOLE[60:])]
    assert_array_equal(read(*causes, WHOLE[["date", "y"]]).series.cause, WHOLE["w"])


def test_parts_that_do_not_match_are_refused(refusal, tmp_path):
    early, late = as_grid(WHOLE[:60]), as_grid(WHOLE[60:])
    assert "other cells in b.nc" in refusal(early, late.assign_coords(lat=[5, 6]))
    early["w"].attrs["units"], late["w"].attrs["units"] = "K", "degC"
    assert "different units" in refusal(early, late)
    assert "b.csv, row 2, column 'w'" in refusal(
        WHOLE[:60], WHOLE[60:].astype(str).replace(str(WHOLE.w[60]), "<1")
    )
    assert "no file matches" in refusal(path=str(tmp_path / "*.txt"))


def test_a_column_is_the_same_thing_in_every_part(refusal, tmp_path):
    renamed = WHOLE[60:].rename(columns={"w": "w (mm)"})
    assert "b.csv states other units" in refusal(WHOLE[:60], renamed)
    labels = np.where(WHOLE["w"] > 0, "high", "low")
    for first, order in ((0, ["low", "high"]), (60, ["none", "low", "high"])):
        graded = WHOLE.assign(w=pd.Categorical(labels, order, ordered=True))
        graded[first : first + 60].to_parquet(tmp_path / f"{first}.parquet")
    assert "order different categories of 'w'" in refusal(path=str(tmp_path / "*.parquet"))


def test_a_map_is_appended_too(settings_for):
    index = WHOLE[["date"]].assign(x=np.sin(np.arange(120)))
    files = as_grid(WHOLE[:60]), as_grid(WHOLE[60:]), index[:60], index[60:]
    [cell] = file.open_grid(settings_for(*files, space="cells", controls="x"), 0).cells([4])
    assert_allclose(np.c_[cell.cause, cell.controls], np.c_[WHOLE["w"], index["x"]])


PLACES = {"a": record(1), "b": record(2, "2010-02-01", 50), "c": record(3, "2010-06-01", 40)}
STACKED = pd.concat(PLACES)
LONG = STACKED.rename_axis(["site", None]).reset_index(0)
GIVEN = {
    "long table": [LONG],
    "station axis": [LONG.set_index(["date", "site"]).to_xarray()],
    "a table each": list(PLACES.values()),
    "a netCDF file each": list(map(as_series, PLACES.values())),
    "named within": [as_series(PLACES[name]).assign(station_name=name) for name in "cab"],
    "a position each": [as_series(PLACES[n]).assign(lat=ord(n) - 90, lon=7) for n in "abc"],
    "by place and period": [LONG[:60], LONG[60:120], LONG[120:170], LONG[170:]],
    "MultiIndex": STACKED.set_index("date", append=True).droplevel(1).rename_axis(["city", "k"]),
    "concatenated": STACKED,
}


@pytest.mark.parametrize("name", GIVEN)
def test_places_differ_in_length_and_period(settings_for, name):
    given = GIVEN[name]
    if isinstance(given, list):
        grid = file.open_grid(settings_for(*given, space="cells"), 0)
        mean = file.load(settings_for(*given, station="file" if "each" in name else None), 0)
    else:
        grid, mean = (
            file.grid_from_memory(given, roles(space="cells")),
            file.from_memory(given, roles()),
        )
    assert [grid.name(index) for index in range(grid.size)] == list(PLACES)
    for index, (cell, table) in enumerate(zip(grid.cells(range(3)), PLACES.values(), strict=True)):
        assert_array_equal(cell.cause, table.set_index("date")["w"].reindex(grid.time))
        alone, single = grid.alone(index).series, file.from_memory(table, roles()).series
        assert_array_equal(np.c_[alone.cause, alone.calendar], np.c_[single.cause, single.calendar])
    assert_allclose(mean.series.cause, file.from_memory(LONG, roles()).series.cause, atol=1e-6)
    assert sum(note.startswith("Mean of 3 places") for note in mean.notes) == 1


def test_files_in_doubt_are_places_only_when_that_is_said(settings_for, refusal):
    assert "dataset.station=file" in refusal(*PLACES.values())
    years = [WHOLE[:60], WHOLE[60:]]
    for files in (years, [*years, record(1)[:60], record(1)[60:]]):
        with pytest.raises(UserError, match=r"dataset\.station=file"):
            file.open_grid(settings_for(*files, space="cells"), 0)
    assert file.open_grid(settings_for(*years, space="cells", station="file"), 0).size == 2


def test_places_that_never_overlap_are_still_places():
    for keys, expected in ((["north", "south"], 1), ([2010, 2011], 0)):
        notes = file.from_memory(pd.concat([WHOLE[:60], WHOLE[60:]], keys=keys), roles()).notes
        assert sum(note.startswith("Mean of 2 places") for note in notes) == expected


def test_frames_without_dates_are_not_strung_together():
    first, second = (record(seed).drop(columns="date") for seed in (1, 2))
    keyed = pd.concat([first, second], keys=["north", "south"])
    assert_allclose(
        file.from_memory(keyed, roles()).series.cause, (first.w + second.w) / 2, atol=1e-12
    )
    assert file.grid_from_memory(keyed, roles(space="cells")).name(1) == "south"
    with pytest.raises(UserError, match="repeats the time"):
        file.from_memory(pd.concat([first, second]), roles())


@pytest.mark.parametrize("changes", [{"repeats": "mean"}, {"step": "1D"}])
def test_a_place_counts_once_however_many_rows_it_has(read, changes):
    monitors = [WHOLE.assign(site="a", w=WHOLE.w + shift) for shift in (1, 2, 3)]
    series = read(pd.concat([*monitors, WHOLE.assign(site="b", w=WHOLE.w + 10)]), **changes).series
    assert_allclose(series.cause, WHOLE.w + 6)
