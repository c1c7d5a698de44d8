"""Why a task failed, in a form that passes between processes."""

import errno
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scevae_cli.errors import UserError

_NO_ROOM = {getattr(errno, name, None) for name in ("ENOSPC", "EDQUOT", "EFBIG")} - {None}
# Where torch and C++ libraries run out of memory, they say so only in a RuntimeError's text.
_NO_MEMORY = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc")


@dataclass(frozen=True)
class Failure:
    message: str  # one line
    by_user: bool = False  # a mistake in the input or the set-up, not a fault of the program
    trace: str = ""
    lasting: bool = False  # the same input and settings would fail again, on any machine

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        message = " ".join(str(error).splitlines())
        if isinstance(error, UserError):
            return cls(message, by_user=True, lasting=True)
        # Libraries wrap these, as logging does when it cannot open its file.
        cause: BaseException | None = error
        while cause is not None:
            if shortage := _of_the_machine(cause):
                return cls(shortage, by_user=True)
            cause = cause.__cause__
        trace = "".join(traceback.format_exception(error))
        return cls(f"{type(error).__name__}: {message}", trace=trace)

    @property
    def exit_status(self) -> int:
        return 2 if self.by_user else 1


def _of_the_machine(error: BaseException) -> str:
    """The message for a lack of memory, room or permission; else ""."""
    text, number = str(error).partition("\n")[0], getattr(error, "errno", None)
    in_words = isinstance(error, RuntimeError) and any(words in text for words in _NO_MEMORY)
    if isinstance(error, MemoryError) or number == errno.ENOMEM or in_words:
        detail = f" ({text})" if text else ""
        return f"the memory ran out{detail}; use fewer workers, less data or more memory"
    if isinstance(error, OSError) and (error.filename or number in _NO_ROOM):
        advice = "check the path, its permissions and the free space"
        return f"cannot use {error.filename or 'the disk'}: {error.strerror}; {advice}"
    return ""


def in_halves[Item, Made](
    work: Callable[[Sequence[Item]], Sequence[Made]], items: Sequence[Item]
) -> list[Made | Failure]:
    """`work` on all items at once, or else on each half, until those that fail are alone."""
    try:
        return list(work(items))
    except Exception as error:
        if len(items) <= 1:
            return [Failure.of(error) for _ in items]
    middle = len(items) // 2
    return [*in_halves(work, items[:middle]), *in_halves(work, items[middle:])]
