"""One progress display: a bar on a terminal, plain lines in a log."""

import shutil
import sys
import threading
import time
from contextlib import suppress
from itertools import cycle
from typing import Self

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_TICKS = 0.5


class _Bar(tqdm):
    monitor_interval = 0  # or a thread of tqdm's would outlast the display


class Display:
    """Shows the finished share of `label`. Standard error carries only errors, and the bar.

    Its clock and its wheel keep moving through a step that reports nothing, as compiling does.
    """

    def __init__(self, label: str) -> None:
        self._label, self._share, self._detail = label, 0.0, ""
        self._wheel = cycle("/-\\|")
        self._closed = threading.Event()
        self._clock = threading.Thread(target=self._keep_time, daemon=True)
        self._started = self._last_line = time.monotonic()
        screen = shutil.get_terminal_size()  # tqdm hides on a terminal that reports no size
        self._bar = _Bar(
            ncols=screen.columns - 1,
            nrows=screen.lines,
            desc=f"{label} |",
            total=1.0,
            disable=not sys.stderr.isatty(),
            leave=False,
            miniters=0,
            smoothing=0,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        )

    def __enter__(self) -> Self:
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._clock.join()
        self._bar.close()

    def show(self, share: float, detail: str = "") -> None:
        self._share, self._detail = min(share, 1.0), detail
        if not self._bar.disable:
            self._bar.set_postfix_str(detail, refresh=False)
            self._bar.update(self._share - self._bar.n)

    def _keep_time(self) -> None:
        with suppress(OSError):  # a closed pipe is for the main thread to report
            while not self._closed.wait(_SECONDS_BETWEEN_TICKS):
                self._tick()

    def _tick(self) -> None:
        if not self._bar.disable:
            self._bar.set_description_str(f"{self._label} {next(self._wheel)}")
        elif (now := time.monotonic()) - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            line = f"{self._label}: {self._share:.0%} after {now - self._started:.0f} s"
            self.note(f"{line}, {self._detail}" if self._detail else line)

    def note(self, line: str) -> None:
        """A line for the log, where there is no bar to say the same."""
        if self._bar.disable:
            print(f"{line}\n", end="", flush=True)  # in one piece, as two threads write

    def error(self, line: str) -> None:
        self._bar.write(line, file=sys.stderr)
