"""The finished cells, a line each, so that a stopped map goes on where it was."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from scevae_cli.maps.cells import Cell

Record = Callable[[int, Cell], None]


def _sealed(rest: bytes) -> bytes:
    """A JSON list, whose first item is the checksum of the `rest` of its line."""
    return b"[%d,%s" % (zlib.crc32(rest), rest)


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
            content = line.partition(b",")[2]
            if line != _sealed(content):  # cut short by a kill or a full disk, or damaged
                break
            _, index, *fields = json.loads(line)
            replay(index, Cell(*fields))
            whole += len(line)
        file.truncate(whole)

        def append(index: int, cell: Cell) -> None:
            file.write(_sealed(json.dumps([index, *cell])[1:].encode() + b"\n"))
            file.flush()

        yield append
