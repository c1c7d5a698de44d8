"""The `scevae` command, and the only package that knows Hydra."""

from scevae_cli.cli.commands import main

__all__ = ["main"]
