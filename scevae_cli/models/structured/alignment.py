"""By how many steps a proxy trails the confounder, from its cross-correlations with W and Y."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d
from scipy.signal import correlate
from scipy.special import ndtri
from scipy.stats import rankdata

from scevae_cli.data.series import Array, Mask
from scevae_cli.models import linear

FALSE_ALARM = 0.005
MAX_CONFOUNDER_LAG = 8
# A persistent confounder spreads its trace over neighbouring lags.
SPREAD = np.array([0.2, 0.4, 0.7, 1.0, 0.7, 0.4, 0.2])


class Timing(NamedTuple):
    lag: int  # the proxy at t + lag shows the confounder at t
    rivals: tuple[int, ...]  # other lags that the correlations cannot rule out
    reach: int  # by how many steps the confounder's actions on cause and effect are apart
    relevance: float  # chi-squared (2 degrees of freedom) of its tie to cause and effect


def innovations(values: Array, past: Array, rows: Mask) -> Array:
    """The standardised part of `values` that `past` does not predict; zero off `rows`."""
    design = np.column_stack([np.ones(len(values)), past])
    surprise = np.where(rows, linear.residuals(np.nan_to_num(values), design, rows), 0.0)
    return surprise / max(np.sqrt((surprise**2).sum() / max(rows.sum(), 1)), 1e-9)


def normal_scores(values: Array) -> Array:
    return ndtri(rankdata(values, nan_policy="omit") / (np.isfinite(values).sum() + 1))


def chi_squared_bar(tests: int) -> float:
    """What the largest of so many chi-squared values (2 degrees of freedom) rarely passes."""
    return 2 * float(np.log(tests / FALSE_ALARM))


def proxy_timing(columns: Array, surprises: Array, furthest: int) -> Timing:
    """From the cross-correlations of one proxy's (time, column) with the surprises in W and Y."""
    lags = np.arange(-furthest, furthest + 1)
    scores = max(
        (_cross_scores(column, surprises, lags) for column in columns.T),
        key=lambda candidate: (candidate**2).sum(axis=1).max(),
    )
    sharp = (scores**2).sum(axis=1)
    smoothed = convolve1d(scores, SPREAD / np.linalg.norm(SPREAD), axis=0, mode="constant")
    broad = (smoothed**2).sum(axis=1)
    strength = np.maximum(sharp, broad)
    # Heteroscedastic or seasonal series correlate more than white noise at every lag.
    excess = max(1.0, float(np.median(strength)) / 2.5) if furthest >= 20 else 1.0
    strength = strength / excess
    peak, bar = int(strength.argmax()), chi_squared_bar(2 * len(lags))
    if strength[peak] < bar:
        return Timing(0, (), 0, float(sharp[furthest] + broad[furthest]) / 2 / excess)

    near = np.abs(lags - lags[peak]) <= 2
    best = int(np.where(near, sharp, 0).argmax())
    behind = np.sqrt(sharp[best]) - np.sqrt(sharp)
    lag, reach, relevance = int(lags[best]), 0, float(strength[peak])
    candidates = set(lags[near & (behind < 2.5)].tolist())
    around = np.abs(lags - lag) <= MAX_CONFOUNDER_LAG
    peaks = np.where(around[:, None], scores**2, 0).argmax(axis=0)
    if (scores[peaks, [0, 1]] ** 2).min() > bar and 2 <= np.ptp(peaks) <= MAX_CONFOUNDER_LAG:
        # The confounder's clock is that of whichever of W and Y it reaches first.
        lag, reach = int(lags[peaks.max()]), int(np.ptp(peaks))
        candidates.add(int(lags[best]))
    elif behind[furthest] < 2 or (abs(lag) > 2 and sharp[best] < 1.5 * sharp[furthest]):
        return Timing(0, (), 0, relevance)
    if abs(lag) <= 2:
        # A proxy's own term in z of the step before covers a lead of one step.
        candidates, lag = (candidates | {lag}) - {-1}, 0
    return Timing(lag, tuple(sorted(candidates - {lag})), reach, relevance)


def _cross_scores(values: Array, surprises: Array, lags: np.ndarray) -> Array:
    """(lag, 2) z-scores of the whitened proxy at t + lag against each surprise at t."""
    scores, seen = normal_scores(values), np.isfinite(values)
    past = linear.lagged(np.nan_to_num(scores), [1, 2, 3], fill=0)
    whitened = innovations(scores, past, seen)
    places = lags + len(values) - 1
    sums = [correlate(whitened, surprise, method="fft")[places] for surprise in surprises.T]
    spreads = [correlate(whitened**2, s**2, method="fft")[places] for s in surprises.T]
    return np.column_stack(sums) / np.sqrt(np.maximum(np.column_stack(spreads), 1.0))
