"""The published SCEVAE transcribed in plain PyTorch: the baseline of benchmark_speed.py.

python scripts/plain_scevae.py [--device cuda] [--steps N] SEED ...
"""

import argparse
import json
import math
import time

import torch
from torch import Tensor, nn

from scevae_cli.data import synthetic
from scevae_cli.models.paper import Settings
from scevae_cli.settings import option


class Gaussian(nn.Module):
    """An LSTM that gives a mean and a variance at each step."""

    def __init__(self, inputs: int, outputs: int, settings: Settings) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, settings.hidden, settings.layers, batch_first=True)
        self.head = nn.Linear(settings.hidden, 2 * outputs)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw = self.head(self.lstm(torch.cat(inputs, -1))[0]).chunk(2, -1)
        return mean, nn.functional.softplus(raw) + 1e-6


def surprise(value: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    # torch.distributions would check its arguments, which on a GPU makes the host wait.
    return 0.5 * ((value - mean) ** 2 / variance + torch.log(2 * math.pi * variance)).sum()


class Scevae(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        latent, self.kl_weight = settings.latent_dim, settings.kl_weight
        self.f1, self.f2 = Gaussian(latent, 1, settings), Gaussian(latent, 1, settings)
        self.f3, self.f4 = Gaussian(latent + 1, 1, settings), Gaussian(3, latent, settings)
        self.f5, self.f6 = Gaussian(1, 1, settings), Gaussian(2, 1, settings)

    def loss(self, x: Tensor, w: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        """The negative of Eq. 13, for (1, time, channel) tensors."""
        mean, variance = self.f4(y, w, x)
        z = mean + variance.sqrt() * noise
        divergence = 0.5 * (mean**2 + variance - variance.log() - 1).sum()
        return (
            self.kl_weight * divergence
            + surprise(w, *self.f1(z))
            + surprise(x, *self.f2(z))
            + surprise(y, *self.f3(z, w))
            + surprise(w, *self.f5(x))
            + surprise(y, *self.f6(w, x))
        )


def rmse_y(seed: int, settings: Settings, device: str) -> float:
    """Train on the paper's nonlinear system, and score the test period."""
    series = synthetic.load(option("dataset", "synthetic_nonlinear"), seed).series

    def scaled(values: synthetic.Array) -> Tensor:
        mean, spread = series.scale(values)
        return torch.tensor((values - mean) / spread).float().view(1, -1, 1).to(device)

    x, w, y = scaled(series.proxies), scaled(series.cause), scaled(series.effect)
    torch.manual_seed(seed)
    model = Scevae(settings).to(device)
    optimiser = torch.optim.Adam(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
    )
    starts = torch.randint(series.validation_start - settings.window + 1, (settings.steps,))
    for start in starts.tolist():
        window = slice(start, start + settings.window)
        noise = torch.randn(1, settings.window, settings.latent_dim, device=device)
        optimiser.zero_grad()
        model.loss(x[:, window], w[:, window], y[:, window], noise).backward()
        optimiser.step()
    with torch.no_grad():
        mean, variance = (part.expand(settings.latent_draws, -1, -1) for part in model.f4(y, w, x))
        z = mean + variance.sqrt() * torch.randn_like(mean)
        errors = model.f3(z, w.expand(len(z), -1, -1))[0].mean(0) - y[0]
    return errors[series.test_start :].square().mean().sqrt().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=option("model", "paper").steps)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the benchmark starts a process for each core, which is faster
    settings = option("model", "paper", steps=arguments.steps)
    for seed in arguments.seeds:
        started = time.perf_counter()
        score = rmse_y(seed, settings, arguments.device)
        print(json.dumps({"seed": seed, "rmse_y": score, "seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main()
