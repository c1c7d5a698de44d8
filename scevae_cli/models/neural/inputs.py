"""A series as the networks read it: float32 rows over time, scaled on the training period."""

from dataclasses import dataclass

import numpy as np

from scevae_cli.data.series import Array, Series
from scevae_cli.errors import require


@dataclass(frozen=True)
class Inputs:
    """Each array is (channel, time), with NaN where a value is missing."""

    cause: np.ndarray  # one channel, with its gaps filled
    effect: np.ndarray  # one channel
    continuous: np.ndarray  # proxies
    discrete: np.ndarray  # proxies: a channel for each binary one, then one for each level
    binary_count: int
    level_counts: tuple[int, ...]  # of each categorical proxy
    controls: np.ndarray
    cause_seen: np.ndarray  # (time,) selected, with the cause observed
    pair_seen: np.ndarray  # (time,) and the effect too

    @property
    def proxies(self) -> np.ndarray:
        """With zeros for what is missing, as are the controls."""
        return np.nan_to_num(np.concatenate([self.continuous, self.discrete]))


def standardise(series: Series, values: Array, like: Array | None = None) -> np.ndarray:
    """`values` (time, ...) on the scale of `like`, or on their own."""
    mean, spread = series.scale(values if like is None else like)
    # Far outside the data the gates are saturated anyway, and float32 must not overflow.
    return np.clip((values - mean) / spread, -1e15, 1e15).astype(np.float32)


def network_inputs(series: Series) -> Inputs:
    def proxies(kind: str) -> list[int]:
        return [i for i, proxy in enumerate(series.proxy_variables) if proxy.kind == kind]

    level_counts = tuple(len(series.proxy_variables[i].levels) for i in proxies("categorical"))
    discrete = [series.proxies[:, proxies("binary")].T]
    for codes, count in zip(series.proxies.T[proxies("categorical")], level_counts, strict=True):
        discrete.append(np.where(np.isnan(codes), np.nan, codes == np.arange(count)[:, None]))
    cause_seen = series.selected & np.isfinite(series.cause)
    pair_seen = cause_seen & np.isfinite(series.effect)
    require(
        pair_seen[: series.validation_start].any(),
        f"this model trains on the first {series.validation_start:,} steps, and none of them has "
        "both cause and effect; start the series later, or use model=structured",
    )
    return Inputs(
        cause=standardise(series, series.filled_cause, series.cause)[None],
        effect=standardise(series, series.effect)[None],
        continuous=standardise(series, series.proxies[:, proxies("continuous")]).T,
        discrete=np.concatenate(discrete, dtype=np.float32),
        binary_count=len(proxies("binary")),
        level_counts=level_counts,
        controls=np.nan_to_num(standardise(series, series.controls).T),
        cause_seen=cause_seen,
        pair_seen=pair_seen,
    )


def window_starts(seen: np.ndarray, length: int) -> np.ndarray:
    """Where a window of `length` steps can start, and hold a step that is `seen`."""
    counts = np.r_[0, np.cumsum(seen)]
    return np.flatnonzero(counts[length:] > counts[:-length])


def cut_windows(table: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """(channel, time) -> (window, channel, length)."""
    return np.lib.stride_tricks.sliding_window_view(table, length, axis=1).swapaxes(0, 1)[starts]
