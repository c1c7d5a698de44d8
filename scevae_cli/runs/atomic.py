"""Files that are either whole or absent, whenever the process is stopped."""

import json
import os
import re
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

_being_written: set[Path] = set()
_PARTIAL = re.compile(r"\.partial-[0-9a-f]{32}(\.\w+)?")


@contextmanager
def write_together(*paths: Path) -> Iterator[list[Path]]:
    """Give a temporary path for each, and rename them in order if the block succeeds.

    So a full disk leaves all the earlier files. The last path marks the set as whole: it is
    absent while the others are renamed.
    """
    partials = [path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}") for path in paths]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    _being_written.update(partials)
    try:
        yield partials
        for partial in partials:
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        if len(paths) > 1:
            paths[-1].unlink(missing_ok=True)
        for partial, path in zip(partials, paths, strict=True):
            partial.replace(path)
    except OSError as error:
        if error.strerror and (not error.filename or Path(os.fsdecode(error.filename)) in partials):
            error.filename = str(paths[0].parent)  # a temporary name would tell the user nothing
        raise
    finally:
        for partial in filter(os.path.lexists, partials):
            partial.unlink(missing_ok=True)
        _being_written.difference_update(partials)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Give a temporary path with the same suffix, and rename it to `path` if the block succeeds."""
    with write_together(path) as [partial]:
        yield partial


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


def json_text(content: Any) -> str:
    """Strict JSON: NaN and infinity are an error."""
    text = json.dumps(
        content, indent=2, ensure_ascii=False, allow_nan=False, default=np.generic.item
    )
    return text + "\n"


def write_json(path: Path, content: Any) -> None:
    write_text(path, json_text(content))


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed process left. Call it only while nothing else writes to `folder`."""
    for path in folder.glob(".partial-*"):
        if _PARTIAL.fullmatch(path.name):
            path.unlink(missing_ok=True)
