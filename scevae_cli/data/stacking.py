"""Many places' variables laid end to end, for one fit that they share."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from scevae_cli.data.assemble import Measured
from scevae_cli.data.axis import Axis
from scevae_cli.data.clocks import Clock, Clocks
from scevae_cli.data.cycles import calendar_terms
from scevae_cli.data.names import count, listing
from scevae_cli.data.series import (
    MAX_BEND_VALUES,
    MAX_STEPS,
    STEPS_PER_BEND,
    Array,
    Places,
    bends_of,
    reach_of,
)
from scevae_cli.errors import require

FEWEST_STEPS = 4  # of a place; it spends one on its level and one on its first lag
# Empty steps beyond the longest lag: a model's states reach a few steps further.
MARGIN = 12
STEPS_FOR_A_TREND = 100  # in fewer, a trend of its own would take much of a place's memory


def stack(
    each: Iterable[tuple[str, Sequence[Measured]]], axis: Axis, parts: Sequence[str]
) -> tuple[list[Measured], Places, list[str]]:
    """From each place's name and variables, of which the first two are the cause and the effect."""
    names, spans, tables, short, size = [], [], [], [], 0
    for name, measured in each:
        both = np.flatnonzero(np.isfinite(measured[0][0] + measured[1][0]))
        if len(both) < FEWEST_STEPS:
            short.append(name)
            continue
        names.append(name)
        spans.append(np.arange(both[0], both[-1] + 1))
        tables.append(np.array([data[spans[-1]] for data, _ in measured]))
        size += len(spans[-1])
        require(
            size <= MAX_STEPS,
            f"the places have over {MAX_STEPS:,} steps in all, which is the limit of one fit; "
            "use dataset.space=pooled, or a smaller dataset.region",
        )
    require(
        len(names) >= 2,
        f"dataset.space=stacked needs two places with {FEWEST_STEPS} steps of both cause and "
        f"effect, and there are {len(names)}; check dataset.station",
    )
    lengths = np.array([len(span) for span in spans])
    gap = reach_of(lengths) + MARGIN
    days = np.concatenate([np.pad(span, (gap, 0), constant_values=-1) for span in spans])
    codes = np.where(days < 0, -1, np.repeat(np.arange(len(names)), gap + lengths))
    columns = np.full((len(measured), len(days)), np.nan)
    columns[:, days >= 0] = np.hstack(tables)
    most = MAX_BEND_VALUES // len(days)
    clocks = cache(lambda first, last: Clocks(axis.part(slice(first, last + 1))))
    own = cache(lambda period, clock: _own_calendar(period.on(clock), parts, most))
    periods = [clocks(span[0], span[-1]) for span in spans]
    found = [
        period.best(list(table[:2])) if "day" in parts else Clock()
        for period, table in zip(periods, tables, strict=True)
    ]
    calendars = list(map(own, periods, found))
    calendar = np.zeros((len(days), max(terms.shape[1] for terms in calendars)))
    for end, terms in zip(np.cumsum(gap + lengths), calendars, strict=True):
        calendar[end - len(terms) : end, : terms.shape[1]] = terms
    sizes = " to ".join(f"{size:,}" for size in np.unique([lengths.min(), lengths.max()]))
    notes = [
        f"Stacked {len(names):,} places of {sizes} steps, each with its own level"
        + f" and up to {calendar.shape[1]} calendar terms of its own" * bool(calendar.size)
        + ". "
        f"Lags reach back {gap - MARGIN} steps at most."
    ]
    if hidden := len(found) - found.count(Clock()):
        notes.append(
            f"The calendar terms of {count(hidden, 'place')} follow a clock that the data show."
        )
    if short:
        notes.append(f"Places left out, with under {FEWEST_STEPS} steps: {listing(short)}.")
    stacked = [(column, variable) for column, (_, variable) in zip(columns, measured, strict=True)]
    return stacked, Places(tuple(names), codes, days, axis.times.values, calendar), notes


def _own_calendar(axis: Axis, parts: Sequence[str], most: int) -> Array:
    """(time, term) what a place would have alone. Climates differ, and so do their trends."""
    time = axis.times.values
    if len(time) < STEPS_FOR_A_TREND:
        parts = [part for part in parts if part != "trend"]
    cycles, _ = calendar_terms(axis, parts, min(len(time), 10 * most))
    bends = min(len(time) // STEPS_PER_BEND, most) if {"trend", "year"} <= set(parts) else 0
    orders = np.arange(1, bends_of(time, bends) + 1)
    return np.column_stack([cycles, np.cos(np.pi * np.outer(np.linspace(0, 1, len(time)), orders))])
