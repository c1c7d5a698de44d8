"""Many places' variables laid end to end, for one fit that they share."""

from collections.abc import Iterable, Sequence

import numpy as np

from scevae_cli.data.assemble import Measured
from scevae_cli.data.names import listing
from scevae_cli.data.series import MAX_STEPS, Places, reach_of
from scevae_cli.errors import require

FEWEST_STEPS = 4  # of a place; it spends one on its level and one on its first lag
# Empty steps beyond the longest lag: a model's states reach a few steps further.
MARGIN = 12


def stack(
    each: Iterable[tuple[str, Sequence[Measured]]], dates: np.ndarray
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
    sizes = " to ".join(f"{size:,}" for size in np.unique([lengths.min(), lengths.max()]))
    notes = [
        f"Stacked {len(names):,} places of {sizes} steps, each with its own level. "
        f"Lags reach back {gap - MARGIN} steps at most."
    ]
    if short:
        notes.append(f"Places left out, with under {FEWEST_STEPS} steps: {listing(short)}.")
    stacked = [(column, variable) for column, (_, variable) in zip(columns, measured, strict=True)]
    return stacked, Places(tuple(names), codes, days, dates), notes
