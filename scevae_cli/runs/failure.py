"""Why a task failed, in a form that passes between processes."""

import traceback
from dataclasses import dataclass

from scevae_cli.errors import UserError


@dataclass(frozen=True)
class Failure:
    message: str  # one line
    by_user: bool = False  # a mistake in the input or the set-up, not a fault of the program
    trace: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        message = " ".join(str(error).splitlines())
        if isinstance(error, UserError):
            return cls(message, by_user=True)
        if isinstance(error, OSError) and error.filename:
            advice = "check the path, its permissions and the free space"
            return cls(f"cannot use {error.filename}: {error.strerror}; {advice}", by_user=True)
        trace = "".join(traceback.format_exception(error))
        return cls(f"{type(error).__name__}: {message}", trace=trace)

    @property
    def exit_status(self) -> int:
        return 2 if self.by_user else 1
