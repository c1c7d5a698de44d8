"""A list of equations as one likelihood, in a vector of parameters."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scevae_cli.data.series import Array, Mask, delay
from scevae_cli.models.structured.inference import kernels
from scevae_cli.models.structured.inference.kernels import TAPS
from scevae_cli.models.structured.terms import Equation, Feature, Key, Node, Role

Values = Mapping[Key, Array]
DIFFUSE = 1e-6  # the prior precision of a value that its own equation determines
UNEXPLAINED = 0.2  # and of one that none does, in units of one-step surprises


class Smoothed(NamedTuple):
    loss: float  # minus the log likelihood
    gradient: Array
    mean: Array  # (state, step)
    variance: Array  # (state, step)


class Regression(NamedTuple):
    """One equation as it would be if the state were known: whitened, at the steps that count."""

    parameters: np.ndarray  # which ones the columns belong to
    columns: Array  # (step, parameter): minus the derivative of the innovation
    innovations: Array


class System:
    def __init__(self, equations: Sequence[Equation]) -> None:
        self.equations = equations
        self.terms = {term.key: term for equation in equations for term in equation.terms}
        ends = np.cumsum([term.count for term in self.terms.values()])
        self.count = int(ends[-1])
        self.at = {
            key: np.arange(end - term.count, end)
            for (key, term), end in zip(self.terms.items(), ends, strict=True)
        }
        # Past the parameters stand a 0, for an error's absent ones, and a target's coefficient.
        zero, one = self.count, self.count + 1
        self._error_parameters = np.array(
            [[self.at.get(key, [zero])[0] for key in _error_keys(e.node)] for e in equations]
        ).T
        parts = [
            (number, parameter, feature)
            for number, equation in enumerate(equations)
            for parameter, feature in [(one, equation.target), *self._features(equation)]
        ]
        self.states = list(dict.fromkeys(f.state for *_, f in parts if f.state is not None))
        taps = np.where(self._error_parameters[1] == zero, 1, TAPS)
        window = max([TAPS, *(f.lag + taps[number] for number, _, f in parts if f.state)])
        self.steps = _needed_steps(np.any([e.counted for e in equations], axis=0), window)
        self._lay_out(parts, taps, window)

    def _features(self, equation: Equation) -> list[tuple[int, Feature]]:
        terms = [term for term in equation.terms if term.features]
        return [pair for t in terms for pair in zip(self.at[t.key], t.features, strict=True)]

    def _lay_out(
        self, parts: list[tuple[int, int, Feature]], taps: np.ndarray, window: int
    ) -> None:
        width = max(len(self.states), 1)
        size = width * window if self.states else 1
        columns: dict[int, tuple[int, Array]] = {}
        entries = []
        for number, parameter, (known, gain, state, lag) in parts:
            slot = size if state is None else lag * width + self.states.index(state)
            for values, place in ((known, size), (gain, slot)):
                if values is not None:
                    column = columns.setdefault(id(values), (len(columns), values))[0]
                    entries.append((number, parameter, column, place))
        owner, self._entry_parameter, entry_column, entry_slot = np.array(entries).T.copy()

        history = self.steps < 0
        counted = np.array([e.counted[self.steps] & ~history for e in self.equations])
        order, run = np.zeros(counted.shape, np.uint8), counted.copy()
        for lag in range(TAPS):
            run &= np.roll(counted, lag, axis=1) & (lag < taps)[:, None]
            order += run
        self._order_counts = np.array([np.bincount(row, minlength=TAPS + 1) for row in order])
        error_slots = np.zeros((len(order), size + 1), bool)
        error_slots[owner, entry_slot] = True
        row_slots = error_slots.copy()
        for lag in range(1, TAPS if self.states else 0):
            earlier = error_slots[:, : size - lag * width] & (lag < taps)[:, None]
            row_slots[:, lag * width : size] |= earlier
        row_slots[:, size] = True
        anchor = np.full((width, len(self.steps)), UNEXPLAINED)
        for equation, rows in zip(self.equations, counted, strict=True):
            if equation.target.gain is not None and equation.node in self.states:
                unobserved = rows & (equation.target.gain[self.steps] != 0)
                anchor[self.states.index(equation.node), unobserved] = DIFFUSE
        # The anchors are part of the density, but a diffuse one stands for a flat prior.
        self._anchor_loss = -0.5 * np.log(UNEXPLAINED) * (anchor == UNEXPLAINED).sum()
        table = np.empty((len(columns), len(self.steps)))
        for column, values in columns.values():
            np.take(values, self.steps, out=table[column], mode="clip")
        self.layout = kernels.Layout(
            table, entry_column, entry_slot, np.searchsorted(owner, range(len(order) + 1)),
            taps, order, error_slots, row_slots, anchor, size, window,
        )  # fmt: skip

    def pack(self, values: Values) -> Array:
        """The parameters as a vector; a term without a value is zero."""
        parameters = np.zeros(self.count)
        for key in self.at.keys() & values.keys():
            parameters[self.at[key]] = values[key]
        return parameters

    def unpack(self, parameters: Array) -> dict[Key, Array]:
        return {key: parameters[at] for key, at in self.at.items()}

    def _weights_and_filters(self, parameters: Array) -> tuple[Array, Array, Array]:
        """Each entry's weight, the whitening filters (equation, tap, order), and their partial
        autocorrelations. After a gap an error has fewer predecessors, and so a shorter filter."""
        extended = np.concatenate([parameters, [0.0, -1.0]])
        log_sd, *artanh = extended[self._error_parameters].clip(-12, 12)
        first, second = partial = np.tanh(artanh)
        filters = np.zeros((len(log_sd), TAPS, TAPS + 1))
        filters[:, 0, 3] = np.exp(-log_sd)
        filters[:, 0, 2] = filters[:, 0, 3] / np.cosh(artanh[1])
        filters[:, 0, 1] = filters[:, 0, 2] / np.cosh(artanh[0])
        filters[:, 1, 2] = -first * filters[:, 0, 2]
        filters[:, 1, 3] = first * (second - 1) * filters[:, 0, 3]
        filters[:, 2, 3] = -second * filters[:, 0, 3]
        return -extended[self._entry_parameter], filters, partial

    def smooth(self, parameters: Array) -> Smoothed:
        weights, filters, (first, second) = self._weights_and_filters(parameters)
        loss, by_weight, by_filter, mean, band = kernels.smooth(self.layout, weights, filters)
        loss += self._anchor_loss - (self._order_counts[:, 1:] * np.log(filters[:, 0, 1:])).sum()
        gradient = -np.bincount(self._entry_parameter, by_weight, self.count + 2).astype(float)
        by_log_gain = (by_filter * filters).sum(axis=1) - self._order_counts
        by_first = by_filter[:, 1, 3] * (second - 1) * filters[:, 0, 3]
        by_first -= by_filter[:, 1, 2] * filters[:, 0, 2]
        by_second = (by_filter[:, 1, 3] * first - by_filter[:, 2, 3]) * filters[:, 0, 3]
        gradient[self._error_parameters] = [
            -by_log_gain[:, 1:].sum(axis=1),
            by_first * (1 - first**2) - first * by_log_gain[:, 1],
            by_second * (1 - second**2) - second * by_log_gain[:, 1:3].sum(axis=1),
        ]
        return Smoothed(loss, gradient[: self.count], mean, band[:, 0])

    def filter(self, parameters: Array) -> tuple[Array, Array, Array]:
        """(step,) minus each step's log likelihood given the past; (step,) the error of the last
        equation's forecast, NaN where it does not count; and (state, step) the filtered mean."""
        weights, filters, _ = self._weights_and_filters(parameters)
        losses, surprises, means = kernels.kalman_filter(self.layout, weights, filters)
        gains = np.take_along_axis(filters[:, 0], self.layout.order, axis=1)
        losses -= np.log(gains, where=gains > 0, out=np.zeros_like(gains)).sum(axis=0)
        return losses, surprises / np.where(gains[-1] > 0, gains[-1], np.nan), means

    def errors(self, parameters: Array, mean: Array, number: int) -> tuple[Array, Array]:
        """One equation's error (step,) at this state, and its features (parameter, step)."""
        layout = self.layout
        entries = slice(*layout.first_entry[number : number + 2])
        owned, place = np.unique(self._entry_parameter[entries], return_inverse=True)
        features = np.zeros((len(owned), len(self.steps)))
        for row, column, slot in zip(
            place, layout.entry_column[entries], layout.entry_slot[entries], strict=True
        ):
            lag, state = divmod(slot, len(mean))
            values = layout.columns[column]
            features[row] += values if slot == layout.size else values * delay(mean[state], lag, 0)
        return features[-1] - parameters[owned[:-1]] @ features[:-1], features[:-1]

    def whitened(self, parameters: Array, values: Array, number: int) -> Array:
        """(row, step) through one equation's whitening filter, at the steps where it counts."""
        order = self.layout.order[number]
        return kernels.whiten(values, self._weights_and_filters(parameters)[1][number], order)

    def regression(self, parameters: Array, mean: Array, number: int) -> Regression:
        equation, order = self.equations[number], self.layout.order[number]
        _, filters, (first, second) = self._weights_and_filters(parameters)
        error, features = self.errors(parameters, mean, number)
        owned, rows = [at for at, _ in self._features(equation)], np.flatnonzero(order)
        columns, gain = (
            kernels.whiten(features, filters[number], order),
            filters[number, 0, order[rows]],
        )
        innovations = kernels.whiten(error[None], filters[number], order)[0]
        if self._error_parameters[1, number] < self.count:
            owned += list(self._error_parameters[1:, number])
            one, two = (error[rows - lag] * gain * (order[rows] > lag) for lag in (1, 2))
            first, second = first[number], second[number]
            by_partial = one * (1 - second) * (1 - first**2), (two - first * one) * (1 - second**2)
            columns = np.vstack([columns, by_partial])
        return Regression(np.array(owned, dtype=int), columns.T, innovations)

    def spread_out(self, values: Array, length: int, fill: float = 0.0) -> Array:
        """(..., step) on all of the series' steps."""
        whole = np.full((*values.shape[:-1], length), fill)
        whole[..., self.steps[self.steps >= 0]] = values[..., self.steps >= 0]
        return whole


def _error_keys(node: Node) -> list[Key]:
    return [Key(node, Role.NOISE), *(Key(node, Role.AUTOREGRESSION, lag=lag) for lag in (1, 2))]


def _needed_steps(counted: Mask, window: int) -> np.ndarray:
    """The steps that count and those just before them, after `window` steps of padding (< 0)."""
    needed = np.convolve(counted, np.ones(window))[window - 1 :] > 0
    return np.r_[-window:0, np.flatnonzero(needed)]
