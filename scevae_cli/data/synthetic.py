"""The paper's simulator (Trifunov et al. 2022, Eqs. 14-18), with its true counterfactuals.

z_t = a z_{t-1} + e1                          hidden confounder
x_t = b_t tanh(z_{t-tau}) + s e2              proxy
w_t = c1 w_{t-1} + c2 z_t + e3                cause
y_t = d1 y_{t-1} + d2 z_t + link(w_t) + e4    effect; link is g w or g exp(h w)
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np

from scevae_cli.data.series import MAX_STEPS, MIN_STEPS, Array, Loaded, Series, Variable
from scevae_cli.errors import require
from scevae_cli.seeds import stream


@dataclass
class Settings:
    name: str
    link: str
    length: int
    b: str | float | int
    a: float
    s: float
    tau: int
    c1: float
    c2: float
    d1: float
    d2: float
    g: float
    h: float
    var_z: float
    var_x: float
    var_w: float
    var_y: float
    z0: float
    w0: float
    y0: float

    def __post_init__(self) -> None:
        require(
            self.link in ("linear", "nonlinear"),
            f"dataset.link={self.link} is unknown; use linear or nonlinear",
        )
        require(
            MIN_STEPS <= self.length <= MAX_STEPS,
            f"dataset.length={self.length} must be from {MIN_STEPS} to {MAX_STEPS:,}",
        )
        require(0 <= self.tau <= MAX_STEPS, f"dataset.tau must be from 0 to {MAX_STEPS:,}")
        require(
            self.b == "varying" or not isinstance(self.b, str),
            f"dataset.b={self.b} is unknown; use varying or a number",
        )
        for key, value in vars(self).items():
            if isinstance(value, float):
                require(np.isfinite(value), f"dataset.{key}={value} must be a finite number")
        for key in ("a", "c1", "d1"):
            require(
                abs(getattr(self, key)) < 1,
                f"dataset.{key} makes the series diverge; use a value between -1 and 1",
            )
        for key in ("var_z", "var_x", "var_w", "var_y"):
            require(getattr(self, key) >= 0, f"dataset.{key} is a variance; use 0 or more")


def proxy_gain(settings: Settings) -> Array:
    """b_t: constant, or the paper's triangle that rises from 0 to 1 and falls back (Figure 4)."""
    if settings.b != "varying":
        return np.full(settings.length, float(settings.b))
    steps = np.arange(settings.length)
    return np.minimum(2 * np.minimum(steps, steps[::-1]) / (settings.length - 2), 1.0)


def _autoregress(memory: float, drive: Array, start: float) -> Array:
    # Importing scipy.signal for this would delay every command by a second.
    values = accumulate(drive.tolist(), lambda last, push: memory * last + push, initial=start)
    return np.fromiter(values, float)[1:]


def _drivers(settings: Settings, seed: int) -> tuple[Array, Array, Array, Array]:
    """z, x, w and e4."""
    s, rng = settings, stream(seed, "data")

    def noise(variance: float, length: int = s.length) -> Array:
        return np.sqrt(variance) * rng.standard_normal(length)

    # z starts tau steps early, so that the proxy has something to show from its first step.
    early_z = _autoregress(s.a, noise(s.var_z, s.length + s.tau), s.z0)
    z = early_z[s.tau :]
    x = proxy_gain(s) * np.tanh(early_z[: s.length]) + s.s * noise(s.var_x)
    w = _autoregress(s.c1, s.c2 * z + noise(s.var_w), s.w0)
    return z, x, w, noise(s.var_y)


def _outcome(s: Settings, z: Array, noise: Array, cause: Array) -> Array:
    link = s.g * (cause if s.link == "linear" else np.exp(s.h * cause))
    return _autoregress(s.d1, s.d2 * z + noise + link, s.y0)


def with_fresh_noise(settings: Settings, seed: int) -> Callable[[Array], Array]:
    """Y under a path of the cause, with the seed's confounder but another draw of e4."""
    noise = stream(seed, "data.fresh").normal(0, np.sqrt(settings.var_y), settings.length)
    return partial(_outcome, settings, _drivers(settings, seed)[0], noise)


def load(settings: Settings, seed: int, columns: Sequence[str] = ()) -> Loaded:
    require(not columns, "the synthetic data have no further columns; use dataset=file")
    s, (z, x, w, noise) = settings, _drivers(settings, seed)
    outcome = partial(_outcome, s, z, noise)
    with np.errstate(over="ignore"):
        y = outcome(w)
    require(np.isfinite(y).all(), "the simulated effect overflows; lower dataset.h")
    series = Series(
        time=np.arange(s.length),
        cause=w,
        effect=y,
        proxies=x[:, None],
        controls=np.empty((s.length, 0)),
        calendar=np.empty((s.length, 0)),
        selected=np.ones(s.length, dtype=bool),
        cause_variable=Variable("W"),
        effect_variable=Variable("Y"),
        proxy_variables=(Variable("X"),),
        hold_out=True,
    )
    checksum = hashlib.sha256(np.stack([w, y, x]).tobytes()).hexdigest()
    note = f"Simulated {s.length:,} steps of the paper's system with a {s.link} link."
    return Loaded(series, checksum, (note,), outcome)
