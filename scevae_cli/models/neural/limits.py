"""Checks on the networks' settings. Imports nothing heavy."""

import math

from scevae_cli.errors import require


def require_counts(settings: object, **limits: int) -> None:
    for key, limit in limits.items():
        value = getattr(settings, key)
        require(1 <= value <= limit, f"model.{key}={value} must be from 1 to {limit:,}")


def require_amounts(settings: object, *keys: str) -> None:
    for key in keys:
        value = getattr(settings, key)
        require(0 <= value < math.inf, f"model.{key}={value} must be a number, 0 or more")
