"""Hashes that tell whether stored work is still what would be computed now."""

import dataclasses
import hashlib
import platform
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from scevae_cli.settings import CONF, PACKAGE

_LIBRARIES = (
    "scevae", "numpy", "scipy", "numba", "torch", "scikit-learn", "cvxpy", "pandas", "xarray",
)  # fmt: skip


@cache
def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {**libraries, "python": platform.python_version()}


def _pieces(value: Any) -> Iterator[bytes]:
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield field.name.encode()
            yield from _pieces(getattr(value, field.name))
    elif isinstance(value, np.ndarray):
        values = value.astype(str) if value.dtype == object else value  # cftime dates
        yield repr((values.dtype, values.shape)).encode()
        yield values.tobytes()
    else:
        yield value if isinstance(value, bytes) else repr(value).encode()


def digest(*values: Any) -> str:
    """SHA-256 of the content of arrays, plain values and dataclasses of them."""
    total = hashlib.sha256()
    for value in values:
        for piece in _pieces(value):
            total.update(len(piece).to_bytes(8))
            total.update(piece)
    return total.hexdigest()


@cache
def _source(*patterns: str) -> str:
    paths = [path for pattern in patterns for path in sorted(PACKAGE.glob(pattern))]
    paths += sorted((CONF / "model").glob("*.yaml"))  # one model may use another's defaults
    return digest(versions(), *(path.read_bytes() for path in paths))


def fitting_code() -> str:
    """All that a model may import, and the libraries' versions."""
    return _source("models/**/*.py", "data/**/*.py", "seeds.py", "settings.py")


def all_code() -> str:
    return _source("**/*.py")
