"""Text files and spreadsheets as a frame of raw cells, wherever in them the table begins."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import webencodings

from scevae_cli.data.date_text import is_date
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import bare, count, fold, matches, named_like, nearest, quote
from scevae_cli.data.series import MAX_STEPS
from scevae_cli.data.space import LATITUDE, STATION
from scevae_cli.data.values import MISSING_NUMBERS, is_number
from scevae_cli.errors import UserError, require

Row = tuple[int, list[str]]  # its number in the file, and its cells
_SEPARATORS = ("\t", ";", "|", ",", " ")
_HEAD = 1000  # the header must be among this many rows
_CHUNK = 50_000
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average|avg)\b.*", re.IGNORECASE)


@dataclass
class Sheet:
    frame: pd.DataFrame  # indexed by row number
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_text(path: Path, wanted: Sequence[str], settings: Settings) -> Sheet:
    require(
        webencodings.lookup(settings.encoding),
        f"dataset.encoding={settings.encoding} is unknown; use a name such as utf-8 or cp1252",
    )
    content = webencodings.decode(path.read_bytes(), settings.encoding)[0].encode()
    require(
        content.count(b"\0", 0, 4096) < 20,
        f"{path.name} is not plain text; give CSV, TSV, .xlsx, .parquet or .nc, unpacked, "
        "or set dataset.encoding",
    )

    def rows(separator: str) -> Iterator[Row]:
        lines = io.TextIOWrapper(io.BytesIO(content), "utf-8")
        return _split(lines, separator, path.name)

    def merit(separator: str) -> tuple[bool, int]:
        head: list[list[str]] = []
        with suppress(UserError):  # it is reported if this separator is chosen
            head.extend(cells for _, cells in islice(rows(separator), _HEAD))
        widths = Counter(len(cells) > 1 for cells in _body_sample(head))
        return widths[True] > widths[False], max((_hits(row, wanted) for row in head), default=0)

    separator = max(_SEPARATORS, key=merit)
    lines = (content.count(b"\n") or content.count(b"\r")) + (content[-1:] not in b"\r\n")
    if lines > MAX_STEPS:
        top = _tabulate(islice(rows(separator), _HEAD), wanted, path.name, separator).frame
        above = top.index[0] - 1 if len(top) else 0
        check_length(lines - above, list(top.columns), path.name, settings)
    return _tabulate(rows(separator), wanted, path.name, separator)


def check_length(rows: int, names: Sequence[str], file: str, settings: Settings) -> None:
    """Refuse too long a table before it is parsed, unless several rows may make one step."""
    merged = settings.step or settings.select or settings.station or settings.repeats != "refuse"
    require(
        rows <= MAX_STEPS or merged or named_like(f"{LATITUDE}|{STATION}", names),
        f"{file} has {rows:,} rows, past the limit of {MAX_STEPS:,} steps; "
        "average over longer steps with dataset.step, or use part of the record",
    )


def _split(lines: Iterable[str], separator: str, file: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    last = 0
    try:
        for cells in reader:
            if reader.line_num > last + 20:
                raise csv.Error("a quotation mark is not closed")
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield last + 1, cells
            last = reader.line_num
    except csv.Error as error:
        raise UserError(f"{file}, row {last + 1}: {error}; correct that row") from error


def read_excel(path: Path, wanted: Sequence[str], settings: Settings) -> Sheet:
    with pd.ExcelFile(path) as book:
        sheets = [str(name) for name in book.sheet_names]

        def rows(sheet: str, most: int | None = None) -> list[Row]:
            cells = pd.read_excel(book, sheet, header=None, dtype=str, na_filter=False, nrows=most)
            return list(enumerate(cells.fillna("#N/A").to_numpy().tolist(), 1))

        if settings.sheet is None:
            hits = [
                max((_hits(cells, wanted) for _, cells in rows(sheet, _HEAD)), default=-1)
                for sheet in sheets
            ]
            found = [index for index, value in enumerate(hits) if value == max(hits)]
            require(
                len(found) == 1 or max(hits) <= 0,
                f"{path.name} has these columns on several sheets "
                f"({', '.join(quote(sheets[i]) for i in found)}); name one in dataset.sheet",
            )
        else:
            found = matches(settings.sheet, sheets)
            hint = nearest(settings.sheet, sheets)
            require(found, f"{path.name} has no sheet {quote(settings.sheet)}; {hint}")
        result = _tabulate(iter(rows(sheets[found[0]])), wanted, path.name, None)
    if len(sheets) > 1:
        result.notes.append(f"Used the sheet {quote(sheets[found[0]])}.")
    return result


def _header_cells(cells: list[str]) -> list[str]:
    """Names, also where the header is written as a comment."""
    return [cells[0].strip().lstrip("#").strip(), *(cell.strip() for cell in cells[1:])]


def _hits(cells: list[str], wanted: Sequence[str]) -> int:
    words = [c for c in _header_cells(cells) if c[:1].isalpha() or not c[-1:].isdigit()]
    spellings = {key(cell) for cell in words for key in (fold, bare)}
    return sum(fold(name) in spellings for name in wanted)


def _is_word(cell: str) -> bool:
    text = cell.strip().lower()
    return text not in MISSING_NUMBERS and not re.fullmatch(r"[\d\W]*\d([\d\Wtez]*)", text)


def _body_sample(head: list[list[str]]) -> list[list[str]]:
    """Rows that lie below any title."""
    return head[len(head) // 2 :][-50:]


def _find_header(head: list[list[str]], wanted: Sequence[str]) -> int:
    """The row with most of the wanted names, then with a table below it, then with most words."""
    width = Counter(map(len, _body_sample(head))).most_common(1)[0][0]

    def merit(index: int) -> tuple[int, bool, bool, int]:
        cells = head[index]
        words = len(set(filter(_is_word, cells)))
        return _hits(cells, wanted), index + 20 < len(head), abs(len(cells) - width) <= 1, words

    merits = [merit(index) for index in range(len(head))]
    best = max(merits)
    tied = [cells for cells, value in zip(head, merits, strict=True) if value == best]
    # Details of the export come before the header; a repeated header counts from its first.
    return head.index(tied[-1] if best[0] else tied[0])


def _is_units(cells: list[str], below: list[Row]) -> bool:
    """Words or dashes above the columns of numbers, and no number but the unit 1."""
    above_numbers = [
        cell.strip()
        for index, cell in enumerate(cells)
        if any(index < len(row) and is_number(row[index]) for _, row in below)
    ]
    dated = any(is_date(cell.strip()) for cell in cells)
    numeric = any(is_number(cell) and cell != "1" for cell in above_numbers)
    stated = any(_is_word(cell) or cell.strip("[]()").startswith("-") for cell in above_numbers)
    return stated and not dated and not numeric


def _tabulate(
    rows: Iterator[Row], wanted: Sequence[str], file: str, separator: str | None
) -> Sheet:
    head = list(islice(rows, _HEAD))
    require(head, f"{file} is empty; check dataset.path")
    start = _find_header([cells for _, cells in head], wanted)
    (number, header), body = head[start], head[start + 1 :]
    names = _header_cells(header)
    if header[0] in wanted:
        names[0] = header[0]
    if separator == " " and header[0] == "#":
        names = names[1:]
    if separator in (" ", "\t") and all(len(c) == len(names) + 1 and c[-1] for _, c in body[:20]):
        names = ["", *names]  # R leaves the column of row names without a heading
    notes = [f"Skipped what precedes the header in row {number} of {file}."] if start else []
    units: dict[str, str] = {}
    for _ in range(3):
        if body and _is_units(body[0][1], body[1:50]):
            number, cells = body.pop(0)
            stated = zip(names, (cell.strip("#[]() ") for cell in cells), strict=False)
            units = units or {name: unit for name, unit in stated if unit != "-"}
            notes.append(f"Read row {number} of {file} as units.")
    frame = _frame(_even(body, rows, header, len(names), file, separator, notes), names)
    return Sheet(_without_footer(frame, file, notes), units, notes)


def _even(
    body: list[Row],
    rest: Iterator[Row],
    header: list[str],
    width: int,
    file: str,
    separator: str | None,
    notes: list[str],
) -> Iterator[Row]:
    """The data rows, each with `width` cells."""
    short = []
    for part in (body, rest):
        for number, cells in part:
            if cells == header or (cells[0][:1] == "#" and not _is_data(cells, width)):
                continue
            if len(cells) != width:
                filled = any(cell.strip() for cell in cells[width:])
                # With spaces for separators, a short row does not show which cell it lacks.
                shifted = separator == " " and len(cells) < width and is_number(cells[-1])
                require(
                    not (filled or shifted),
                    f"{file}, row {number} has {len(cells)} cells but the header has {width}; "
                    "correct that row, and quote any cell that holds the separator",
                )
                short += [number] * (1 < len(cells) < width and any(cells))
                cells = (cells + [""] * width)[:width]
            yield number, cells
    if short and header[-1].strip():
        notes.append(
            f"Read the last cells as missing in {count(len(short), 'short row')} of {file}, "
            f"first in row {short[0]}."
        )


def _is_data(cells: list[str], width: int) -> bool:
    """Whether a row that begins with # has an error value or a label such as #12 there."""
    first = cells[0].lower()
    return len(cells) == width and (first in MISSING_NUMBERS or first[1:].isdecimal())


def _frame(rows: Iterator[Row], names: list[str]) -> pd.DataFrame:
    chunks = []
    while chunk := list(islice(rows, _CHUNK)):
        numbers, cells = zip(*chunk, strict=True)
        chunks.append(pd.DataFrame(cells, np.array(numbers), dtype="string[pyarrow]"))
    return pd.concat(chunks).set_axis(names, axis=1) if chunks else pd.DataFrame(columns=names)


def _without_footer(frame: pd.DataFrame, file: str, notes: list[str]) -> pd.DataFrame:
    """Drop totals and remarks below the table."""
    end = len(frame)
    for number, *row in frame.tail(_HEAD)[::-1].itertuples():
        cells = [cell.strip() for cell in row if cell.strip()]
        remark = len(cells) == 1 and len(row) > 1 and _is_word(cells[0])
        labels = [cell for cell in cells if _SUMMARY.fullmatch(cell)]
        # A label such as "average" that other rows have too is a category.
        total = labels and not frame.iloc[: max(end - 5, 0)].tail(_HEAD).isin(labels).any(axis=None)
        if any(map(is_date, cells)) or (cells and not (remark or total)):
            break
        if cells:
            notes.append(f"Left out row {number} of {file}, a total or remark below the table.")
        end -= 1
    return frame.iloc[:end]
