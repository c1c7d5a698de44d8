"""A group's networks as `nn.LSTM` and `nn.Linear`, with the same weights."""

import numpy as np
import torch
from torch import nn


def torch_weights(networks, network, cells, heads):
    """One network of one fit, as the state dicts of the two modules."""
    hidden, width, starts = networks.hidden, networks.width, networks.layer_starts
    gates = (np.arange(4)[:, None] * width + np.arange(hidden)).ravel()
    state = {}
    for layer in range(networks.layers):
        rows = cells[network, starts[layer] : starts[layer + 1]][:, gates]
        inputs = np.flatnonzero(networks.reads[network]) if layer == 0 else np.arange(hidden)
        state[f"weight_ih_l{layer}"] = rows[inputs].T
        state[f"bias_ih_l{layer}"], state[f"bias_hh_l{layer}"] = rows[-width - 2 : -width]
        state[f"weight_hh_l{layer}"] = rows[-width:][:hidden].T
    owned = heads[networks.owners == network]
    return state, {"weight": owned[:, :hidden], "bias": owned[:, -1]}


def run_network(networks, network, cells, heads, inputs):
    """(sequence, time, input it reads) -> (sequence, time, output it owns), differentiably."""
    state, head = torch_weights(networks, network, cells, heads)
    lstm = nn.LSTM(inputs.shape[-1], networks.hidden, networks.layers, batch_first=True)
    hidden, _ = torch.func.functional_call(lstm.to(inputs.dtype), state, (inputs,))
    return nn.functional.linear(hidden, **head)


def run_group(networks, inputs, cells, heads):
    """What a back end must compute."""
    outputs = inputs.new_zeros(*inputs.shape[:2], len(networks.owners), inputs.shape[-1])
    for fit, network in np.ndindex(cells.shape[:2]):
        read = inputs[fit][:, networks.reads[network]].mT
        result = run_network(networks, network, cells[fit], heads[fit], read)
        outputs[fit][:, networks.owners == network] = result.mT
    return outputs
