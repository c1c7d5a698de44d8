"""A p-value from a fit's draws, and control of the false discovery rate over a field."""

import numpy as np

from scevae_cli.data.series import Array, Mask

TAIL_SHARE = 0.05
ENOUGH_TO_COUNT = 20  # draws beyond zero


def p_value(draws: Array) -> float:
    """Two-sided, against "no effect", from (draw,) whose first entry is the estimate.

    It is twice the share of the draws that lie beyond zero. A field needs smaller values than
    draws can count, so the tail that faces zero is then continued as an exponential with that
    tail's own mean excess. This follows skew, and falls more slowly than a normal tail.
    """
    towards_zero = np.sort(draws[1:] * np.sign(draws[0]))
    size = int(TAIL_SHARE * len(towards_zero))
    if not size or np.isnan(towards_zero).any():
        return np.nan
    beyond = int((towards_zero <= 0).sum())
    share = (beyond + 1) / (len(towards_zero) + 1) if beyond else 0.0
    threshold = towards_zero[size]
    # Two standard errors more, which also covers the Student tails of the shortest series.
    excess = (threshold - towards_zero[:size].mean()) * (1 + 2 * size**-0.5)
    if beyond < min(ENOUGH_TO_COUNT, size) and excess > 0:
        share = max(share, TAIL_SHARE * np.exp(-threshold / excess))
    return min(2 * float(share), 1.0)


def discoveries(p_values: Array, tested: Mask, rate: float) -> Mask:
    """Benjamini and Hochberg's rule over the `tested` cells. One without a p-value counts as 1."""
    from scipy.stats import false_discovery_control

    found = np.zeros(p_values.shape, bool)
    if tested.any():
        found[tested] = false_discovery_control(np.nan_to_num(p_values[tested], nan=1)) <= rate
    return found
