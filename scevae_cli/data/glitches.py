"""Single values that would outweigh a whole record: glitches, told from floods and heat waves.

Sizes are distances from the median, in units of the usual extreme: their 99th percentile, which
is 2.6 standard deviations of a Gaussian. A value that looks like a glitch is taken for one only if
the variable's own tail would hardly ever produce it. Otherwise it stays, and is named.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scevae_cli.data.series import Array, Mask, Variable, delay

_FEWEST, _ENOUGH = 10, 25  # values off the median: to name one, and to take it for a glitch
_UNUSUAL, _FAR, _ALONE, _WILD, _BEYOND_EVENTS = 1.5, 2, 3, 10, 30  # sizes
_LONGEST = 3  # steps of one glitch
_SLIPS = 10.0 ** np.array([-3, -2, -1, 1, 2, 3])
_STEADY = np.log(2)  # the usual extreme of the ratio between neighbours, in a steady series
_DEVIATIONS = 10  # standard ones, which even a short run of a long tail seldom reaches
_LIGHT_TAILS = 4  # a kurtosis: 3 for a Gaussian, 6 for a Laplace
_CHANCE = 0.01  # of a real value so far out, anywhere in the record
_HEAVIEST = 0.5  # the tail index past which there is no variance
_WEIGHTY = 0.25  # of the variance


class Screened(NamedTuple):
    glitches: Mask
    doubtful: Mask  # values that stay, though each could be a slip or decide the estimate


class _Spikes(NamedTuple):
    heights: Array  # the logarithm of the factor by which a value stands out from both neighbours
    like_slips: Mask


def screen(columns: Sequence[tuple[Array, Variable]]) -> list[Screened]:
    sizes = [_sizes(data, variable) for data, variable in columns]
    spikes = [
        _spikes(variable.to_user(data)) if _is_enough(size) else _no_spikes(len(data))
        for (data, variable), size in zip(columns, sizes, strict=True)
    ]
    # An event shows in other variables too. A glitch in one of them is no sign of it.
    signs = [
        (size > _UNUSUAL) & (size <= _BEYOND_EVENTS) & ~spike.like_slips
        for size, spike in zip(sizes, spikes, strict=True)
    ]
    all_signs, found = np.sum(signs, axis=0), []
    for column, size, spike, own in zip(columns, sizes, spikes, signs, strict=True):
        glitches = _beyond_the_tail(spike.heights, spike.like_slips)
        if _is_enough(size) and size.max() > _ALONE:
            glitches = _judged(*column, size, glitches, witnessed=all_signs > own)
        squares = np.where(glitches, 0, size) ** 2
        weighty = (size > _ALONE) & (squares > min(_WEIGHTY * squares.sum(), _WILD**2))
        found.append(Screened(glitches, weighty | (spike.like_slips & ~glitches)))
    return found


def _is_enough(size: Array) -> bool:
    return bool(np.count_nonzero(size) >= _ENOUGH)


def _usual_extreme(distances: Array) -> float:
    """Never one of the two largest, which may be the glitches."""
    rank = min(int(0.99 * (len(distances) - 1)), len(distances) - 3)
    return float(np.partition(distances, rank)[rank])


def _sizes(data: Array, variable: Variable) -> Array:
    seen = np.isfinite(data)
    if variable.kind != "continuous" or not seen.any():
        return np.zeros(len(data))
    distance = np.where(seen, np.abs(data - np.median(data[seen])), 0)
    apart = distance[distance > 0]
    return distance / _usual_extreme(apart) if len(apart) >= _FEWEST else np.zeros(len(data))


def _beyond_the_tail(distances: Array, suspects: Mask) -> Mask:
    """The suspects that the other distances, which are those above zero, make too unlikely.

    A long record reaches further than a short one, and a heavy tail further than a light one. Past
    its k-th largest distance u, a Pareto tail is expected to exceed x this often:
    k (x / u) ^ (-1 / index), with Hill's estimate of the index.
    """
    rest = distances[(distances > 0) & ~suspects]
    if not suspects.any() or len(rest) < _FEWEST or _has_light_tails(rest):
        return suspects
    # The suspects count as the largest of the rest: they may be real, and must not hide each other.
    ranked = np.sort(distances[distances > 0].clip(max=rest.max()))[::-1]
    k = min(int(np.sqrt(len(ranked))), len(ranked) - 1)
    index = np.log(ranked[:k] / ranked[k]).mean().clip(0, _HEAVIEST)
    return suspects & (distances > ranked[k] * (k / _CHANCE) ** index)


def _has_light_tails(distances: Array) -> bool:
    return bool(np.mean(distances**4) < _LIGHT_TAILS * np.mean(distances**2) ** 2)


def _judged(data: Array, variable: Variable, size: Array, slipped: Mask, witnessed: Mask) -> Mask:
    """The slips, and values that come from nowhere and are gone within a few steps.

    `witnessed` marks the steps at which another variable is unusual.
    """
    far, calm = size > _FAR, np.isfinite(data) & (size <= _FAR)
    low, centre, high = np.quantile(data[calm], [0.01, 0.5, 0.99])
    spells = np.cumsum(far & ~np.r_[False, far[:-1]]) * far

    def in_spell(marked: Mask) -> np.ndarray:
        return np.bincount(spells, marked)[spells] * far

    length = in_spell(far)
    extreme = _beyond_the_tail(size, size > _WILD)
    wild = slipped | ((length <= _LONGEST) & (in_spell(extreme) > 0))
    # Smoke, floods and outbreaks come in amounts with a long upper tail, and seldom alone.
    amounts = np.nanmin(data) >= 0
    counts = amounts and not (data[calm] % 1).any()
    if amounts and high - centre > 1.5 * (centre - low):
        backed = far & (witnessed | ((length > 1) & ~slipped))
        return wild & (~backed | (in_spell(size > _BEYOND_EVENTS) > 0))
    if counts:  # they have no point to slip, and a disaster may well triple them
        unlikely = (data > 5 * centre) | (data < low) | (size > _BEYOND_EVENTS)
        return wild & (slipped | (in_spell(unlikely) > 0))
    # Where nothing else comes near it, a value that is ordinary but for its point has slipped.
    alone = (length == 1) & (size > _ALONE) & ~witnessed & ~wild
    rest = size[(size > 0) & ~alone & ~wild]
    if alone.sum() <= 2 and _has_light_tails(rest):
        alone &= size > _DEVIATIONS * np.sqrt(np.mean(rest**2))
        mended = variable.from_user(np.outer(variable.to_user(data[alone]), _SLIPS))
        wild[alone] = ((mended >= low) & (mended <= high)).any(axis=1)
    return wild


def _no_spikes(steps: int) -> _Spikes:
    return _Spikes(np.zeros(steps), np.zeros(steps, bool))


def _spikes(values: Array) -> _Spikes:
    """Of a series that hardly ever doubles or halves in a step. One is like a slip if it lies
    between its neighbours once the decimal point is moved, though ordinary for another season."""
    found, seen = _no_spikes(len(values)), np.isfinite(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        changes = np.log(values[seen] / delay(values[seen], 1))
    changes[np.isinf(changes)] = np.nan  # as across zero, there is no ratio
    leaps = np.abs(changes[1:])
    if (~(leaps < _STEADY)).sum() > 0.01 * len(leaps) + 4:  # each slip makes two
        return found
    tolerance = np.clip(1.5 * np.quantile(leaps[leaps < _STEADY], 0.99), 0.15, 0.45)
    sides = np.stack([changes, -delay(changes, -1)])
    # The first and the last value are set against the two that are nearest.
    sides[0, 0], sides[1, -1] = sides[1, :2].sum(), sides[0, -2:].sum()
    at = np.flatnonzero((np.abs(sides) > _STEADY).all(axis=0))
    misses = np.abs(sides[:, at, None] - np.log(_SLIPS)).max(axis=0)
    slipped = at[(misses < tolerance).any(axis=1)]
    others = np.delete(np.abs(changes), np.r_[slipped, slipped + 1] % len(changes))
    if (others > np.log(5)).sum() <= 2:  # else it makes such leaps
        found.like_slips[np.flatnonzero(seen)[slipped]] = True
    found.heights[seen] = np.where(sides.prod(axis=0) > 0, np.abs(sides).min(axis=0), 0)
    return found
