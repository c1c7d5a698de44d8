"""The factor model, whose state is the substitute confounder, and its predictive check."""

import numpy as np
import torch
from torch import Tensor, nn

from scevae_cli.models.neural.gaussian import deviance, to_variance
from scevae_cli.models.tsdeconf.learning import Learning

_CHUNK = 500  # time steps inferred at once

State = tuple[Tensor, ...]  # the last input, z, and the LSTM's hidden and cell state


class FactorModel(nn.Module):
    """z_t = tanh(linear(LSTM(w_t-1, x_t-1, z_t-1))), and w_t is normal given x_t and z_t.

    As z feeds back through a tanh, this is no plain LSTM, and the compiled one cannot run it.
    """

    def __init__(self, channels: int, latent: int, hidden: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.first_state = nn.ParameterList(
            torch.empty(size) for size in (channels, latent, hidden, hidden)
        )
        self.cell = nn.LSTMCell(channels + latent, hidden)
        self.to_z = nn.Linear(hidden, latent)
        self.head = nn.Sequential(
            nn.Linear(channels - 1 + latent, hidden), nn.LeakyReLU(0.2), nn.Linear(hidden, 2)
        )
        for parameter in self.parameters():
            parameter.detach().numpy()[:] = rng.uniform(-1, 1, parameter.shape) / hidden**0.5

    def forward(
        self, observed: Tensor, masks: Tensor, state: State | None = None
    ) -> tuple[Tensor, Tensor, Tensor, State]:
        """z (sequence, time, latent), w's mean and variance (sequence, time), and the last state.

        `observed` (sequence, channel, time) is w, then x. `masks` (2, sequence, unit) drop from
        the LSTM's output and from its recurrent state.
        """
        last, z, hidden, cell = state or (s.expand(len(observed), -1) for s in self.first_state)
        output_mask, state_mask = masks
        path = []
        for present in observed.unbind(-1):
            hidden, cell = self.cell(torch.cat([last, z], -1), (hidden * state_mask, cell))
            last, z = present, self.to_z(hidden * output_mask).tanh()
            path.append(z)
        zs = torch.stack(path, dim=1)
        mean, raw = self.head(torch.cat([observed[:, 1:].mT, zs], -1)).unbind(-1)
        return zs, mean, to_variance(raw), (last, z, hidden, cell)


def predictive_p_values(
    cause: Tensor, means: Tensor, variances: Tensor, rng: np.random.Generator
) -> np.ndarray:
    """(time,) the share of replicas of the cause that are less likely than the observed one.

    Each dropout pass, a row of `means` and `variances`, gives one replica. A value's statistic is
    its log-density averaged over the passes. Under a right model the shares average 0.5.
    """
    noise = torch.from_numpy(rng.standard_normal(means.shape, np.float32))
    values = torch.cat([cause[None], means + variances.sqrt() * noise])
    surprise = deviance(*torch.broadcast_tensors(values[:, None], means, variances)).mean(dim=1)
    return (surprise[1:] > surprise[0]).numpy().mean(axis=0)


def substitute_confounder(
    learning: Learning, observed: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """z (latent, time) as the mean over dropout passes, and the held-out steps' p-values."""
    settings = learning.settings
    model = FactorModel(len(observed), settings.latent_dim, settings.hidden, learning.rng)

    def masks(sequences: int, dropout: bool = True) -> Tensor:
        rate = settings.factor_dropout * dropout
        return learning.dropout_mask(rate, 2, sequences, settings.hidden)

    def losses(windows: Tensor, training: bool) -> Tensor:
        _, mean, variance, _ = model(windows, masks(len(windows), training))
        return deviance(windows[:, 0], mean, variance) / 2

    learning.minimise("factor model", losses, list(model.parameters()), observed, seen, np.inf)

    held_out = seen & (np.arange(len(seen)) >= learning.series.validation_start)
    passes, state = masks(settings.passes), None
    confounder, p_values = [], []
    with torch.no_grad():
        for start in range(0, len(seen), _CHUNK):
            chunk = torch.from_numpy(observed[:, start : start + _CHUNK])
            z, means, variances, state = model(chunk.expand(settings.passes, -1, -1), passes, state)
            confounder.append(z.mean(dim=0).numpy())
            at = torch.from_numpy(held_out[start : start + _CHUNK])
            p_values.append(
                predictive_p_values(chunk[0, at], means[:, at], variances[:, at], learning.rng)
            )
    return np.concatenate(confounder).T, np.concatenate(p_values)
