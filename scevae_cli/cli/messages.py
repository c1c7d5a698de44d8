"""How the command writes to a terminal, and reports an error."""

import codecs
import io
import sys
import unicodedata
from typing import NoReturn

from scevae_cli.errors import UserError
from scevae_cli.runs.failure import Failure


def _nearest(error: UnicodeError) -> tuple[str, int]:
    """The letter without its accent, as Y for Ŷ, or else the character's code."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    plain = unicodedata.normalize("NFKD", character).encode("ascii", "ignore")
    return (plain or character.encode("ascii", "backslashreplace")).decode(), error.start + 1


def print_in_any_encoding() -> None:
    """A terminal that lacks a character, as cp1252 does, must not cost the user the summary."""
    codecs.register_error("scevae.nearest", _nearest)
    if (
        isinstance(sys.stdout, io.TextIOWrapper)
        and codecs.lookup(sys.stdout.encoding).name != "utf-8"
    ):
        sys.stdout.reconfigure(errors="scevae.nearest")


def refuse_arguments(message: str) -> NoReturn:
    """Takes the place of argparse's `error`, which prints several lines."""
    raise UserError(f"{message}; see scevae --help")


def report_failure(failure: Failure) -> int:
    print(f"{failure.trace}scevae: error: {failure.message}", file=sys.stderr)
    return failure.exit_status
