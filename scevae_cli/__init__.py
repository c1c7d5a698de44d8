"""Causal effects in a time series under hidden confounding, from noisy proxies."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scevae_cli.notebook import Estimate, estimate

__all__ = ["Estimate", "estimate"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `scevae --help` does not wait for the numerical libraries.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from scevae_cli import notebook

    return getattr(notebook, name)
