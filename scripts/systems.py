"""Simulated systems with a known effect, for the accuracy benchmark and the tests.

Each is run step by step from its structural equations, so the truth owes nothing to a model:

    x_t = view(z_{t - lateness}) + noise
    w_t = 0.4 w_{t-1} + feedback y_{t-1} + into_cause(z_t) + noise
    y_t = memory y_{t-1} + link(w_{t - delay}, z_t) + into_effect(z_t) + noise
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, logit

from scevae_cli.data.series import Array, delay

WARM_UP = 200
Z = Array  # (time, dim)


@dataclass(frozen=True)
class Draw:
    table: pd.DataFrame  # w, y, x1, x2, ... and w_hat, another path for the cause
    ite: Array  # y under w minus y under w_hat
    total: float  # mean change of y for a small lasting rise of w, per unit

    @property
    def proxies(self) -> list[str]:
        return [name for name in self.table if name.startswith("x")]


@dataclass(frozen=True)
class System:
    z_memories: tuple[float, ...] = (0.8,)
    view: Callable[[Z], Array] = lambda z: z[:, :1] * [1.0, -0.8, 0.6]
    into_cause: Callable[[Z], Array] = lambda z: 0.9 * z[:, 0]
    into_effect: Callable[[Z], Array] = lambda z: 1.1 * z[:, 0]
    link: Callable[[Array, Z], Array] = lambda w, z: 0.6 * w
    memory: float = 0.3
    delay: int = 0
    feedback: float = 0.0
    lateness: int = 0
    proxy_noise: float = 0.7
    proxy_echo: float = 0.0  # memory of the noise
    effect_noise: float = 0.6
    effect_echo: float = 0.0
    freedom: float = 1e9  # of the noise in w and y
    levels: int = 0  # cut each proxy into so many classes
    missing: float = 0.0  # share of y and of each proxy

    def draw(self, seed: int, steps: int = 1000) -> Draw:
        rng, length = np.random.default_rng(seed), steps + WARM_UP

        def red(memory: float, shocks: Array) -> Array:
            return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)

        z = np.column_stack([red(memory, rng.normal(size=length)) for memory in self.z_memories])
        x = delay(self.view(z), self.lateness, 0)
        x = x + self.proxy_noise * red(self.proxy_echo, rng.normal(size=x.shape))
        if self.levels:
            x = np.digitize(x, np.linspace(-1.5, 1.5, self.levels + 1)[1:-1]).astype(float)
        shocks = rng.standard_t(self.freedom, (2, length)) * np.sqrt(1 - 2 / self.freedom)
        cause_drive = self.into_cause(z) + 0.9 * shocks[0]
        effect_drive = self.into_effect(z) + self.effect_noise * red(self.effect_echo, shocks[1])

        w, y = np.zeros((2, length))
        for t in range(self.delay + 1, length):
            w[t] = 0.4 * w[t - 1] + self.feedback * y[t - 1] + cause_drive[t]
            push = self.link(w[t - self.delay, None], z[t, None]).item()
            y[t] = self.memory * y[t - 1] + push + effect_drive[t]

        def pushed_by(cause: Array) -> Array:
            return lfilter([1], [1, -self.memory], self.link(delay(cause, self.delay, 0), z))[
                WARM_UP:
            ]

        w_hat = np.r_[w[:WARM_UP], w[WARM_UP:][::-1]]
        seen = pd.DataFrame({"y": y, **{f"x{j + 1}": column for j, column in enumerate(x.T)}})
        seen = seen.mask(rng.random(seen.shape) < self.missing).assign(w=w, w_hat=w_hat)
        total = (pushed_by(w + 0.01) - pushed_by(w - 0.01)).mean() / 0.02
        return Draw(seen[WARM_UP:].reset_index(drop=True), pushed_by(w) - pushed_by(w_hat), total)


def as_events(draw: Draw, outcome: str, mean: float, scale: float, seed: int) -> Draw:
    """With `scale` times y as the log rate of a count, or the log odds of a 0/1 outcome.
    `total` is then on that scale."""
    rng, predictor = np.random.default_rng([seed, 1]), scale * draw.table["y"].to_numpy()
    if outcome == "count":
        events = rng.poisson(mean * np.exp(predictor) / np.exp(predictor).mean())
    else:
        events = 1 * (rng.random(len(predictor)) < expit(logit(mean) + predictor))
    return Draw(draw.table.assign(y=events), scale * draw.ite, scale * draw.total)


def _curved(z: Z) -> Array:
    return z[:, 0] + 0.8 * np.abs(z[:, 0])


def _two_views(z: Z) -> Array:
    return z @ [[1.0, 0.8, 0.1, 0.0, 0.6], [0.0, -0.3, 0.9, 1.0, 0.6]]


def _saturating(w: Array, z: Z) -> Array:
    return 1.5 * np.tanh(0.7 * w)


_TWO = {
    "z_memories": (0.8, 0.55),
    "view": _two_views,
    "into_cause": lambda z: z @ [0.7, 0.5],
    "into_effect": lambda z: z @ [0.9, 0.9],
}
IDENTIFIABLE = {
    "three noisy proxies": System(),
    "no effect": System(link=lambda w, z: 0 * w),
    "no confounding": System(into_cause=lambda z: 0 * z[:, 0]),
    "one proxy, 60 steps late": System(view=lambda z: z, lateness=60),
    "exact proxies": System(**{**_TWO, "view": lambda z: z}, proxy_noise=0),
    "no memory in z": System(z_memories=(0.0,)),
    "noise with memory, modified effect": System(
        proxy_echo=0.6, effect_echo=0.6, link=lambda w, z: (0.6 + 0.2 * z[:, 0]) * w
    ),
    "curved confounding, heavy tails, gaps": System(
        into_cause=_curved, into_effect=_curved, freedom=4, missing=0.15
    ),
    "two confounders, saturation, feedback": System(**_TWO, link=_saturating, feedback=-0.15),
    "classed proxies, delay of 6": System(levels=3, delay=6),
}
UNIDENTIFIABLE = {
    "one proxy, no memory in z": System(z_memories=(0.0,), view=lambda z: z),
    "useless proxies": System(view=lambda z: np.zeros((len(z), 3))),
    "a second confounder without proxies": System(
        **{**_TWO, "view": System.view, "z_memories": (0.8, 0.7)}
    ),
}


def _changing(seed: int) -> pd.DataFrame:
    table = System(memory=0).draw(seed).table
    return table.assign(y=table["y"] - 0.6 * table["w"] * (table.index >= 500))


def _with_cycle(seed: int, period: int, in_cause: float, in_effect: float) -> pd.DataFrame:
    table = System().draw(seed).table
    cycle = np.sin(2 * np.pi * table.index.to_numpy() / period)
    return table.assign(w=table["w"] + in_cause * cycle, y=table["y"] + in_effect * cycle)


def _proxy_of_the_effect(seed: int) -> pd.DataFrame:
    table = System(z_memories=(0.0,)).draw(seed).table
    return table.assign(x3=table["x3"] + table["y"] - 0.3 * table["y"].shift(fill_value=0))


# For each check, a table from a system that it should refute.
BROKEN: dict[str, Callable[[int], pd.DataFrame]] = {
    "residual autocorrelation": lambda seed: _with_cycle(seed, 24, 0, 1.2),
    "halves of the record": _changing,
    "placebo cause": lambda seed: _with_cycle(seed, 50, 3, 5),
    "future cause": lambda seed: (
        UNIDENTIFIABLE["a second confounder without proxies"].draw(seed).table
    ),
    "each proxy": _proxy_of_the_effect,
}
