"""The `scevae` command, and the only package that knows Hydra."""

from collections.abc import Sequence

from scevae_cli.cli import commands
from scevae_cli.cli.messages import print_in_any_encoding


def main(arguments: Sequence[str] | None = None) -> int:
    print_in_any_encoding()
    return commands.main(arguments)
