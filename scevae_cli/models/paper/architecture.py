"""The six LSTMs of Eqs. 6-11, as two groups that each run in one call.

    encoders: f4(x, y, w) -> z     f5(x) -> w     f6(x, w) -> y
    decoders: f1(z) -> w           f2(z) -> x     f3(w, z) -> y

Every network also reads the controls. It gives means, then variances before the softplus.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scevae_cli.models.neural.inputs import Inputs
from scevae_cli.models.neural.networks import Networks
from scevae_cli.models.paper.settings import Settings

F4, F5, F6 = range(3)
F1, F2, F3 = range(3)
PARAMETERS = ("encoder_cells", "encoder_heads", "decoder_cells", "decoder_heads")


@dataclass(frozen=True)
class Architecture:
    latent: int
    hidden: int
    layers: int
    controls: int
    continuous: int  # proxies, as are the next two
    binary: int
    level_counts: tuple[int, ...]

    @classmethod
    def of(cls, inputs: Inputs, settings: Settings) -> "Architecture":
        return cls(
            settings.latent_dim,
            settings.hidden,
            settings.layers,
            len(inputs.controls),
            len(inputs.continuous),
            inputs.binary_count,
            inputs.level_counts,
        )

    @property
    def discrete(self) -> int:
        return self.binary + sum(self.level_counts)

    @cached_property
    def encoders(self) -> Networks:
        """Inputs as in `encoder_inputs`. Outputs: z's means, z's variances, then w's and y's."""
        reads = np.ones((3, 2 + self.controls + self.continuous + self.discrete), dtype=bool)
        reads[F5, :2] = reads[F6, 0] = False
        owners = [F4] * 2 * self.latent + [F5, F6] * 2
        return Networks(reads, np.array(owners), self.hidden, self.layers)

    @cached_property
    def decoders(self) -> Networks:
        """Inputs: z, w, controls. Outputs: means of w, y and x, their variances, x's logits."""
        reads = np.ones((3, self.latent + 1 + self.controls), dtype=bool)
        reads[[F1, F2], self.latent] = False
        owners = ([F1, F3] + [F2] * self.continuous) * 2 + [F2] * self.discrete
        return Networks(reads, np.array(owners), self.hidden, self.layers)


def encoder_inputs(inputs: Inputs) -> np.ndarray:
    """(channel, time): y, w, controls, proxies."""
    effect = np.nan_to_num(inputs.effect)
    return np.concatenate([effect, inputs.cause, inputs.controls, inputs.proxies])
