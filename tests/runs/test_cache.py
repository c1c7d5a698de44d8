import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import cftime
import numpy as np
import pytest

from scevae_cli.data import synthetic
from scevae_cli.models import regression
from scevae_cli.models.base import Problem
from scevae_cli.runs import cache, fingerprint
from scevae_cli.settings import CacheSettings, option

MODEL = option("model", "regression")


@pytest.fixture
def problem():
    return Problem(synthetic.load(option("dataset", "synthetic_linear", length=50), 0).series, 0)


@pytest.fixture
def calls(monkeypatch):
    """The seeds of each call to a model whose weights are awkward to store."""
    seen = []

    def fit(problems, *_):
        seen.append([problem.seed for problem in problems])
        time.sleep(0.02)
        table = np.arange(6.0).reshape(2, 3).T
        return [{"seed": np.array(p.seed), "table": table, "none": table[:0]} for p in problems]

    monkeypatch.setattr(regression, "fit", fit)
    return seen


def fit(folder, problem, *seeds):
    problems = [replace(problem, seed=seed) for seed in seeds]
    return cache.fit_once(problems, MODEL, "cpu", CacheSettings(True, str(folder)), lambda _: None)


def test_the_key_follows_everything_that_a_fit_depends_on(problem, monkeypatch):
    series = problem.series
    problems = [problem, replace(problem, seed=1)]
    for field in fields(series):
        value = getattr(series, field.name)
        if isinstance(value, np.ndarray):
            changed = np.roll(value, 1) == 0 if value.size else np.ones((len(series), 1))
            problems.append(Problem(replace(series, **{field.name: changed}), 0))
    problems.append(Problem(replace(series, hold_out=False), 0))
    keys = [cache.fit_key(each, MODEL, "cpu") for each in problems]
    keys.append(cache.fit_key(problem, replace(MODEL, cause_lags=9), "cpu"))
    keys.append(cache.fit_key(problem, MODEL, "cuda:0"))
    assert keys[-1] == cache.fit_key(problem, MODEL, "cuda:1")
    monkeypatch.setattr(cache, "fitting_code", lambda: "edited")
    keys.append(cache.fit_key(problem, MODEL, "cpu"))
    assert len(set(keys)) == len(keys)


def test_an_edit_to_a_model_changes_the_code_hash(tmp_path, monkeypatch):
    source = tmp_path / "models/deep/layer.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path)
    monkeypatch.setattr(fingerprint, "_source", fingerprint._source.__wrapped__)
    hashes = set()
    for text in ("a = 1", "a = 2"):
        source.write_text(text)
        hashes.add(fingerprint.fitting_code())
    assert len(hashes) == 2


def test_dates_are_hashed_by_value():
    first, same, other = (np.array([cftime.Datetime360Day(2000, 2, day)]) for day in (30, 30, 29))
    assert fingerprint.digest(first) == fingerprint.digest(same) != fingerprint.digest(other)


def test_only_missing_fits_are_made_and_stored_ones_are_equal(tmp_path, problem, calls):
    [fresh] = fit(tmp_path, problem, 1)
    fits = fit(tmp_path, problem, 0, 1, 2, 0)
    assert calls == [[1], [0, 2]]
    assert [each.weights["seed"] for each in fits] == [0, 1, 2, 0]
    assert [each.reused for each in fits] == [False, True, False, False]
    for name, array in fresh.weights.items():
        np.testing.assert_array_equal(fits[1].weights[name], array, strict=True)


def test_concurrent_jobs_make_each_fit_once(tmp_path, problem, calls):
    with ThreadPoolExecutor(4) as jobs:
        list(jobs.map(lambda seeds: fit(tmp_path, problem, *seeds), [(0, 1), (1, 0), (1, 2), (0,)]))
    assert sorted(seed for call in calls for seed in call) == [0, 1, 2]


def test_a_damaged_fit_is_made_again(tmp_path, problem, calls):
    fit(tmp_path, problem, 0)
    [path] = tmp_path.rglob("*.safetensors")
    path.write_bytes(path.read_bytes()[:-4])
    assert [fit(tmp_path, problem, 0)[0].reused for _ in range(2)] == [False, True]


def test_clearing_spares_other_files(tmp_path, problem, calls):
    fit(tmp_path, problem, 0)
    mine = tmp_path / "fits/mine.safetensors"
    mine.touch()
    assert cache.clear(str(tmp_path)) == 1
    assert list(mine.parent.iterdir()) == [mine]
