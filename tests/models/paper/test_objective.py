from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import special, stats

from scevae_cli.models.neural.inputs import network_inputs
from scevae_cli.models.neural.training import Adam, Trainer
from scevae_cli.models.paper.architecture import F1, F2, F3, F4, F5, F6, Architecture
from scevae_cli.models.paper.cpu_trainer import CpuTrainer
from scevae_cli.models.paper.objective import Objective, term_names, training_table
from scevae_cli.settings import option
from scripts.plain_scevae import Scevae
from tests.models.neural.examples import simulated, untidy, without_proxies
from tests.models.neural.reference import run_network, torch_weights

SETTINGS = option("model", "paper", latent_dim=3)


def prepare(series, device="cpu"):
    inputs, rng = network_inputs(series), np.random.default_rng(0)
    model = Architecture.of(inputs, SETTINGS)
    arrays = [*model.encoders.initial_weights(rng), *model.decoders.initial_weights(rng)]
    parameters = [torch.tensor(2 * a[None], device=device, requires_grad=True) for a in arrays]
    noise = rng.standard_normal((model.latent, len(series)), np.float32)
    table = training_table(inputs, series.selected, model.latent, SETTINGS.kl_weight)
    return model, parameters, torch.tensor(np.r_[table, noise][None, None], device=device), noise.T


def scaled(series, values):
    training = values[: series.validation_start]
    return (values - np.nanmean(training, axis=0)) / np.nanstd(training, axis=0)


def test_each_term_matches_scipy():
    series = untidy(60)
    model, parameters, batch, noise = prepare(series)
    weights = [parameter.detach()[0].double() for parameter in parameters]

    def network(group, group_weights, index, *columns):
        inputs = torch.tensor(np.nan_to_num(np.column_stack(columns)))[None]
        return run_network(group, index, *group_weights, inputs)[0].numpy().T

    encode = partial(network, model.encoders, weights[:2])
    decode = partial(network, model.decoders, weights[2:])

    def normal(mean, raw):
        return stats.norm(mean, np.sqrt(np.log1p(np.exp(raw))))

    sky, x, wet = series.proxies.T
    x, y, w, control = (
        scaled(series, v) for v in (x, series.effect, series.cause, series.controls)
    )
    filled = np.interp(series.time, series.time[np.isfinite(w)], w[np.isfinite(w)])
    proxies = np.c_[x, wet, sky[:, None] == np.arange(3)]
    posterior = normal(*np.split(encode(F4, y, filled, control, proxies), 2))
    z = posterior.mean().T + posterior.std().T * noise
    x_mean, x_raw, wet_logit, *sky_logits = decode(F2, z, control)
    y = np.where(np.isnan(w), np.nan, y)  # Y's likelihoods are conditional on an observed W
    sky_logs = special.log_softmax(sky_logits, axis=0)
    cross_entropy = 0.5 * (np.log(2 * np.pi) + posterior.moment(2))
    expected = {
        "KL": [0.1 * (posterior.entropy() - cross_entropy).sum(axis=0)],
        "q(w|x)": [normal(*encode(F5, control, proxies)).logpdf(w)],
        "q(y|x,w)": [normal(*encode(F6, filled, control, proxies)).logpdf(y)],
        "p(w|z)": [normal(*decode(F1, z, control)).logpdf(w)],
        "p(y|w,z)": [normal(*decode(F3, z, filled, control)).logpdf(y)],
        "p(x|z)": [
            normal(x_mean, x_raw).logpdf(x),
            stats.bernoulli(special.expit(wet_logit)).logpmf(wet),
            (sky_logs * (sky == np.arange(3)[:, None])).sum(axis=0),
        ],
    }
    found, names = Objective(model, parameters)(batch)[0, 0].sum(-1), np.array(term_names(model))
    gaussian = 0.5 * np.log(2 * np.pi)  # the constants, which the objective leaves out
    assert set(names) == set(expected)
    for name, logs in expected.items():
        counted = np.array(logs)[:, series.selected | (name == "KL")]
        constant = -0.1 * model.latent / 2 if name == "KL" else gaussian
        total = -np.nansum(counted) - constant * np.isfinite(counted[0]).sum()
        assert found[names == name].sum().item() == pytest.approx(total, rel=1e-4), name


@pytest.mark.parametrize("series", [untidy(60), without_proxies(simulated(60))])
def test_the_cpus_own_gradient_is_autograds(series):
    model, parameters, batch, _ = prepare(series)
    terms = Objective(model, parameters)(batch)
    expected, gradients = torch.autograd.grad(terms.sum(), parameters), []
    optimiser = SimpleNamespace(parameters=parameters, step=gradients.extend)
    found = CpuTrainer(model, optimiser, 60).epoch(batch[None].numpy())
    torch.testing.assert_close(found[0], terms.sum(-1), rtol=1e-5, atol=1e-5)
    torch.testing.assert_close(gradients, list(expected), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("by_autograd", [True, False])
def test_training_follows_the_plain_transcription(by_autograd):
    model, parameters, batch, noise = prepare(simulated(60))
    plain = Scevae(SETTINGS)
    weights = [parameter.detach()[0] for parameter in parameters]
    for group, group_weights, modules in (
        (model.encoders, weights[:2], {F4: plain.f4, F5: plain.f5, F6: plain.f6}),
        (model.decoders, weights[2:], {F1: plain.f1, F2: plain.f2, F3: plain.f3}),
    ):
        for index, module in modules.items():
            lstm, head = torch_weights(group, index, *group_weights)
            module.lstm.load_state_dict(lstm)
            module.head.load_state_dict(head)
    optimiser = torch.optim.Adam(plain.parameters(), 1e-3, weight_decay=0.1)
    y, w, x = batch[0, 0, :3, None, :, None]
    expected = []
    for _ in range(20):
        optimiser.zero_grad()
        loss = plain.loss(x, w, y, torch.tensor(noise))
        loss.backward()
        optimiser.step()
        expected.append(loss.item())
    adam = Adam(parameters, 1e-3, 0.1)
    trainer = (
        Trainer(Objective(model, parameters), adam) if by_autograd else CpuTrainer(model, adam, 60)
    )
    found = trainer.epoch(batch.expand(20, *batch.shape).numpy())
    assert expected[-1] < 0.95 * expected[0]
    constants = 60 * (5 * np.log(2 * np.pi) - 0.1 * model.latent) / 2
    np.testing.assert_allclose(found.flatten(1).sum(dim=1) + constants, expected, rtol=1e-4)


def test_the_gpu_step_never_leaves_its_device():
    """Meta tensors hold no values, so reading one on the host, or mixing devices, raises."""
    model, parameters, batch, _ = prepare(untidy(30), device="meta")
    gradients = torch.autograd.grad(Objective(model, parameters)(batch).sum(), parameters)
    assert [(g.device.type, g.shape) for g in gradients] == [("meta", p.shape) for p in parameters]
