"""What a stack of places must allow for: their own levels and seasons, and their common days."""

import numpy as np
from scipy.sparse import csr_array

from scevae_cli.data.series import Array, Places, Series


def _means(values: Array, weights: Array, places: Places) -> Array:
    """(time, column) the weighted mean of each step's place; zero between the places."""
    steps = np.flatnonzero(places.codes >= 0)
    shape = (len(places.names), len(values))
    members = csr_array((np.ones(len(steps)), (places.codes[steps], steps)), shape)
    return members.T @ (members @ (weights * values) / (members @ weights + 1e-300))


def demeaned(values: Array, series: Series, weights: Array | None = None) -> Array:
    """(time,) or (time, column), less each place's mean and own calendar.
    Gaps stay, and between places it is 0."""
    if not series.places:
        return values
    columns = values.reshape(len(values), -1)
    counted = _counted(columns, weights)
    left = columns - _means(np.nan_to_num(columns), counted, series.places)
    if series.places.calendar.size and left.size:
        _remove_calendars(left, counted, series.places)
    return np.where(series.age[:, None] < 0, 0, left).reshape(values.shape)


def _remove_calendars(columns: Array, weights: Array, places: Places) -> None:
    """In place, by weighted least squares."""
    inside = np.flatnonzero(places.codes >= 0)
    for steps in np.split(inside, np.flatnonzero(np.diff(places.codes[inside])) + 1):
        own = places.calendar[steps]
        terms = np.column_stack([np.ones(len(steps)), own[:, own.any(axis=0)]])
        gappy = np.isnan(columns[steps]).any(axis=0)
        for alike in filter(len, [np.flatnonzero(~gappy), *np.flatnonzero(gappy)[:, None]]):
            block, weighted = np.ix_(steps, alike), terms.T * weights[steps, alike[0]]
            inverse = np.linalg.pinv(weighted @ terms, 1e-9, hermitian=True)
            columns[block] -= terms @ (inverse @ (weighted @ np.nan_to_num(columns[block])))


def levelled(values: Array, series: Series, weights: Array | None = None) -> Array:
    """The same, with the size of each place's slowest swing as its new mean.

    A short series has a chance mean of its own. Without any, it shows too little memory (Nickell's
    bias), and so too small a total effect. The slowest swing varies about as that mean would.
    """
    if not (places := series.places) or not values.size:
        return values
    columns = demeaned(values, series, weights).reshape(len(values), -1)
    counted, lengths = _counted(columns, weights), places.lengths[places.codes].clip(min=1)
    wave = np.cos(np.pi * (series.age + 0.5) / lengths)[:, None]
    wave = wave - _means(wave, counted, places)
    swing = _means(wave * np.nan_to_num(columns), counted, places)
    swing /= np.sqrt(_means(wave**2, counted, places) + 1e-300)
    return (columns + _signs(series, places)[places.codes, None] * swing).reshape(values.shape)


def _counted(columns: Array, weights: Array | None) -> Array:
    return np.isfinite(columns) * (1.0 if weights is None else weights[:, None])


def _signs(series: Series, places: Places) -> Array:
    """(place,) alternating, so that the means do not follow the swings, in an order that is the
    data's own."""
    sums = np.bincount(places.codes + 1, np.nan_to_num(series.cause) * series.age)[1:]
    return np.where(sums.argsort().argsort() % 2, -1.0, 1.0)


def design_effect(influence: Array, series: Series) -> tuple[float, int]:
    """How much more the sum of (time,) errors varies because places err alike on one day, and the
    degrees of freedom that this is known with."""
    if not series.places:
        return 1.0, len(series)
    days = np.bincount(series.places.days + 1, influence)[1:]
    days = days[days != 0]
    ratio = days.var(ddof=1) * len(days) / (influence @ influence) if len(days) > 1 else 1.0
    return max(float(ratio), 1.0), max(len(days) - 1, 3)
