from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import integrate, special, stats

from scevae_cli.models.structured import elbo, noise, shrinkage
from scevae_cli.models.structured.layout import Layout
from scevae_cli.models.structured.observations import observe
from scevae_cli.models.structured.optimise import maximise, settled, visit
from scevae_cli.models.structured.smoother import Sites
from scevae_cli.models.structured.terms import Form
from scevae_cli.settings import option
from scripts.systems import System
from tests.simulated import load

STEPS = 60


def layout_of(form, missing=0.0):
    table = System(view=lambda z: z).draw(0, STEPS).table
    table["y"] = table["y"].mask(np.random.default_rng(0).random(STEPS) < missing)
    observed = observe(load(table).series, option("model", "structured"))
    return Layout(observed, form, STEPS, "cpu")


def bound(layout, parameters):
    data = replace(layout.tensors({}), prior_precision=layout.tensor(np.zeros(layout.shape)))
    sites = settled(data, parameters)
    return visit(data, parameters, sites, torch.ones(1, dtype=torch.float64), 1)


@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_linear_bound_is_the_exact_likelihood(missing):
    """Against the Gaussian integral over z and the missing Y, done with dense matrices."""
    layout = layout_of(Form(1), missing)
    values = {
        ("latent 0", "z 1 0"): [0.7],
        ("latent 0", "z 2 0"): [-0.2],
        ("cause", "own 1"): [0.4],
        ("cause", "z 0 0"): [0.6],
        ("cause", "feedback 1"): [0.1],
        ("effect", "own 1"): [0.3],
        ("effect", "cause 0"): [0.5],
        ("effect", "z 0 0"): [0.8],
        ("effect", "echo"): [0.25],
        ("proxy 0.0", "z 0 0"): [0.9],
    }
    observed = layout.observed
    gaps = np.flatnonzero(observed.missing[:, 1] & observed.counted)
    x = observed.aligned(observed.readings[0], observed.readings[0].values, STEPS)
    w, sigma = observed.cause, np.sqrt(elbo.NOISE_FLOOR + np.exp(-1.0))
    early = np.flatnonzero(observed.missing[:, 1] & ~observed.counted)
    assert not len(early)

    def standardised_errors(unknowns):
        z, filled = unknowns[: STEPS + 2], np.zeros(STEPS + 2)
        filled[gaps + 2] = unknowns[STEPS + 2 :]
        y = [observed.effect[:, lag] + filled[2 - lag : STEPS + 2 - lag] for lag in range(3)]
        own = [y[k] - 0.3 * y[k + 1] - 0.5 * w[:, k] - 0.8 * z[2 - k :][:STEPS] for k in (0, 1)]
        rows = [
            w[:, 0] - 0.4 * w[:, 1] - 0.6 * z[2:] - 0.1 * y[1],
            own[0] - 0.25 * own[1],
            x - 0.9 * z[2:],
        ]
        prior = [z[:2], z[2:] - 0.7 * z[1:-1] + 0.2 * z[:-2]]
        return np.concatenate(prior + [row[observed.counted] / sigma for row in rows])

    count = STEPS + 2 + len(gaps)
    errors = standardised_errors(np.zeros(count))
    slopes = np.array([standardised_errors(unit) - errors for unit in np.eye(count)]).T
    least = np.linalg.lstsq(slopes, errors)[1].item()
    expected = -0.5 * (
        least + np.linalg.slogdet(slopes.T @ slopes)[1] + (len(errors) - count) * np.log(2 * np.pi)
    ) - 3 * observed.counted.sum() * np.log(sigma)
    assert bound(layout, layout.tensor(layout.pack(values))).value.item() == pytest.approx(expected)


def test_gradient_is_that_of_the_bound_with_the_posterior_at_its_best():
    layout = layout_of(Form(1), 0.2)
    start, direction = layout.tensor(np.random.default_rng(0).normal(0, 0.2, (2, *layout.shape)))[0]
    rise = [bound(layout, (start + step * direction)[None]).value for step in (1e-6, -1e-6)]
    slope = (bound(layout, start[None]).gradient * direction).sum()
    assert slope.item() == pytest.approx((rise[0] - rise[1]).item() / 2e-6, rel=1e-5)


def test_moments_of_curved_residuals_match_sampling():
    layout = layout_of(Form(1, (1.5,)))
    rng, data = np.random.default_rng(0), layout.tensors({}).at(slice(20, 21))
    parameters = layout.tensor(rng.normal(0, 0.3, layout.shape))
    mean, variance = torch.tensor([[[0.3, -0.5, 1.0]]]).double(), 0.15
    covariance = variance * torch.eye(3).double()[None, None]
    found = elbo.residual_moments(data, parameters, mean, covariance)
    states = mean + np.sqrt(variance) * torch.tensor(rng.normal(size=(1, 200_000, 3)))
    repeated = data.at(torch.zeros(200_000, dtype=torch.long))
    sampled, _ = elbo.residual_moments(
        repeated, parameters, states, torch.zeros(1, 200_000, 3, 3).double()
    )
    np.testing.assert_allclose(found[0][0, 0], sampled.mean(1)[0], atol=0.01)
    np.testing.assert_allclose(found[1][0, 0], sampled.var(1)[0], rtol=0.1)


@pytest.mark.parametrize(
    ("ours", "log_density"),
    [
        (lambda m, v: noise.gaussian(m, v, 0 * m + 0.6), stats.norm(0, 0.6**0.5).logpdf),
        (lambda m, v: noise.student(m, v, 0 * m + 0.6, 0 * m + 4), stats.t(4, 0, 0.6**0.5).logpdf),
        (noise.bernoulli, special.log_expit),
    ],
)
def test_expected_log_densities_match_integration(ours, log_density):
    moments = [
        torch.full((1, 1, 1), x, dtype=torch.float64, requires_grad=True) for x in (0.8, 0.3)
    ]
    expected = integrate.quad(lambda r: log_density(r) * stats.norm.pdf(r, 0.8, 0.3**0.5), -9, 9)
    assert ours(*moments).item() == pytest.approx(expected[0], abs=1e-3)
    assert torch.autograd.gradcheck(ours, moments)


def test_changing_a_prior_by_update_equals_solving_again():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 5))
    information, shift = design.T @ design, design.T @ (design @ [1, 0, 0, 0.8, -0.5])
    terms = [(np.array([1, 2]), np.ones(2), 0.0), (np.array([3, 4]), np.array([1.0, 0.5]), 0.0)]

    def posterior(scales):
        spreads = np.r_[1.0, scales[0] * terms[0][1], scales[1] * terms[1][1]]
        covariance = np.linalg.inv(information + np.diag(spreads**-2))
        return covariance @ shift, covariance

    chains = shrinkage.Chains(
        *(p[None] for p in posterior([0.3, 0.3])), terms, np.full((1, 2), 0.3)
    )
    chains.sweep()
    assert chains.scales.tolist() == [[shrinkage.OFF, 1.0]]
    for ours, expected in zip(
        (chains.mean, chains.covariance), posterior(chains.scales[0]), strict=True
    ):
        np.testing.assert_allclose(ours[0], expected, atol=1e-9)


def test_an_optimiser_round_stays_on_its_device_and_reads_nothing_back():
    """Meta tensors have no values, so any synchronisation or stray CPU tensor raises."""
    layout = layout_of(Form(1, (1.5,)), 0.2)
    data = layout.tensors({})
    data = replace(data, **{name: tensor.to("meta") for name, tensor in data.named().items()})
    sites = Sites(data.anchored.diag_embed(), data.anchored)
    point = maximise(data, data.prior_mean, sites, rounds=1, tolerance=0.1)
    assert {part.device.type for part in point} == {"meta"}
