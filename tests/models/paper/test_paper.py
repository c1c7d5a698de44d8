import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from scevae_cli.errors import UserError
from scevae_cli.models import paper
from scevae_cli.models.paper import training
from scevae_cli.settings import option
from tests.models.neural.examples import (
    assert_same,
    fitted,
    simulated,
    train,
    untidy,
    without_proxies,
)

QUICK = option("model", "paper", steps=120, learning_rate=1e-3)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(scope="module")
def learned():
    """No confounding and no memory: Y is 2 W plus noise."""
    series = simulated(1000, d1=0, d2=0, g=2)
    return fitted(replace(QUICK, steps=1500, kl_weight=1.0), series)


def test_recovers_an_unconfounded_effect(learned):
    response = learned.impulse_response(20)
    assert response.shape == (1, 21)
    assert response[0, 0] == pytest.approx(2, abs=0.3)
    assert response.sum() == pytest.approx(2, abs=0.3)


def test_history_ends_at_the_fits_own_error(learned):
    series, history = learned.series, learned.findings.history
    errors = (learned.outcome(series.cause[None])[0, 0] - series.effect) / series.effect[:810].std()
    assert history["step"].tolist() == list(range(100, 1501, 100))
    assert history["train"][-1] == pytest.approx(np.sqrt(np.mean(errors[:810] ** 2)), rel=0.03)
    assert history["test"][-1] == pytest.approx(np.sqrt(np.mean(errors[900:] ** 2)), rel=0.03)


def test_paths_share_their_draws_and_the_past_ignores_the_future(learned):
    cause = learned.series.cause
    factual, changed = learned.outcome(np.stack([cause, cause + (np.arange(1000) >= 500)]))
    np.testing.assert_array_equal(factual[0, :500], changed[0, :500])
    np.testing.assert_array_equal(factual, learned.outcome(cause[None])[0])
    assert (changed[0, 500:] > factual[0, 500:]).all()


def test_the_forecast_sees_past_effects_but_not_its_own():
    series = simulated()
    (weights,) = train(QUICK, (series, 0))
    moved = replace(series, effect=series.effect + 5 * (np.arange(200) == 190))
    before, after = (paper.restore(s, weights, QUICK).findings for s in (series, moved))
    np.testing.assert_array_equal(before.forecast[:191], after.forecast[:191])
    assert before.forecast[191] != after.forecast[191]
    assert (before.confounder[190] != after.confounder[190]).all()


def test_training_never_sees_the_held_out_steps():
    series = simulated()
    late = np.arange(200) >= series.validation_start
    changed = replace(series, cause=series.cause + late, effect=series.effect - 3 * late)
    first, second = train(QUICK, (series, 0), (changed, 0))
    del first["history"], second["history"]
    assert_same(first, second)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_one_seed_gives_one_result_whatever_is_beside_it(device):
    series, shares = simulated(), []
    (alone,) = train(QUICK, (series, 1), device=device)
    others = (series, 0), (untidy(), 1), (simulated(300), 2)
    together = train(QUICK, *others, (series, 1), device=device, progress=shares.append)
    assert_same(alone, together[-1])
    assert (alone["decoder_heads"] != together[0]["decoder_heads"]).any()
    assert shares == sorted(shares) and shares[-1] == 1


@needs_gpu
def test_a_gpu_trains_as_a_cpu_does():
    on_cpu, on_gpu = (train(QUICK, (untidy(), 0), device=d)[0] for d in ("cpu", "cuda:0"))
    np.testing.assert_allclose(on_gpu["history"], on_cpu["history"], rtol=1e-3)
    np.testing.assert_allclose(on_gpu["decoder_heads"], on_cpu["decoder_heads"], atol=1e-3)


@pytest.mark.parametrize(
    "series",
    [
        untidy,
        lambda: without_proxies(simulated()),
        lambda: simulated(30),
        lambda: replace(simulated(), proxies=np.full((200, 1), np.nan)),
        lambda: replace(simulated(), effect=np.r_[simulated().effect[:170], [np.nan] * 30]),
    ],
)
def test_awkward_series_give_finite_answers(series):
    fit = fitted(QUICK, series())
    assert np.isfinite(fit.outcome(fit.series.filled_cause[None])).all()
    assert np.isfinite(fit.findings.forecast).all()
    assert fit.findings.confounder.shape == (len(fit.series), 5)
    assert fit.findings.verdict == "unchecked"


def test_answers_follow_the_users_units():
    series = simulated()
    rescaled = replace(series, cause=1e-6 * series.cause + 1, effect=1e9 * series.effect - 7)
    plain, other = (fitted(QUICK, s).impulse_response(20) for s in (series, rescaled))
    np.testing.assert_allclose(other / 1e15, plain, atol=1e-3)


def test_a_non_finite_loss_says_where():
    with pytest.raises(UserError, match=r"training step \d+ of seed 7, in the term .+ time steps"):
        train(replace(QUICK, learning_rate=1e30), (simulated(), 7))


def test_an_empty_training_period_is_refused():
    series = simulated()
    series = replace(series, effect=np.where(np.arange(200) < 165, np.nan, series.effect))
    with pytest.raises(UserError, match="first 162 steps"):
        train(QUICK, (series, 0))


@pytest.mark.parametrize(
    "change", [{"steps": 0}, {"latent_dim": 0}, {"hidden": 500}, {"learning_rate": float("nan")}]
)
def test_bad_settings_are_refused(change):
    with pytest.raises(UserError, match=f"model.{next(iter(change))}="):
        option("model", "paper", **change)


def test_settings_import_nothing_heavy():
    code = "import sys, scevae_cli.models.paper, scevae_cli.models.tsdeconf; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numba"} & set(modules)


@pytest.mark.parametrize("room", [8, 0])
def test_a_stack_that_is_too_large_for_the_gpu_is_halved(monkeypatch, room):
    real, sizes, settings = training._train_stack, [], replace(QUICK, steps=3)

    def on_a_small_gpu(learners, size, settings, device):
        sizes.append(size)
        yield from real(learners, len(learners), settings, "cpu")
        if size > room:  # after the fit has used its random numbers
            raise torch.OutOfMemoryError("CUDA out of memory.")

    (expected,) = train(settings, (simulated(), 0))
    monkeypatch.setattr(training, "_train_stack", on_a_small_gpu)
    if room:
        assert_same(train(settings, (simulated(), 0), device="cuda:0")[0], expected)
    else:
        with pytest.raises(MemoryError, match="device=cpu"):
            train(settings, (simulated(), 0), device="cuda:0")
    assert sizes == [32, 16, 8, 4, 2, 1][: 3 if room else 6]
