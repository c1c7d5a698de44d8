"""Small series for the tests of both published models."""

from dataclasses import replace

import numpy as np

from scevae_cli.data import synthetic
from scevae_cli.data.series import Variable
from scevae_cli.models.base import Problem
from scevae_cli.settings import implementation, option


def simulated(length=200, seed=0, **changes):
    return synthetic.load(
        option("dataset", "synthetic_linear", length=length, **changes), seed
    ).series


def untidy(length=200):
    """Every kind of proxy, a control, gaps in all of them, and steps that are only history."""
    series, rng = simulated(length), np.random.default_rng(5)

    def with_gaps(values):
        return np.where(rng.random(values.shape) < 0.15, np.nan, values)

    proxies = np.c_[rng.integers(3, size=length), series.proxies, rng.integers(2, size=length)]
    return replace(
        series,
        cause=with_gaps(series.cause),
        effect=with_gaps(series.effect),
        proxies=with_gaps(proxies),
        controls=with_gaps(rng.normal(50, 10, (length, 1))),
        selected=rng.random(length) < 0.9,
        proxy_variables=(
            Variable("sky", kind="categorical", levels=("clear", "cloud", "rain")),
            Variable("X"),
            Variable("wet", kind="binary", levels=("no", "yes")),
        ),
        control_variables=(Variable("C"),),
    )


def without_proxies(series):
    return replace(series, proxies=series.proxies[:, :0], proxy_variables=())


def train(settings, *problems, device="cpu", progress=lambda share: None):
    problems = [Problem(*problem) for problem in problems]
    return implementation("model", settings.name).fit(problems, settings, device, progress)


def fitted(settings, series, seed=0, **options):
    (weights,) = train(settings, (series, seed), **options)
    return implementation("model", settings.name).restore(series, weights, settings)


def assert_same(weights, others):
    assert weights.keys() == others.keys()
    for name, array in weights.items():
        np.testing.assert_array_equal(array, others[name], err_msg=name)
