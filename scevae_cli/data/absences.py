"""A mean over places that does not move with which of them report.

The plain mean jumps when a warm station misses a day. Cause and effect miss it together, and so
seem to be related. This is climatology's anomaly method, with the normals from a two-way fit,

    x[step, place] = shared[step] + terms[step] . own[place] + noise,

so that places may differ in period as well as in level, trend and cycles.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from scevae_cli.data import glitches
from scevae_cli.data.cycles import wave, year_phase
from scevae_cli.data.series import Array, Variable
from scevae_cli.data.times import DAY, MONDAY, Times

_MAX_VALUES = 20_000_000  # steps times terms, and places times terms squared
_STEPS_PER_TERM = 5
_FEWEST_VALUES = 3  # of a place, to tell its level from the steps'
# In steps' worth of evidence: it keeps the trend and cycles that a short record cannot show.
_PULL_TO_COMMON = 0.3
# Relative to a step's weight: it settles the levels of places that never overlap.
_PULL_TO_CALENDAR = 0.003
_LEAST_NORMAL = 0.1  # of the level, where harmonics overshoot a season without rain or cases


class _Record(NamedTuple):
    present: Any  # (step, place) a matrix of 0 and 1, or an operator like one
    sums: Array  # (place, term) of values times terms
    alike: bool  # whether all places have the same value at every step
    signed: bool  # whether any value is negative


class Mean:
    """`plain` is the (step,) mean of the places that report, by their (place,) `weights`."""

    def __init__(self, plain: Array, weights: Array, times: Times, ratios: bool) -> None:
        self.plain, self.weights, self.ratios = plain, weights / weights.mean(), ratios
        self.terms = _terms(times, len(weights))
        [screened] = glitches.screen([(plain, Variable(""))])
        # One mistyped cell must not move its place's normal, and with it other steps.
        self.fitted = self.terms * (np.isfinite(plain) & ~screened.glitches)[:, None]

    def of_rows(self, steps: np.ndarray, places: np.ndarray, values: Array, shares: Array) -> Array:
        """The `shares` of the rows of one place at one step add up to 1."""
        shape = len(self.plain), len(self.weights)
        present = sparse.csr_array((shares, (steps, places)), shape)
        sums = sparse.csr_array((shares * values, (places, steps)), shape[::-1]) @ self.fitted
        alike = bool((values == self.plain[steps]).all())
        return self._steady(_Record(present, sums, alike, bool(values.min() < 0)))

    def of_blocks(self, blocks: Iterable[Array]) -> Array:
        """From successive (step, place) blocks. One bit of each value is kept."""
        sums, bits = np.zeros((len(self.weights), self.terms.shape[1])), []
        start, alike, signed = 0, True, False
        for data in blocks:
            steps, start = slice(start, start + len(data)), start + len(data)
            bits.append((steps, np.packbits(np.isfinite(data), axis=1)))
            sums += np.nan_to_num(data).T @ self.fitted[steps]
            alike = alike and not (data > np.fmin.reduce(data, axis=1, keepdims=True)).any()
            signed = signed or bool((data < 0).any())

        def unpacked(block: np.ndarray) -> Array:
            return np.unpackbits(block, axis=1, count=len(sums)).astype(float)

        def by_step(columns: Array) -> Array:
            return np.concatenate([unpacked(block) @ columns for _, block in bits])

        def by_place(columns: Array) -> Any:
            return sum(unpacked(block).T @ columns[steps] for steps, block in bits)

        present = LinearOperator((start, len(sums)), by_step, by_place, by_step, float, by_place)
        return self._steady(_Record(present, sums, alike, signed))

    def _steady(self, record: _Record) -> Array:
        plain, present, seen = self.plain, record.present, np.isfinite(self.plain)
        reporting = np.round(present @ np.ones(len(self.weights)))
        # An index or a switch that the places share stays exact.
        if record.alike and (reporting.max() > 1 or len(np.unique(plain[seen])) <= 2):
            return plain
        counts = np.round(present.T @ self.fitted[:, 0])
        if counts[counts < _FEWEST_VALUES].sum() >= counts.sum() / 2:
            return plain  # scattered soundings, where a level for each would leave nothing
        weights, levels = self.weights * (counts > 0), record.sums[:, 0] / counts.clip(1)
        amounts, level = not record.signed and levels.any(), np.average(levels, weights=weights)
        with np.errstate(invalid="ignore", divide="ignore"):
            if not (amounts and self.ratios):
                whole, part = self._normals(present, plain, record.sums, weights)
                steady = plain + (whole - part)
            if amounts and (self.ratios or (steady < 0).any()):
                # As shares of their own levels, a town and a city have like seasons.
                sizes = weights * levels / level
                relative = plain * (present @ weights) / (present @ sizes) / level
                sums = record.sums / np.where(levels > 0, levels, 1)[:, None]
                whole, part = self._normals(present, relative, sums, sizes)
                steady = level * relative * whole.clip(_LEAST_NORMAL) / part.clip(_LEAST_NORMAL)
        steady = np.where(reporting == len(weights), plain, steady)
        seen = np.isfinite(steady)
        constant = np.ptp(steady[seen]) <= 1e-11 * np.abs(levels).max()  # as a station's height
        return np.where(seen, level if constant else steady, np.nan)

    def _normals(
        self, present: Any, plain: Array, sums: Array, weights: Array
    ) -> tuple[Array, Array]:
        """(step,) the mean normal of all places, and that of those which report."""
        own = weights[:, None] * self._fit(present, plain, sums, weights)
        whole = self.terms @ own.sum(axis=0) / weights.sum()
        return whole, (self.terms * (present @ own)).sum(axis=1) / (present @ weights)

    def _fit(self, present: Any, plain: Array, sums: Array, weights: Array) -> Array:
        """(place, term) by least squares. Given the shared series each place is a regression of
        its own, which leaves one system for that series, solved by conjugate gradients."""
        terms = self.fitted
        grams = np.stack([present.T @ (terms * term[:, None]) for term in terms.T], axis=1)
        counts, pull = grams[:, 0, 0].clip(1), _PULL_TO_COMMON * np.eye(terms.shape[1])
        # The common trend and cycles, from the changes within each place.
        means = grams[:, 0] * (weights / counts)[:, None]
        common = np.linalg.solve(
            np.tensordot(weights, grams, 1) - means.T @ grams[:, 0] + pull,
            weights @ sums - sums[:, 0] @ means,
        )
        sums = sums - grams @ common
        grams[:, 0, 0] = counts - _PULL_TO_COMMON  # levels are not pulled
        inverses = np.linalg.inv(grams + pull)
        step_weights = present @ weights

        def own(sums: Array) -> Array:
            return np.einsum("pij,pj->pi", inverses, sums)

        def summed(shared: Array) -> Array:
            return present.T @ (terms * shared[:, None])

        def explained(sums: Array) -> Array:
            return (terms * (present @ (weights[:, None] * own(sums)))).sum(axis=1)

        def system(shared: Array) -> Array:
            return (1 + _PULL_TO_CALENDAR) * step_weights * shared - explained(summed(shared))

        anomalies = np.nan_to_num(plain, posinf=0) * terms[:, 0] - terms @ common
        shared, _ = cg(
            LinearOperator((len(terms),) * 2, system, dtype=float),
            step_weights * anomalies - explained(sums),
            rtol=1e-6,
            maxiter=200,
            M=sparse.diags_array(1 / np.where(step_weights > 0, step_weights, 1)),
        )
        return common + own(sums - summed(shared))


def _terms(times: Times, places: int) -> Array:
    """(step, term) a level, a trend and cycles, the most needed first. They keep their natural
    sizes, so that a cycle which the record hardly shows counts for little."""
    ticks = times.ticks
    groups = [np.ones(len(ticks)), 2 * (ticks - ticks.min()) / np.ptp(ticks) - 1]
    most = min(
        len(ticks) // _STEPS_PER_TERM, _MAX_VALUES // len(ticks), (_MAX_VALUES / places) ** 0.5
    )
    if times.calendar:
        wall = times.wall_clock
        phases = year_phase(times, monthly=False), wall % DAY / DAY
        groups += [term for k in (1, 2, 3) for phase in phases for term in wave(phase, k).T]
        groups.insert(6, 1.0 * ((wall - MONDAY) // DAY % 7 >= 5))
    varying = [term for term in groups[1:] if term.std() > 0.05]
    return np.column_stack([groups[0], *varying][: max(int(most), 1)])
