"""The rows (cause, proxies) that knockoffs are drawn from: complete, standardised and few."""

import numpy as np

from scevae_cli.data.series import Array, Series, interpolate

# The SDP's cost grows with the sixth power of the columns, and a mixture's with the second.
MAX_COLUMNS = 8
STEPS_PER_COLUMN = 10
MAX_LEVELS = 20  # of a categorical proxy; the rarer ones share a level


def is_binary(cause: Array) -> bool:
    return len(np.unique(cause[np.isfinite(cause)])) <= 2


def standardise(values: Array) -> Array:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1.0)


def proxy_columns(series: Series) -> Array:
    """(time, column): the proxies that vary, with gaps interpolated and categories as 0/1."""
    columns = [np.empty((len(series), 0))]
    for values, variable in zip(series.proxies.T, series.proxy_variables, strict=True):
        seen = np.isfinite(values)
        if not seen.any() or np.ptp(values[seen]) == 0:
            continue
        if variable.kind == "categorical":
            levels, counts = np.unique(values[seen], return_counts=True)
            for level in levels[np.argsort(-counts, kind="stable")][:-1][:MAX_LEVELS]:
                columns.append(interpolate(np.where(seen, values == level, np.nan)))
        else:
            columns.append(interpolate(values))
    return standardise(np.column_stack(columns))


def condense(proxies: Array, cause: Array) -> Array:
    """At most MAX_COLUMNS columns that carry the proxies' whole linear tie to the cause.

    They are the leading principal components, and the cause's regression on the other ones.
    A short series keeps only as many components as it can estimate.
    """
    seen = np.isfinite(cause)
    affordable = max(seen.sum() // STEPS_PER_COLUMN, 1)
    if proxies.shape[1] <= min(MAX_COLUMNS, affordable):
        return proxies
    variances, axes = np.linalg.eigh(proxies.T @ proxies)
    components = proxies @ axes[:, variances > 1e-9 * variances[-1]][:, ::-1][:, :affordable]
    if components.shape[1] <= MAX_COLUMNS:
        return standardise(components)
    slopes = np.linalg.lstsq(components[seen], cause[seen] - cause[seen].mean())[0]
    leading = MAX_COLUMNS - 1
    rest = components[:, leading:] @ slopes[leading:]
    return standardise(np.column_stack([components[:, :leading], rest]))
