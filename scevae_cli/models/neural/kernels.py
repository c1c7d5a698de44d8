"""LSTM networks on a CPU, forwards and backwards, in Numba. `networks.py` lays out the weights.

A layer's trace has a row for the initial state and one for each step. A row has six blocks, each
as wide as the layer: the gates i, f, g, o as in `nn.LSTM`, the cell state and the hidden state.
"""

import numpy as np
from numba import boolean, float32, void

from scevae_cli.models.compiled import compiled
from scevae_cli.models.neural import lanes
from scevae_cli.models.neural.lanes import LANES, load, repeat, store, tanh, total, zeros

TRACE_BLOCKS = 6
_MATRIX = float32[:, :]


@compiled(void(_MATRIX, _MATRIX, _MATRIX, boolean), uses=lanes)
def _multiply(out: np.ndarray, left: np.ndarray, right: np.ndarray, add: bool) -> None:
    """out = left @ right, or += with `add`, four rows at a time. `left` may be transposed."""
    last = len(out) - 1
    for column in range(0, out.shape[1], LANES):
        for row0 in range(0, len(out), 4):
            row1, row2, row3 = min(row0 + 1, last), min(row0 + 2, last), min(row0 + 3, last)
            sum0 = sum1 = sum2 = sum3 = zeros()
            if add:
                sum0, sum1 = load(out, row0, column), load(out, row1, column)
                sum2, sum3 = load(out, row2, column), load(out, row3, column)
            for inner in range(len(right)):
                weights = load(right, inner, column)
                sum0 += repeat(left, row0, inner) * weights
                sum1 += repeat(left, row1, inner) * weights
                sum2 += repeat(left, row2, inner) * weights
                sum3 += repeat(left, row3, inner) * weights
            store(out, row0, column, sum0)
            store(out, row1, column, sum1)
            store(out, row2, column, sum2)
            store(out, row3, column, sum3)


@compiled(void(_MATRIX, _MATRIX), uses=lanes)
def _transpose(out: np.ndarray, matrix: np.ndarray) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = matrix[column, row]


@compiled(void(_MATRIX, _MATRIX, _MATRIX), uses=lanes)
def _add_dots(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """out += left @ right.T, for an `out` of any width."""
    for row in range(len(left)):
        for column in range(len(right)):
            products = zeros()
            for inner in range(0, right.shape[1], LANES):
                products += load(left, row, inner) * load(right, column, inner)
            out[row, column] += total(products)


@compiled(void(_MATRIX, _MATRIX, _MATRIX), uses=lanes)
def _layer_forward(trace: np.ndarray, inputs: np.ndarray, weights: np.ndarray) -> None:
    width, bias = weights.shape[1] // 4, inputs.shape[1]
    _multiply(trace[1:, : 4 * width], inputs, weights[:bias], False)
    for step in range(1, len(trace)):
        for at_i in range(0, width, LANES):
            at_f, at_g, at_o = at_i + width, at_i + 2 * width, at_i + 3 * width
            i = load(trace, step, at_i) + load(weights, bias, at_i) + load(weights, bias + 1, at_i)
            f = load(trace, step, at_f) + load(weights, bias, at_f) + load(weights, bias + 1, at_f)
            g = load(trace, step, at_g) + load(weights, bias, at_g) + load(weights, bias + 1, at_g)
            o = load(trace, step, at_o) + load(weights, bias, at_o) + load(weights, bias + 1, at_o)
            for unit in range(width):
                hidden, row = repeat(trace, step - 1, 5 * width + unit), bias + 2 + unit
                i += hidden * load(weights, row, at_i)
                f += hidden * load(weights, row, at_f)
                g += hidden * load(weights, row, at_g)
                o += hidden * load(weights, row, at_o)
            i = 0.5 * tanh(0.5 * i) + 0.5  # the logistic function
            f = 0.5 * tanh(0.5 * f) + 0.5
            g = tanh(g)
            o = 0.5 * tanh(0.5 * o) + 0.5
            cell = f * load(trace, step - 1, at_i + 4 * width) + i * g
            store(trace, step, at_i, i)
            store(trace, step, at_f, f)
            store(trace, step, at_g, g)
            store(trace, step, at_o, o)
            store(trace, step, at_i + 4 * width, cell)
            store(trace, step, at_i + 5 * width, o * tanh(cell))


@compiled(void(_MATRIX, _MATRIX, _MATRIX), uses=lanes)
def _layer_backward(slopes: np.ndarray, trace: np.ndarray, recurrent: np.ndarray) -> None:
    """Turn the loss's slopes in the hidden states into those in the gates' sums.

    `slopes` has the blocks of a trace. Its row t is step t, and its last row must be zero.
    `recurrent` is (gate, unit).
    """
    width = recurrent.shape[1]
    for step in range(len(trace) - 2, -1, -1):
        later = step + 1
        for at_i in range(0, width, LANES):
            at_f, at_g, at_o = at_i + width, at_i + 2 * width, at_i + 3 * width
            at_cell = at_i + 4 * width
            via_i = load(slopes, step, at_i + 5 * width)
            via_f = via_g = via_o = zeros()
            for row_i in range(width):
                row_f, row_g, row_o = row_i + width, row_i + 2 * width, row_i + 3 * width
                via_i += repeat(slopes, later, row_i) * load(recurrent, row_i, at_i)
                via_f += repeat(slopes, later, row_f) * load(recurrent, row_f, at_i)
                via_g += repeat(slopes, later, row_g) * load(recurrent, row_g, at_i)
                via_o += repeat(slopes, later, row_o) * load(recurrent, row_o, at_i)
            hidden = (via_i + via_f) + (via_g + via_o)
            i, f = load(trace, later, at_i), load(trace, later, at_f)
            g, o = load(trace, later, at_g), load(trace, later, at_o)
            squashed = tanh(load(trace, later, at_cell))
            cell = hidden * (o * (1.0 - squashed * squashed)) + load(slopes, later, at_cell)
            store(slopes, step, at_i, cell * (g * i * (1.0 - i)))
            store(slopes, step, at_f, cell * (load(trace, step, at_cell) * f * (1.0 - f)))
            store(slopes, step, at_g, cell * (i * (1.0 - g * g)))
            store(slopes, step, at_o, hidden * (squashed * o * (1.0 - o)))
            store(slopes, step, at_cell, cell * f)


@compiled(uses=lanes)
def forward(
    outputs: np.ndarray,  # (fit, sequence, output, time)
    traces: np.ndarray,  # (fit, sequence, network, layer, 1 + time, block * unit)
    inputs: np.ndarray,  # (fit, sequence, input, time)
    cells: np.ndarray,
    heads: np.ndarray,
    owners: np.ndarray,
    layer_starts: np.ndarray,
) -> None:
    """Fill `outputs` and `traces`, from the initial states that `traces` holds."""
    width = cells.shape[3] // 4
    for fit, sequence, network in np.ndindex(traces.shape[:3]):
        below = inputs[fit, sequence].T
        for layer in range(traces.shape[3]):
            trace = traces[fit, sequence, network, layer]
            _layer_forward(trace, below, cells[fit, network, layer_starts[layer] :])
            below = trace[1:, 5 * width :]
        for output in range(len(owners)):
            if owners[output] == network:
                values = outputs[fit, sequence, output : output + 1]
                values[:] = heads[fit, output, width]
                _add_dots(values, heads[fit, output : output + 1, :width], below)


@compiled(uses=lanes)
def backward(
    input_slopes: np.ndarray,  # zeros; with no rows where they are not wanted
    cell_slopes: np.ndarray,
    head_slopes: np.ndarray,  # zeros
    output_slopes: np.ndarray,
    traces: np.ndarray,
    inputs: np.ndarray,
    cells: np.ndarray,
    heads: np.ndarray,
    owners: np.ndarray,
    layer_starts: np.ndarray,
    reads: np.ndarray,
    slopes: np.ndarray,  # scratch, shaped as one trace, with a last row of zeros
    transposed: np.ndarray,  # scratch, (gate, unit)
) -> None:
    """Fill the first three arguments, by back-propagation through time."""
    width = cells.shape[3] // 4
    gate_slopes, hidden_slopes = slopes[:-1, : 4 * width], slopes[:-1, 5 * width :]
    ones = np.ones((2, len(gate_slopes)), np.float32)  # what the two biases multiply
    for fit, sequence, network in np.ndindex(traces.shape[:3]):
        hidden = traces[fit, sequence, network, :, :, 5 * width :]
        add = False
        for output in range(len(owners)):
            if owners[output] == network:
                values, row = output_slopes[fit, sequence, output : output + 1], output + 1
                _multiply(hidden_slopes, values.T, heads[fit, output:row, :width], add)
                _multiply(head_slopes[fit, output:row, :width], values, hidden[-1, 1:], True)
                head_slopes[fit, output, width] += values.sum()
                add = True
        add = sequence > 0
        for layer in range(len(hidden) - 1, -1, -1):
            start, end = layer_starts[layer], layer_starts[layer + 1]
            bias = end - width - 2
            weights, weight_slopes = cells[fit, network], cell_slopes[fit, network]
            _transpose(transposed, weights[bias + 2 : end])
            _layer_backward(slopes, traces[fit, sequence, network, layer], transposed)
            _multiply(weight_slopes[bias : bias + 2], ones, gate_slopes, add)
            _multiply(weight_slopes[bias + 2 : end], hidden[layer, :-1].T, gate_slopes, add)
            if layer > 0:
                _multiply(weight_slopes[start:bias], hidden[layer - 1, 1:].T, gate_slopes, add)
                _transpose(transposed, weights[start:bias])
                _multiply(hidden_slopes, gate_slopes, transposed, False)
            else:
                _multiply(weight_slopes[:bias], inputs[fit, sequence], gate_slopes, add)
                wanted = input_slopes[fit, sequence]
                _add_dots(wanted, weights[: len(wanted)], gate_slopes)
        for channel in range(reads.shape[1]):
            if not reads[network, channel]:
                cell_slopes[fit, network, channel] = 0
