"""Files that are either whole or absent, whenever the process is stopped."""

import json
import os
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

_being_written: set[Path] = set()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Give a temporary path with the same suffix, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    _being_written.add(partial)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
        _being_written.discard(partial)


def abandon_writes() -> None:
    """Remove this process's partial files, before it ends without unwinding."""
    for partial in list(_being_written):
        partial.unlink(missing_ok=True)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until the block ends."""
    received: list[int] = []
    try:
        with ExitStack() as restore:
            # Python runs handlers in the main thread alone, so no other can be interrupted.
            if threading.current_thread() is threading.main_thread():
                for stop in (signal.SIGINT, signal.SIGTERM):
                    handler = signal.signal(stop, lambda number, _: received.append(number))
                    restore.callback(signal.signal, stop, handler)
            yield
    finally:
        for number in dict.fromkeys(received):
            signal.raise_signal(number)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Strict JSON: NaN and infinity are an error."""
    text = json.dumps(
        content, indent=2, ensure_ascii=False, allow_nan=False, default=np.generic.item
    )
    write_text(path, text + "\n")


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed process left. Call it only while nothing else writes to `folder`."""
    for partial in folder.glob(".partial-*"):
        partial.unlink(missing_ok=True)
