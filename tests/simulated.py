"""The benchmark's systems as series and fits."""

import numpy as np

from scevae_cli.data import file
from scevae_cli.models.base import Problem
from scevae_cli.settings import implementation, option


def load(table, **changes):
    proxies = [name for name in table if name.startswith("x")]
    settings = option(
        "dataset", "file", **{"cause": "w", "effect": "y", "proxies": proxies, **changes}
    )
    return file.from_memory(table, settings)


def fit_all(many, model="structured", device="cpu", seed=0, **changes):
    settings, module = option("model", model, **changes), implementation("model", model)
    weights = module.fit([Problem(s, seed) for s in many], settings, device, lambda share: None)
    return [module.restore(s, w, settings) for s, w in zip(many, weights, strict=True)]


def fit(series, *arguments, **changes):
    return fit_all([series], *arguments, **changes)[0]


def total_effect(fitted):
    """Estimate, lower and upper bound."""
    draws = fitted.impulse_response(30).sum(axis=1)
    return draws[0], *np.quantile(draws[1:], [0.025, 0.975])


def ite_error(fitted, draw):
    factual, altered = fitted.outcome(draw.table[["w", "w_hat"]].to_numpy().T)[:, 0]
    return np.sqrt(np.mean((factual - altered - draw.ite) ** 2)) / draw.table["y"].std()
