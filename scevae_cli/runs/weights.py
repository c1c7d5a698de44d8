"""Fitted weights on disk, as safetensors: a format that loads without running code."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from scevae_cli.models.base import Weights
from scevae_cli.runs.atomic import write_atomically


def save_weights(path: Path, weights: Weights, **labels: str) -> None:
    # safetensors stores an array's buffer as it lies in memory, so it must be in C order.
    content = save({name: np.asarray(array, order="C") for name, array in weights.items()}, labels)
    with write_atomically(path) as partial:
        partial.write_bytes(content)


def load_weights(path: Path) -> tuple[Weights, dict[str, str]] | None:
    """The weights and their labels, or None if the file is absent or damaged."""
    try:
        with safe_open(path, framework="np") as stored:
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            return weights, stored.metadata() or {}
    except (FileNotFoundError, SafetensorError):
        return None
