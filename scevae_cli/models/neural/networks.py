"""A group of independent LSTM networks that read from one input and write to one output.

Each network is `nn.LSTM` followed by `nn.Linear`. A group's weights are two tensors, with a leading
axis of independent fits:

- cells (fit, network, row, 4 * width): layer by layer, the rows of W_ih', b_ih, b_hh, W_hh';
- heads (fit, output, width + 1): each output's weights, then its bias.

Weights from an input that a network does not read, and those of the units that pad `hidden` to
`width`, start at zero. Their gradient is zero, so they stay there.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Networks:
    reads: np.ndarray  # (network, input) bool: which inputs each network sees
    owners: np.ndarray  # (output,) int: which network gives each output; each gives at least one
    hidden: int
    layers: int

    @cached_property
    def width(self) -> int:
        """`hidden`, rounded up to what the vector units of CPU and GPU both take."""
        return max(32, 1 << (self.hidden - 1).bit_length())

    @cached_property
    def layer_starts(self) -> np.ndarray:
        """(layers + 1,) the row of `cells` at which each layer starts, and the number of rows."""
        inputs = [self.reads.shape[1]] + [self.width] * (self.layers - 1)
        return np.cumsum([0, *(count + 2 + self.width for count in inputs)])

    def initial_weights(self, rng: np.random.Generator) -> list[np.ndarray]:
        """One fit's cells and heads, uniform within 1 / sqrt(hidden) as in PyTorch."""
        units = np.arange(self.width) < self.hidden
        recurrent = np.r_[True, True, units]
        deeper = np.tile(np.r_[units, recurrent], self.layers - 1)
        rows = np.array([np.r_[read, recurrent, deeper] for read in self.reads])
        in_use = [
            rows[:, :, None] & np.tile(units, 4),
            np.tile(np.r_[units, True], (len(self.owners), 1)),
        ]
        bound = self.hidden**-0.5
        return [(rng.uniform(-bound, bound, m.shape) * m).astype(np.float32) for m in in_use]
