"""How the command reports an error."""

import sys
from typing import NoReturn

from scevae_cli.errors import UserError
from scevae_cli.runs.failure import Failure


def refuse_arguments(message: str) -> NoReturn:
    """Takes the place of argparse's `error`, which prints several lines."""
    raise UserError(f"{message}; see scevae --help")


def report_failure(failure: Failure) -> int:
    print(f"{failure.trace}scevae: error: {failure.message}", file=sys.stderr)
    return failure.exit_status
