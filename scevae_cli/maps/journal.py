"""The finished cells, a line each, so that a stopped map goes on where it was."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from scevae_cli.maps.cells import Cell

Record = Callable[[int, Cell], None]


@contextmanager
def open_journal(path: Path | None, replay: Record) -> Iterator[Record]:
    """Pass the stored cells to `replay`, and give the function that stores another."""
    if path is None:
        yield lambda index, cell: None
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")), path.open("a+b") as file:
        file.seek(0)
        whole = 0
        for line in file:
            try:
                index, *fields = json.loads(line[:-1])  # a line without its end fails here too
            except ValueError:  # cut short by a kill or a full disk
                break
            replay(index, Cell(*fields))
            whole += len(line)
        file.truncate(whole)

        def append(index: int, cell: Cell) -> None:
            file.write(json.dumps([index, *cell]).encode() + b"\n")
            file.flush()

        yield append
