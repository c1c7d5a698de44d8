"""One progress display: a bar on a terminal, plain lines in a log."""

import shutil
import sys
import time
from typing import Self

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10


class Display:
    """Shows the finished share of `label`. Standard error carries only errors, and the bar."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._started = self._last_line = time.monotonic()
        screen = shutil.get_terminal_size()  # tqdm hides on a terminal that reports no size
        self._bar = tqdm(
            ncols=screen.columns - 1,
            nrows=screen.lines,
            desc=label,
            total=1.0,
            disable=not sys.stderr.isatty(),
            leave=False,
            miniters=0,
            smoothing=0,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def show(self, share: float, detail: str = "") -> None:
        if not self._bar.disable:
            self._bar.set_postfix_str(detail, refresh=False)
            self._bar.update(min(share, 1.0) - self._bar.n)
        elif (now := time.monotonic()) - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            line = f"{self._label}: {share:.0%} after {now - self._started:.0f} s"
            print(f"{line}, {detail}" if detail else line, flush=True)

    def note(self, line: str) -> None:
        """A line for the log, where there is no bar to say the same."""
        if self._bar.disable:
            print(line, flush=True)

    def error(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)
