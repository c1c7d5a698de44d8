"""How each of the Deconfounder's networks is trained: random windows, and the best checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scevae_cli.data.series import Series
from scevae_cli.errors import require
from scevae_cli.models.neural.inputs import cut_windows, window_starts
from scevae_cli.models.neural.training import Adam
from scevae_cli.models.tsdeconf.settings import Settings

_VALIDATE_EVERY = 5  # steps
_VALIDATION_WINDOWS = 32  # at most

# Windows (window, channel, time), and whether dropout is on -> each step's loss (window, time).
Losses = Callable[[Tensor, bool], Tensor]


@dataclass(frozen=True)
class Learning:
    series: Series
    settings: Settings
    seed: int
    rng: np.random.Generator
    on_step: Callable[[], None]

    def dropout_mask(self, rate: float, *shape: int) -> Tensor:
        """Drawn once for a pass and used at all its time steps: variational dropout."""
        return torch.tensor((self.rng.random(shape) >= rate) / (1 - rate), dtype=torch.float32)

    def minimise(
        self,
        name: str,
        losses: Losses,
        parameters: Sequence[Tensor],
        table: np.ndarray,
        weights: np.ndarray,
        max_gradient_norm: float,
    ) -> None:
        """Train on `table` (channel, time), weighting its steps. The validation is unweighted."""
        settings, split = self.settings, self.series.validation_start
        window = min(settings.window, split)
        validated = (weights > 0) & (np.arange(len(weights)) >= split)
        table = np.concatenate([table, [weights, validated]], dtype=np.float32)

        def mean_loss(starts: np.ndarray, training: bool) -> Tensor:
            windows = torch.from_numpy(cut_windows(table, starts, window))
            share = windows[:, -2 if training else -1]
            return (losses(windows[:, :-2], training) * share).sum() / share.count_nonzero()

        starts = window_starts(weights[:split] > 0, window)
        # Spaced a window apart, and back from the last, which ends with the validation period.
        checks = window_starts(validated[: self.series.test_start], window)[::-window]
        optimiser = Adam(parameters, settings.learning_rate)
        best_loss, best = np.inf, parameters
        for step in range(1, settings.steps + 1):
            loss = mean_loss(self.rng.choice(starts, settings.batch), True)
            gradients = torch.autograd.grad(loss, parameters)
            norm = float(torch.nn.utils.get_total_norm(gradients))
            require(
                np.isfinite(loss.item() + norm),
                f"the loss of the {name} is not finite at training step {step:,} of seed "
                f"{self.seed}; lower model.learning_rate",
            )
            shrinkage = max(1, norm / max_gradient_norm)
            optimiser.step([gradient / shrinkage for gradient in gradients])
            if len(checks) and (settings.steps - step) % _VALIDATE_EVERY == 0:
                with torch.no_grad():
                    validation_loss = mean_loss(checks[:_VALIDATION_WINDOWS], False).item()
                if validation_loss < best_loss:
                    best_loss, best = validation_loss, [p.detach().clone() for p in parameters]
            self.on_step()
        for parameter, kept in zip(parameters, best, strict=True):
            parameter.detach().copy_(kept.detach())
