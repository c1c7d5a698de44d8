import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats

from scevae_cli.models.neural.inputs import network_inputs
from scevae_cli.models.paper.architecture import F3, F4, F5, F6, PARAMETERS, Architecture
from scevae_cli.models.paper.prediction import paired_noise
from scevae_cli.reproduce.readings import scores
from scevae_cli.reproduce.readings.answers import Answers
from scevae_cli.reproduce.readings.choices import NAMED, READINGS, Reading, changes
from scevae_cli.reproduce.readings.table import (
    conclusion,
    gaps,
    gives_gap,
    published_gaps,
    simplest_matches,
)
from scevae_cli.reproduce.readings.world import World, gaussian_paths, knockoff_paths
from scevae_cli.settings import option
from tests.models.neural.examples import simulated, train
from tests.models.neural.reference import run_network


@pytest.mark.parametrize("span", ["whole", "test", "step"])
def test_the_counterfactual_follows_equation_17(span):
    world = World(option("dataset", "synthetic_nonlinear", length=100, y0=2.0), 0)
    w, y = world.loaded.series.cause, world.loaded.series.effect
    path, factual_past = np.random.default_rng(0).normal(size=100), np.r_[2.0, y[:-1]]
    rest = y - 0.4 * factual_past - 0.5 * np.exp(0.5 * w)
    expected = [2.0]
    for t in range(100):
        last = factual_past[t] if span == "step" else expected[-1]
        cause = w[t] if span == "test" and t < 90 else path[t]
        expected.append(0.4 * last + 0.5 * np.exp(0.5 * cause) + rest[t])
    assert_allclose(world.counterfactual(path, span, "same"), expected[1:])


def test_fresh_noise_replaces_e4_and_nothing_else():
    world = World(option("dataset", "synthetic_linear", length=20_000), 0)
    series = world.loaded.series
    change = world.counterfactual(series.cause, "step", "fresh") - series.effect
    assert change.var() == pytest.approx(2 * 0.5, rel=0.05)
    assert abs(np.corrcoef(change[1:], change[:-1])[0, 1]) < 0.03


def test_each_path_has_its_stated_distribution():
    loaded = World(option("dataset", "synthetic_linear", length=3000), 0).loaded
    series, paths = loaded.series, gaussian_paths(loaded, 0)
    own = series.cause[: series.validation_start].var()
    for name, variance in dict(standard=own, raw=1).items():
        assert paths[name][0].var() == pytest.approx(variance, rel=0.08)
        assert paths[f"{name}_0.6"][0].var() == pytest.approx(0.6 * variance, rel=0.08)
    simulator, networks = paths["unscaled"]
    mean, spread = series.scale(series.cause)
    assert_allclose((networks - mean) / spread, simulator)
    assert abs(np.corrcoef(*paths["separate"])[0, 1]) < 0.08

    copies = knockoff_paths(loaded, option("intervention", "knockoff", max_components=1), 0)
    tie = {name: np.corrcoef(path, series.effect)[0, 1] for name, (path, _) in copies.items()}
    assert tie["outcome"] == pytest.approx(np.corrcoef(series.cause, series.effect)[0, 1], abs=0.05)
    assert abs(tie["proxies"]) < 0.08


@pytest.mark.parametrize("encoder", ["factual", "guesses", "cause", "outcome"])
def test_predictions_are_those_of_plain_lstms(encoder):
    series = simulated(40)
    settings = option("model", "paper", steps=30, learning_rate=0.01, latent_draws=2)
    (weights,), inputs = train(settings, (series, 0)), network_inputs(series)
    model, tensors = Architecture.of(inputs, settings), [weights[name] for name in PARAMETERS]
    tensors = [torch.tensor(each).double() for each in tensors]

    def run(group, group_weights, network, *rows):
        columns = torch.tensor(np.vstack(rows).T).double()[None]
        return run_network(group, network, *group_weights, columns)[0].numpy().T

    def encode(network, *rows):
        return run(model.encoders, tensors[:2], network, *rows)

    def predict(new_w, new_y):
        read_w, read_y = (new_w if encoder != "factual" else w), y
        if encoder == "guesses":
            read_w = encode(F5, x)[0]
            read_y = encode(F6, read_w, x)[0]
        mean, raw = np.split(encode(F4, new_y if encoder == "outcome" else read_y, read_w, x), 2)
        noises = paired_noise(int(weights["seed"][0]), mean.shape, 2)
        draws = [mean + np.sqrt(np.log1p(np.exp(raw))) * noise for noise in noises]
        return np.mean([run(model.decoders, tensors[2:], F3, z, new_w)[0] for z in draws], axis=0)

    w, y, x = inputs.cause[0], inputs.effect[0], inputs.proxies
    new_w, new_y = np.random.default_rng(0).normal(size=(2, 40))
    answers, shown = Answers(series, weights, settings), new_y if encoder == "outcome" else None
    whole, single = (answers.counterfactual(encoder, new_w, shown, each) for each in (False, True))
    assert_allclose(answers.factual(encoder)["mean"], predict(w, y), atol=1e-4)
    assert_allclose(whole["mean"], predict(new_w, new_y), atol=1e-4)
    at_37 = (np.where(np.arange(40) == 37, new, old) for new, old in ((new_w, w), (new_y, y)))
    assert single["mean"][37] == pytest.approx(predict(*at_37)[37], abs=1e-4)


def test_a_gap_must_be_clear_of_zero_and_near_the_published_one():
    noise = np.array([-0.01, 0.0, 0.02, -0.02, 0.01])
    differences = [0.2 + noise, 0.03 + noise, 0.6 + noise, 0.2 + 20 * noise]
    index = pd.MultiIndex.from_product([range(4), range(5)], names=["reading", "seed"])
    arms = {"gaussian": 0.4 + np.concatenate(differences), "knockoff": 0.4}
    names = ("rmse_ite", "rmse_y_counterfactual", "no_effect")
    ours = gaps(pd.DataFrame({f"{a}_{n}": arms[a] for a in arms for n in names}, index))
    lower, upper = stats.ttest_1samp(differences[0], 0).confidence_interval()
    assert ours["gap_rmse_ite_margin"][0] == pytest.approx((upper - lower) / 2)

    theirs = published_gaps([("linear", "varying"), ("nonlinear", "varying")])
    assert theirs["gap_rmse_ite"] == pytest.approx((0.18 + 0.12) / 2)
    assert theirs["gap_rmse_ite_margin"] == pytest.approx(1.96 * 0.0059**0.5 / 2)
    assert list(gives_gap(ours, theirs, "rmse_ite")) == [True, False, False, False]
    assert np.isnan(published_gaps([("linear", "0.5")])["gap_rmse_ite"])


def test_the_conclusion_names_what_the_matches_share():
    matches = [
        Reading(span="step", noise="fresh"),
        Reading(span="step", scale="raw", encoder="cause"),
    ]
    numbers = pd.DataFrame(
        {"name": "", "changes": len(changes(each)), "knockoff_rmse_ite": len(changes(each))}
        | {"knockoff_no_effect": 2.5, "gives_published_gap": "yes" if each in matches else "no"}
        for each in READINGS
    )
    assert [READINGS[at] for at in simplest_matches(numbers).index] == matches[:1]
    assert "2 give it. What they share: Intervention at one step. In 1 of" in conclusion(numbers)
    numbers["gives_published_gap"] = "no"
    assert simplest_matches(numbers).empty
    assert conclusion(numbers).endswith(
        "none. Of the 1,728 combinations in readings.csv, 0 give it."
    )


def test_the_default_reading_is_table_1s_and_shares_its_fits(scevae, tmp_path, monkeypatch):
    narrow = ("model=paper", "dataset=synthetic_nonlinear", "dataset.b=0.95", "seed=0")
    arguments = ("--quick", "--out", "out", "hydra.launcher.n_jobs=1", *narrow)
    run, out = scevae("reproduce", "table1", "readings", *arguments), tmp_path / "out"
    assert run.returncode == 0, run.stderr
    assert pd.read_csv(out / "runs/readings/summary.csv")["fit_reused"].all()
    table = pd.read_csv(out / "table1.csv", index_col=["method", "intervention"])
    numbers = pd.read_csv(out / "readings.csv", index_col="name")
    assert list(numbers.index[numbers["changes"] <= 1]) == list(NAMED.values())
    assert len(numbers) == len(READINGS)
    assert set(numbers["gives_published_gap"]) == {"not tested"}
    default, in_units = numbers.loc["Default"], numbers.loc["Scores in Y's units"]
    series = simulated(200, link="nonlinear", b=0.95)
    for arm in ("gaussian", "knockoff"):
        for score in ("rmse_ite", "rmse_y", "rmse_y_counterfactual"):
            expected = table.loc[("SCEVAE", arm), score]
            assert default[f"{arm}_{score}"] == pytest.approx(expected, rel=1e-5)
            in_y = expected * series.effect[:162].std()
            assert in_units[f"{arm}_{score}"] == pytest.approx(in_y, rel=1e-5)
        trivial = table.loc[('"No effect"', arm), "rmse_ite"]
        assert default[f"{arm}_no_effect"] == pytest.approx(trivial)

    monkeypatch.delattr(scores, "score_fit")
    (out / "readings.csv").unlink()
    assert scevae("reproduce", "fig4", *arguments).returncode == 0
    pd.testing.assert_frame_equal(pd.read_csv(out / "readings.csv", index_col="name"), numbers)
