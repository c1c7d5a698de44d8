"""Which values of the proxies are readings: not a stuck logger's, a lone spike or a copy."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scevae_cli.data.series import Array, Mask, Series, delay
from scevae_cli.models import linear

SHORTEST_FREEZE, FREEZE_RATIO = 6, 4  # steps, and times the proxy's own long runs of one value
SPIKE_RATIO = 4  # times the 95th percentile of the residuals: 8 standard deviations if Gaussian
COPY_NOISE = 0.004  # the share of a copy's variance that rounding may leave unexplained


class Discarded(NamedTuple):
    """(proxy,) counts of values that are no readings."""

    frozen: np.ndarray
    spikes: np.ndarray
    copied: np.ndarray


def cleaned(series: Series) -> tuple[Series, Discarded]:
    """With gaps in their place. The test period plays no part in judging the rest."""
    table, end = np.column_stack([series.cause, series.effect, series.proxies]), series.learning_end
    continuous = np.array([v.kind == "continuous" for v in series.proxy_variables], dtype=bool)
    numeric = 2 + np.flatnonzero(continuous & np.isfinite(table[:end, 2:]).any(axis=0))
    stuck, spiked = np.zeros((2, *table.shape), bool)
    for column in numeric:
        stuck[:, column] = frozen(table[:, column])
    table[stuck] = np.nan
    spiked[:end, numeric] = spikes(table[:end, [0, 1, *numeric]])[:, 2:]
    table[spiked] = np.nan
    # The most complete first, so that it is the one of a pair that stays.
    order = 2 + np.argsort(np.isnan(table[:, 2:]).sum(axis=0), kind="stable")
    copied = np.zeros(table.shape[1], bool)
    copied[order] = copies(table[:end, order])
    table[:, copied] = np.nan
    counts = stuck.sum(axis=0)[2:], spiked.sum(axis=0)[2:], copied[2:].astype(int)
    return replace(series, proxies=table[:, 2:]), Discarded(*counts)


def frozen(values: Array) -> Mask:
    """Repeats of one value for far longer than this series' other runs, such as dry spells."""
    starts = np.flatnonzero(values != delay(values, 1))
    lengths = np.diff(np.r_[starts, len(values)])
    usual = np.quantile(lengths[np.isfinite(values[starts])], 0.98, method="lower")
    stuck = np.repeat(lengths > max(SHORTEST_FREEZE, FREEZE_RATIO * usual), lengths)
    stuck[starts] = False
    return stuck


def spikes(table: Array) -> Mask:
    """(time, column) values far from what the other columns imply, at a step that is otherwise
    ordinary. A flood or a heat wave shows in several columns, and stays."""
    whole = linear.standardised(linear.filled(table))
    precision = np.linalg.inv(whole.T @ whole / len(whole) + 1e-6 * np.eye(whole.shape[1]))
    seen = np.isfinite(table)
    left = np.abs(np.where(seen, whole @ precision, np.nan))
    own = np.abs(np.where(seen, whole - np.median(whole, axis=0), np.nan))
    left, own = (np.nan_to_num(v / (np.nanquantile(v, 0.95, axis=0) + 1e-12)) for v in (left, own))
    runner_up = np.sort(own, axis=1)[:, -2:-1]
    return (left > SPIKE_RATIO) & (own > 2 * np.maximum(runner_up, 1))


def copies(table: Array) -> Mask:
    """(column,) those that earlier columns determine, and so add no reading of their own."""
    changes = linear.standardised(np.diff(table, axis=0))
    seen, changes = np.isfinite(changes), np.nan_to_num(changes)
    copied = np.zeros(table.shape[1], bool)
    for column in range(1, table.shape[1]):
        shared = seen[seen[:, column], :column].mean(axis=0) if seen[:, column].any() else 0
        others = np.flatnonzero(~copied[:column] & (shared > 0.5))
        rows = seen[:, column] & seen[:, others].all(axis=1)
        if rows.sum() > 3 * len(others) + 5:
            values = changes[rows, column]
            design = np.column_stack([np.ones(rows.sum()), changes[rows][:, others]])
            left = linear.residuals(values, design, np.ones(len(values), bool))
            copied[column] = left.var() < COPY_NOISE * values.var()
    return copied
