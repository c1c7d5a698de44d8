"""A simulated series under each reading: the intervened cause, and the true counterfactual."""

from dataclasses import replace

import numpy as np

from scevae_cli.data import synthetic
from scevae_cli.data.series import Array, Loaded
from scevae_cli.interventions import gaussian, knockoff
from scevae_cli.seeds import stream
from scevae_cli.settings import option

_BY_STEP = ("time", "cause", "effect", "proxies", "controls", "calendar", "selected")


def gaussian_paths(loaded: Loaded, seed: int) -> dict[str, tuple[Array, Array]]:
    """For each choice, the cause that the simulator gets and the one that the networks get."""

    def standard(variance: float, purpose: str = "intervention") -> Array:
        settings = option("intervention", "gaussian", variance=variance)
        return gaussian.intervene(loaded, settings, stream(seed, purpose)).path

    mean, spread = loaded.series.scale(loaded.series.cause)
    paths = {"standard": standard(1.0), "standard_0.6": standard(0.6)}
    paths |= {
        name.replace("standard", "raw"): (path - mean) / spread for name, path in paths.items()
    }
    return {name: (path, path) for name, path in paths.items()} | {
        "unscaled": (paths["raw"], paths["standard"]),
        "separate": (paths["standard"], standard(1.0, "readings.separate")),
    }


def knockoff_paths(
    loaded: Loaded, settings: knockoff.Settings, seed: int
) -> dict[str, tuple[Array, Array]]:
    """As `gaussian_paths`."""
    series, start = loaded.series, loaded.series.test_start

    def draw(**changes: object) -> Array:
        changed = replace(loaded, series=replace(series, **changes))  # type: ignore[arg-type]
        return knockoff.intervene(changed, settings, stream(seed, "intervention")).path

    usual = draw()
    paths = {
        "proxies": usual,
        "outcome": draw(
            proxies=np.c_[series.proxies, series.effect],
            proxy_variables=(*series.proxy_variables, series.effect_variable),
        ),
        "test": np.r_[usual[:start], draw(**{k: getattr(series, k)[start:] for k in _BY_STEP})],
    }
    return {name: (path, path) for name, path in paths.items()}


class World:
    def __init__(self, settings: synthetic.Settings, seed: int) -> None:
        self.loaded = synthetic.load(settings, seed)
        self._memory = settings.d1
        self._truths = {
            "same": self.loaded.truth,
            "fresh": synthetic.with_fresh_noise(settings, seed),
        }

    def within(self, span: str, path: Array) -> Array:
        """The path, with the observed cause on the steps that the intervention leaves alone."""
        series = self.loaded.series
        start = series.test_start if span == "test" else 0
        return np.r_[series.cause[:start], path[start:]]

    def counterfactual(self, path: Array, span: str, noise: str) -> Array:
        """Eq. 17 or 18 under `path`. With span "step", each value has a factual past."""
        truth, series = self._truths[noise], self.loaded.series
        assert truth is not None
        whole = truth(path)
        # Y is linear in its last value, so another past shifts it by a difference that fades.
        shift = series.effect - whole
        if span == "step":
            return whole + self._memory * np.r_[0, shift[:-1]]
        if span == "test":
            start = series.test_start
            fading = shift[start - 1] * self._memory ** np.arange(1, len(series) - start + 1)
            return np.r_[series.effect[:start], whole[start:] + fading]
        return whole
