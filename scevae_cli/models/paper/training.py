"""Training of the published model: Adam on random windows of the training period."""

import gc
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch

from scevae_cli.errors import UserError, require
from scevae_cli.models.base import Problem, Progress, Weights
from scevae_cli.models.neural.inputs import cut_windows, network_inputs, window_starts
from scevae_cli.models.neural.training import Adam, Trainer
from scevae_cli.models.paper.architecture import PARAMETERS, Architecture
from scevae_cli.models.paper.cpu_trainer import CpuTrainer
from scevae_cli.models.paper.objective import Objective, term_names, training_table
from scevae_cli.models.paper.prediction import Posterior
from scevae_cli.models.paper.settings import Settings
from scevae_cli.seeds import stream

log = logging.getLogger(__name__)
EPOCH = 100  # steps between two checks of the loss, and two points of Figure 5
_MONITORED = 1000  # most steps of each period that Figure 5 scores
# A GPU that has the memory runs this many fits at once, idle ones included. Its libraries choose
# kernels by size, so a fixed size makes a fit's rounding the same whatever is beside it.
_GPU_STACK = 32


class _Learner:
    """One problem's data, random stream and record."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        series, inputs = problem.series, network_inputs(problem.series)
        self.seed, self.model = problem.seed, Architecture.of(inputs, settings)
        self.window = min(settings.window, series.validation_start)
        self._rng = stream(problem.seed, "paper.training")
        self._draw_seed = int(self._rng.integers(2**63))  # for the draws of z in predictions
        self._table = training_table(
            inputs, series.selected, settings.latent_dim, settings.kl_weight
        )
        self._starts = window_starts(inputs.pair_seen[: series.validation_start], self.window)
        self._drawn = self._starts[:0]
        self._effect = np.where(series.selected, inputs.effect[0], np.nan)
        self._missing = np.isnan(series.effect)
        self._periods = [
            (max(0, series.validation_start - _MONITORED), series.validation_start),
            (series.test_start, series.test_start + _MONITORED),
        ]
        self._history: list[list[float]] = []
        groups = (self.model.encoders, self.model.decoders)
        self.parameters = [p for group in groups for p in group.initial_weights(self._rng)]
        self.channels = len(self._table) + settings.latent_dim

    def draw(self, batches: np.ndarray) -> None:
        """Fill (step, channel, time) with windows, and the noise for z."""
        self._drawn = self._rng.choice(self._starts, len(batches))
        channels = len(self._table)
        batches[:, :channels] = cut_windows(self._table, self._drawn, self.window)
        batches[:, channels:] = self._rng.standard_normal(batches[:, channels:].shape, np.float32)

    def check(self, losses: np.ndarray, steps_before: int) -> None:
        """Refuse the first of the (step, term) losses, for the last draw, that is not finite."""
        for step, term in np.argwhere(~np.isfinite(losses))[:1]:
            start = self._drawn[step]
            raise UserError(
                f"the loss is not finite at training step {steps_before + step + 1:,} of seed "
                f"{self.seed}, in the term {term_names(self.model)[term]} on time steps {start:,} "
                f"to {start + self.window - 1:,}; lower model.learning_rate"
            )

    def record(self, parameters: list[np.ndarray], step: int) -> None:
        """Keep the parameters, and their RMSE of Y on the training and the test period."""
        require(
            all(np.isfinite(parameter).all() for parameter in parameters),
            f"the weights are not finite after training step {step:,} of seed {self.seed}; "
            "lower model.learning_rate",
        )
        self.parameters = parameters
        self._history.append([step, *(self._rmse(*period) for period in self._periods)])

    def _rmse(self, start: int, end: int) -> float:
        steps = slice(max(0, start - self.window), end)  # a window earlier, to warm the state up
        observed = self._table[: self.model.encoders.reads.shape[1], steps]
        posterior = Posterior(
            self.model, self.parameters, self._draw_seed, observed, self._missing[steps]
        )
        errors = (posterior.outcome(observed[1:2], 2)[0] - self._effect[steps])[
            start - steps.start :
        ]
        errors = errors[np.isfinite(errors)]
        return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan

    def weights(self) -> Weights:
        arrays = {name: p.copy() for name, p in zip(PARAMETERS, self.parameters, strict=True)}
        return arrays | {"history": np.array(self._history), "seed": np.array([self._draw_seed])}


def _train_stack(
    learners: list[_Learner], size: int, settings: Settings, device: str
) -> Iterator[int]:
    """Train learners of one shape together, in a stack of `size`. Yields each epoch's steps."""
    first = learners[0]
    padded = learners + [first] * (size - len(learners))
    parameters = [
        torch.tensor(np.stack(arrays), device=device, requires_grad=True)
        for arrays in zip(*(learner.parameters for learner in padded), strict=True)
    ]
    optimiser = Adam(parameters, settings.learning_rate, settings.weight_decay)
    trainer = (
        CpuTrainer(first.model, optimiser, first.window)
        if device == "cpu"
        else Trainer(Objective(first.model, parameters), optimiser)
    )
    batches = np.zeros((EPOCH, size, 1, first.channels, first.window), np.float32)
    for done in range(0, settings.steps, EPOCH):
        steps = min(EPOCH, settings.steps - done)
        for fit, learner in enumerate(learners):
            learner.draw(batches[:steps, fit, 0])
        losses = trainer.epoch(batches[:steps]).cpu().numpy()
        arrays = [parameter.detach().cpu().numpy() for parameter in parameters]
        for fit, learner in enumerate(learners):
            learner.check(losses[:, fit, 0], done)
            learner.record([array[fit] for array in arrays], done + steps)
        yield steps


def _train_all(
    problems: Sequence[Problem], size: int, settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    learners = [_Learner(problem, settings) for problem in problems]
    by_shape = defaultdict(list)
    for learner in learners:
        by_shape[learner.model, learner.window].append(learner)
    done = 0
    for alike in by_shape.values():
        for start in range(0, len(alike), size):
            stack = alike[start : start + size]
            for steps in _train_stack(stack, size, settings, device):
                done += steps * len(stack)
                progress(done / (settings.steps * len(learners)))
    return [learner.weights() for learner in learners]


def train(
    problems: Sequence[Problem], settings: Settings, device: str, progress: Progress
) -> list[Weights]:
    # On a CPU a stack outgrows the cache, so fits run one after another.
    size = 1 if device == "cpu" else _GPU_STACK
    while size:
        with suppress(torch.OutOfMemoryError):
            return _train_all(problems, size, settings, device, progress)
        # Only out here, as the error's traceback held the tensors.
        gc.collect()
        torch.cuda.empty_cache()
        if size := size // 2:
            log.warning("The memory of %s ran out, so it trains %d fits at a time", device, size)
    raise MemoryError(f"{device} has too little for one fit; try device=cpu")
