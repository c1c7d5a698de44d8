"""The exact Gaussian likelihood, compiled: by a banded smoother with its gradient, and by a filter.

Each equation's innovation at step t is rows[-1, t] + sum_i rows[i, t] state_t[i], where state_t
holds the last few steps of every unobserved variable: slot i is variable i % width, i // width
steps ago. Loops run over time innermost, so that they vectorise, and by chunks that fit the cache.
"""

from typing import NamedTuple

import numpy as np

from scevae_cli.models.compiled import compiled

TAPS = 3  # of an AR(2) error's whitening filter
CHUNK = 1024
_kernel = compiled(fastmath={"reassoc", "contract"}, error_model="numpy")


class Layout(NamedTuple):
    """An equation's error is the sum over its entries of weight * column * state[slot]."""

    columns: np.ndarray  # (column, time)
    entry_column: np.ndarray
    entry_slot: np.ndarray  # `size` stands for the constant 1
    first_entry: np.ndarray  # (equation + 1,)
    taps: np.ndarray  # (equation,) 1 for a white error
    order: np.ndarray  # (equation, time) how many of them apply; 0 where the step does not count
    error_slots: np.ndarray  # (equation, size + 1) which slots the error involves
    row_slots: np.ndarray  # and which its innovation does
    anchor: np.ndarray  # (width, time) each unobserved value's own prior precision
    size: int  # of the state
    start: int  # steps before this are only history


@_kernel
def _add_product(total: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for t in range(len(total)):
        total[t] += left[t] * right[t]


@_kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for t in range(len(left)):
        total += left[t] * right[t]
    return total


@_kernel
def _later(slot: int, lag: int, layout: Layout) -> int:
    """The slot that holds the same value `lag` steps on."""
    return slot if slot == layout.size else slot + lag * len(layout.anchor)


@_kernel
def _fill_rows(
    layout: Layout,
    weights: np.ndarray,
    filters: np.ndarray,
    equation: int,
    first: int,
    count: int,
    errors: np.ndarray,
    taps: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Fill the last three for `count` steps from `first`; `errors` starts TAPS - 1 earlier."""
    lead = TAPS - 1
    for slot in np.flatnonzero(layout.row_slots[equation]):
        errors[slot, : count + lead] = 0.0
        rows[slot, :count] = 0.0
    for entry in range(layout.first_entry[equation], layout.first_entry[equation + 1]):
        weight = weights[entry]
        if weight != 0.0:
            error = errors[layout.entry_slot[entry]]
            column = layout.columns[layout.entry_column[entry], first - lead :]
            for t in range(count + lead):
                error[t] += weight * column[t]
    order = layout.order[equation, first:]
    for lag in range(layout.taps[equation]):
        tap, values = taps[lag], filters[equation, lag]
        for t in range(count):
            tap[t] = values[np.uint8(order[t])]
        for slot in np.flatnonzero(layout.error_slots[equation]):
            _add_product(rows[_later(slot, lag, layout), :count], tap, errors[slot, lead - lag :])


@_kernel
def _invert(band: np.ndarray, shift: np.ndarray) -> float:
    """In place: the precision's band to the covariance's, and the shift to the mean.

    By L D L' and Takahashi's recursion. Returns the log determinant of the precision.
    """
    width, size, steps = band.shape
    length = steps * width
    factor, solution = np.zeros((length + size, size)), np.zeros(length + size)
    for t in range(steps):
        for variable in range(width):
            i = (steps - 1 - t) * width + variable
            solution[i] = shift[variable, t]
            for j in range(size):
                factor[i, j] = band[variable, j, t]
    log_determinant = 0.0
    for i in range(length):
        row = factor[i]
        log_determinant += np.log(row[0])
        row[0] = 1 / row[0]
        for j in range(1, size):
            if row[j] != 0.0:
                ratio = row[j] * row[0]
                for k in range(j, size):
                    factor[i + j, np.uint64(k - j)] -= ratio * row[np.uint64(k)]
                solution[i + j] -= ratio * solution[i]
                row[j] = ratio
    inverse = np.zeros(size)
    for i in range(length - 1, -1, -1):
        row = factor[i]
        inverse[:] = 0.0
        value = solution[i] * row[0]
        for k in range(1, size):
            if row[k] != 0.0:
                value -= row[k] * solution[i + k]
                for j in range(1, k):
                    inverse[np.uint64(j)] -= row[k] * factor[i + j, np.uint64(k - j)]
                for j in range(k, size):
                    inverse[np.uint64(j)] -= row[k] * factor[i + k, np.uint64(j - k)]
        for j in range(1, size):
            row[0] -= row[j] * inverse[j]
            row[j] = inverse[j]
        solution[i] = value
    for t in range(steps):
        for variable in range(width):
            i = (steps - 1 - t) * width + variable
            shift[variable, t] = solution[i]
            for j in range(size):
                band[variable, j, t] = factor[i, j]
    return log_determinant


@_kernel
def smooth(
    layout: Layout, weights: np.ndarray, filters: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Minus the log likelihood, less the filters' Jacobian; its gradients in `weights` and in
    `filters` (equation, tap, order); the state's mean (width, time) and covariance band."""
    (width, steps), size, lead = layout.anchor.shape, layout.size, TAPS - 1
    errors, rows = np.empty((size + 1, CHUNK + lead)), np.empty((size + 1, CHUNK))
    taps, pull = np.empty((TAPS, CHUNK)), np.empty(CHUNK)
    band, mean = np.zeros((width, size, steps)), np.zeros((width, steps))
    band[:, 0] = layout.anchor
    for first in range(layout.start, steps, CHUNK):
        count = min(CHUNK, steps - first)
        for equation in range(len(layout.order)):
            _fill_rows(layout, weights, filters, equation, first, count, errors, taps, rows)
            slots = np.flatnonzero(layout.row_slots[equation, :size])
            for i in slots:
                at = first - i // width
                _add_product(mean[i % width, at : at + count], rows[i], rows[size])
                for j in slots[slots >= i]:
                    _add_product(band[i % width, j - i, at : at + count], rows[i], rows[j])
    mean *= -1
    value = _invert(band, mean) + (layout.anchor * mean * mean).sum()

    by_weight, by_filter = np.zeros_like(weights), np.zeros_like(filters)
    by_row, by_error = np.empty_like(rows), np.empty_like(errors)
    for first in range(layout.start, steps, CHUNK):
        count = min(CHUNK, steps - first)
        for equation in range(len(layout.order)):
            _fill_rows(layout, weights, filters, equation, first, count, errors, taps, rows)
            slots = np.flatnonzero(layout.row_slots[equation, :size])
            innovation = by_row[size, :count]
            for t in range(count):
                innovation[t] = rows[size, t]
            for i in slots:
                _add_product(innovation, rows[i], mean[i % width, first - i // width :])
            value += _dot(innovation, innovation)
            # By Fisher's identity, the gradient is the posterior mean of the complete data's.
            for i in slots:
                total = by_row[i, :count]
                total[:] = 0.0
                _add_product(total, innovation, mean[i % width, first - i // width :])
                for j in slots:
                    low = min(i, j)
                    _add_product(
                        total, rows[j], band[low % width, abs(i - j), first - low // width :]
                    )
            involved = np.flatnonzero(layout.error_slots[equation])
            for slot in involved:
                by_error[slot] = 0.0
            order = layout.order[equation, first:]
            for lag in range(layout.taps[equation]):
                pull[:] = 0.0
                for slot in involved:
                    later, back = by_row[_later(slot, lag, layout)], lead - lag
                    _add_product(by_error[slot, back : back + count], taps[lag], later)
                    _add_product(pull[:count], later, errors[slot, back:])
                for applied in range(lag + 1, TAPS + 1):
                    summed = 0.0
                    for t in range(count):
                        summed += pull[t] * (order[t] == applied)
                    by_filter[equation, lag, applied] += summed
            for entry in range(layout.first_entry[equation], layout.first_entry[equation + 1]):
                by_weight[entry] += _dot(
                    by_error[layout.entry_slot[entry], : count + lead],
                    layout.columns[layout.entry_column[entry], first - lead :],
                )
    return value / 2, by_weight, by_filter, mean, band


@_kernel
def kalman_filter(
    layout: Layout, weights: np.ndarray, filters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each step: minus the log likelihood given the past, less the filters' Jacobian; the last
    equation's innovation as predicted from all before it; and the state's mean (width, time)."""
    (width, steps), size, equations = layout.anchor.shape, layout.size, len(layout.order)
    errors, taps = np.empty((size + 1, CHUNK + TAPS - 1)), np.empty((TAPS, CHUNK))
    rows = np.zeros((equations, size + 1, CHUNK))
    losses, surprises, means = np.zeros(steps), np.zeros(steps), np.zeros((width, steps))
    mean, gain, covariance = np.zeros(size), np.zeros(size), np.zeros((size, size))
    for i in range(size - width):
        covariance[i, i] = 1 / layout.anchor[i % width, layout.start - 1 - i // width]
    for t in range(layout.start, steps):
        at = (t - layout.start) % CHUNK
        if at == 0:
            count = min(CHUNK, steps - t)
            for equation in range(equations):
                _fill_rows(
                    layout, weights, filters, equation, t, count, errors, taps, rows[equation]
                )
        for i in range(size - 1, -1, -1):
            mean[i] = mean[i - width] if i >= width else 0.0
            for j in range(size):
                covariance[i, j] = covariance[i - width, j - width] if min(i, j) >= width else 0.0
        for i in range(width):
            covariance[i, i] = 1 / layout.anchor[i, t]
        for equation in range(equations):
            if layout.order[equation, t] == 0:
                continue
            surprise, variance = rows[equation, size, at], 1.0
            gain[:] = 0.0
            for i in range(size):
                row = rows[equation, i, at]
                if row != 0.0:
                    surprise += row * mean[i]
                    for j in range(size):
                        gain[j] += row * covariance[i, j]
            for i in range(size):
                variance += rows[equation, i, at] * gain[i]
            losses[t] += (np.log(variance) + surprise**2 / variance) / 2
            if equation == equations - 1:
                surprises[t] = surprise
            for i in range(size):
                share = gain[i] / variance
                mean[i] -= share * surprise
                for j in range(size):
                    covariance[i, j] -= share * gain[j]
        for i in range(width):
            means[i, t] = mean[i]
    return losses, surprises, means


@_kernel
def whiten(values: np.ndarray, filters: np.ndarray, order: np.ndarray) -> np.ndarray:
    """(row, step) through one equation's filters, at the steps that count."""
    counted = np.flatnonzero(order)
    white = np.zeros((len(values), len(counted)))
    for row in range(len(values)):
        for i, t in enumerate(counted):
            for lag in range(TAPS):
                white[row, i] += filters[lag, order[t]] * values[row, np.uint64(t - lag)]
    return white
