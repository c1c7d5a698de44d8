"""Fitted weights on disk, as safetensors: a format that loads without running code."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from scevae_cli.models.base import Weights
from scevae_cli.runs.atomic import write_atomically
from scevae_cli.runs.fingerprint import digest

_CHECKSUM = "sha256"


def _checksum(weights: Weights, labels: Mapping[str, str]) -> str:
    arrays = (part for name in sorted(weights) for part in (name, weights[name]))
    return digest(sorted(labels.items()), *arrays)


def weights_bytes(weights: Weights, **labels: str) -> bytes:
    # safetensors stores an array's buffer as it lies in memory, so it must be in C order.
    arrays = {name: np.asarray(array, order="C") for name, array in weights.items()}
    return save(arrays, {**labels, _CHECKSUM: _checksum(arrays, labels)})


def save_weights(path: Path, weights: Weights, **labels: str) -> None:
    with write_atomically(path) as partial:
        partial.write_bytes(weights_bytes(weights, **labels))


def load_weights(path: Path) -> tuple[Weights, dict[str, str]] | None:
    """The weights and their labels, or None if the file is absent or damaged."""
    try:
        with safe_open(path, framework="np") as stored:
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            labels = stored.metadata() or {}
    except (FileNotFoundError, SafetensorError):
        return None
    # Version 0.1.0 stored none. Its fits are never reused, as their keys are of other code.
    expected = labels.pop(_CHECKSUM, None)
    return (weights, labels) if expected in (None, _checksum(weights, labels)) else None
