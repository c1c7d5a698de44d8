"""How well a knockoff imitates the cause, and how far it stays from it."""

import numpy as np

from scevae_cli.data.series import Array, Series
from scevae_cli.interventions.base import Intervention
from scevae_cli.interventions.rows import standardise
from scevae_cli.interventions.sampler import Draw

CLOSE_CORRELATION = 0.9


def _correlation(first: Array, second: Array) -> Array:
    return standardise(first) @ standardise(second) / len(first)


def _autocorrelation(values: Array) -> float:
    pairs = np.isfinite(values[1:] + values[:-1])
    return float(_correlation(values[1:][pairs], values[:-1][pairs])) if pairs.any() else np.nan


def _distribution_gap(first: Array, second: Array) -> float:
    """The Kolmogorov-Smirnov distance between two samples of one size."""
    points = np.sort(np.append(first, second))
    below = [np.searchsorted(np.sort(sample), points, side="right") for sample in (first, second)]
    return float(np.abs(below[0] - below[1]).max() / len(first))


def assessed(draw: Draw, series: Series, proxies: Array, description: str) -> Intervention:
    """The knockoff, kept within the cause's observed range, with its measures of quality."""
    seen = np.isfinite(series.cause)
    cause = series.cause[seen]
    path = np.clip(draw.values, cause.min(), cause.max())
    knockoff = path[seen]
    ties = _correlation(knockoff, proxies[seen]) - _correlation(cause, proxies[seen])
    quality = draw.quality | {
        "correlation_with_cause": float(_correlation(knockoff, cause)),
        "spread_ratio": float(knockoff.std() / cause.std()),
        "distribution_gap": _distribution_gap(knockoff, cause),
        "proxy_correlation_gap": float(np.abs(ties).max(initial=0)),
        "autocorrelation": _autocorrelation(np.where(seen, path, np.nan)),
        "cause_autocorrelation": _autocorrelation(series.cause),
    }
    notes = list(draw.notes)
    if quality["correlation_with_cause"] > CLOSE_CORRELATION:
        notes.append(
            f"The knockoff stays close to the cause (correlation "
            f"{quality['correlation_with_cause']:.2f}), so its ITE is small whatever the effect."
        )
    return Intervention(path, description, quality, tuple(notes))
