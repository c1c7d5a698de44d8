import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import scevae_cli
from scevae_cli.errors import UserError
from scevae_cli.runs.folder import load_run

QUICK = {"model": "regression", "intervention": "shift"}


def test_estimate_finds_the_effect_and_writes_nothing(station, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = scevae_cli.estimate(station, cause="w", effect="y", proxies="x", **QUICK)
    assert found.effect["immediate"]["estimate"] == pytest.approx(0.5, abs=0.07)
    assert found.arrays.sizes["time"] == len(station)
    assert found.metrics["verdict_reason"].split()[-1] in repr(found)
    assert not list(tmp_path.iterdir())


def test_estimate_agrees_with_the_command(station, scevae, tmp_path):
    station = station.round(4)
    station.to_csv(tmp_path / "a.csv", index=False)
    scevae(
        "run", "dataset=file", "dataset.path=a.csv", "dataset.cause=w", "dataset.effect=y",
        "dataset.proxies=[x]", "model=regression", "model.cause_lags=2", "intervention=gaussian",
        "seed=3", "hydra.run.dir=command",
    )  # fmt: skip
    found = scevae_cli.estimate(
        station, "w", "y", ["x"], model="regression", intervention="gaussian", seed=np.int64(3),
        settings={"model.cause_lags": 2},
    )  # fmt: skip
    saved, provenance = load_run(found.save(tmp_path / "notebook"))
    expected, _ = load_run(tmp_path / "command")
    assert saved.metrics["effect"] == expected.metrics["effect"]
    xr.testing.assert_equal(saved.arrays, expected.arrays)
    assert "'model.cause_lags': 2" in provenance["command"]


def test_options_may_be_ranges_arrays_and_timestamps(station):
    station.index = pd.date_range("2020-01-01", periods=len(station))
    plain = {"months": [3, 4, 5], "start": "2020-03-10", "categorical": [], "controls": ["x"]}
    native = {
        "months": range(3, 6),
        "start": station.index[69],
        "categorical": np.array([]),
        "controls": station.columns[2:],
    }
    first, second = (scevae_cli.estimate(station, "w", "y", **QUICK, **k) for k in (plain, native))
    assert first.settings == second.settings


def test_saving_never_replaces_an_estimate_from_other_data(station, tmp_path):
    first, second = (scevae_cli.estimate(t, "w", "y", **QUICK) for t in (station, 2 * station))
    first.save(tmp_path)
    with pytest.raises(UserError, match="another run"):
        second.save(tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text()) == first.metrics


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sed": 1}, "did you mean seed"),
        ({"seed": "abc"}, "wrong type"),
        ({"model": "nope"}, "use one of"),
        ({"settings": {"intervention.bye": 1}}, "did you mean intervention.by"),
    ],
)
def test_a_mistaken_option_is_refused(station, options, message):
    with pytest.raises(UserError, match=message):
        scevae_cli.estimate(station, "w", "y", **QUICK | options)


def test_columns_may_be_numbers_and_must_be_names():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    assert scevae_cli.estimate(frame, 0, 1, 2, model="regression").metrics["cause"]["name"] == "0"
    with pytest.raises(UserError, match="name"):
        scevae_cli.estimate(frame, frame[0], 1, model="regression")
