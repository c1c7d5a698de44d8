"""Text files and spreadsheets as a sheet of raw cells, wherever in them the table begins."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import webencodings

from scevae_cli.data import header
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.header import Layout, Row
from scevae_cli.data.names import matches, nearest, quote
from scevae_cli.data.series import MAX_STEPS
from scevae_cli.data.sheet import Sheet, Wanted, check_length, columns_in_use, with_names
from scevae_cli.data.values import MISSING_NUMBERS, is_number
from scevae_cli.errors import UserError, require

_SEPARATORS = ("\t", ";", "|", ",", " ")
_CHUNK = 200_000  # cells that are Python objects at a time


def read_text(path: Path, file: str, wanted: Wanted, settings: Settings) -> Sheet:
    require(
        webencodings.lookup(settings.encoding),
        f"dataset.encoding={settings.encoding} is unknown; use a name such as utf-8 or cp1252",
    )
    content = webencodings.decode(path.read_bytes(), settings.encoding)[0].encode()
    require(
        content.count(b"\0", 0, 4096) < 20,
        f"{file} is not plain text; give CSV, TSV, .xlsx, .parquet, .dta or .nc, unpacked, "
        "or set dataset.encoding",
    )

    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8")

    def rows(separator: str) -> Iterator[Row]:
        return _split(lines(), separator, file)

    def readable(separator: str) -> Iterator[Row]:
        with suppress(UserError):  # it is reported if this separator is chosen
            yield from rows(separator)

    layouts = {
        each: header.find(readable(each), wanted.names, settings.header, each == " ")
        for each in _SEPARATORS
        if each == "," or each.encode() in content
    }
    split = {each: sum(len(cells) > 1 for cells in layouts[each].sample) for each in layouts}
    likely = [each for each in layouts if split[each] >= max(split.values()) / 2]
    separator = max(likely, key=lambda each: layouts[each].merit)
    layout = layouts[separator]
    if separator == " " and layout.header and settings.header is None:
        header.check_alignment(list(islice(lines(), header.HEAD)), layout, file)
    length = (content.count(b"\n") or content.count(b"\r")) + (content[-1:] not in b"\r\n")
    if length > MAX_STEPS and layout.header:
        above, names = layout.header
        check_length(length - above - len(layout.between), names, file, settings)
    return _sheet(rows(separator), layout, file, wanted, settings, separator)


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


def read_excel(path: Path, file: str, wanted: Wanted, settings: Settings) -> Sheet:
    with pd.ExcelFile(path) as book:
        titles = [str(name) for name in book.sheet_names]

        def rows(title: str, most: int | None = None) -> list[Row]:
            cells = pd.read_excel(book, title, header=None, dtype=str, na_filter=False, nrows=most)
            return list(enumerate(cells.fillna("#N/A").to_numpy().tolist(), 1))

        def layout(some: list[Row]) -> Layout:
            return header.find(some, wanted.names, settings.header, False)

        found = titles
        if settings.sheet is not None:
            found = [titles[index] for index in matches(settings.sheet, titles)[:1]]
            hint = nearest(settings.sheet, titles)
            require(found, f"{file} has no sheet {quote(settings.sheet)}; {hint}")
        elif len(titles) > 1:
            layouts = {title: layout(rows(title, header.HEAD)) for title in titles}
            most = max(each.merit[1] for each in layouts.values())
            found = [title for title in titles if layouts[title].merit[1] == most]
            require(
                len(found) == 1 or most <= 0,
                f"{file} has these columns on several sheets ({', '.join(map(quote, found))}); "
                "name one in dataset.sheet",
            )
            found.sort(key=lambda title: -len(layouts[title].sample))
        every = rows(found[0])
    sheet = _sheet(iter(every), layout(every), file, wanted, settings, "")
    if len(titles) > 1:
        sheet.notes.append(f"Used the sheet {quote(found[0])}.")
    return sheet


def _sheet(
    rows: Iterator[Row],
    layout: Layout,
    file: str,
    wanted: Wanted,
    settings: Settings,
    separator: str,
) -> Sheet:
    """The cells below the header, of the columns that are in use."""
    names = with_names(header.column_names(layout, file, settings.header, separator))
    top, heading = layout.header or (0, [""])
    if heading[0] in wanted.names and len(heading) == len(names):  # it begins with #
        names[0] = heading[0]
    units_row, units = header.units(layout, names, separator == " ")
    sheet = Sheet(file, pd.DataFrame(), names, layout.sample, units)
    if top > 1:
        sheet.notes.append(f"Skipped what precedes the header in row {top} of {file}.")
    if units_row:
        sheet.notes.append(f"Read row {units_row} of {file} as units.")
    kept, width = columns_in_use(names, layout.sample, wanted), len(names)
    needed = width - (not heading[-1].strip())  # a separator may end the header alone

    def table_rows() -> Iterator[tuple[int | str, ...]]:
        for number, cells in rows:
            if number <= top or number == units_row or cells == heading:
                continue
            if cells[0][:1] == "#" and not _is_data(cells, width):
                continue
            if len(cells) != width:
                # With spaces for separators, a short row does not show which cell it lacks.
                shifted = separator == " " and len(cells) < width
                if shifted or _spills(cells, width, separator):
                    sheet.broken[number] = f"has {len(cells)} cells but the header has {width}"
                elif len(cells) < needed:
                    sheet.short.append(number)
                cells += [""] * (width - len(cells))
            yield number, *[cells[index] for index in kept]

    chunks, remaining = [], table_rows()
    while chunk := list(islice(remaining, _CHUNK // len(kept) + 1)):
        numbers, *columns = zip(*chunk, strict=True)
        arrays = {at: pd.array(cells, "string[pyarrow]") for at, cells in enumerate(columns)}
        chunks.append(pd.DataFrame(arrays, np.array(numbers)))
    require(chunks, f"{file} has no rows of data; check dataset.path")
    sheet.frame = pd.concat(chunks).set_axis([names[index] for index in kept], axis=1)
    return sheet


def _spills(cells: list[str], width: int, separator: str) -> bool:
    """Whether a row goes on past the last column, other than with a remark after its figures."""
    rest = "".join(cells[width:]).strip()
    last = cells[width - 1].rstrip("*#") if rest else ""
    ended = is_number(last) or last.lower() in MISSING_NUMBERS
    return bool(rest) and not (separator == " " and rest.isalpha() and ended)


def _is_data(cells: list[str], width: int) -> bool:
    """Whether a row that begins with # has an error value or a label such as #12 there."""
    first = cells[0].lower()
    return len(cells) == width and (first in MISSING_NUMBERS or first[1:].isdecimal())
