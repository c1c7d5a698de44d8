"""Where the table lies among the first rows of a text file or a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice

from scevae_cli.data.date_text import MONTHS, YEAR, is_clock, is_date
from scevae_cli.data.names import bare, fold, quote
from scevae_cli.data.values import MISSING_NUMBERS, is_number
from scevae_cli.errors import UserError, require

Row = tuple[int, list[str]]  # its number in the file, and its cells
HEAD = 1000  # the header must be among this many rows
_HEAD_CHARACTERS, _FEWEST_ROWS = 1_000_000, 30  # a wide table shows its layout in fewer rows
_YEAR = re.compile(rf"{YEAR}( \[.*)?")
_FIGURES = (is_number, _YEAR.fullmatch, is_clock, is_date)


@dataclass(frozen=True)
class Layout:
    header: Row | None
    between: list[Row]  # the rows from the header to the figures
    sample: list[list[str]]  # some rows of figures
    merit: tuple[bool, int, bool]  # of the header, as `_merit` gives it


def _head(rows: Iterable[Row]) -> Iterator[Row]:
    size = 0
    for seen, row in enumerate(islice(rows, HEAD)):
        if size > _HEAD_CHARACTERS and seen >= _FEWEST_ROWS:
            return
        size += sum(map(len, row[1]))
        yield row


def _is_figure(cell: str) -> bool:
    return len(cell) <= 60 and any(test(cell) for test in _FIGURES)


def _shape(cells: list[str]) -> tuple[int, int] | None:
    """A row's length and the place of its first number or time, if it has one."""
    test = _is_figure if len(cells) > 1 else is_number  # a wrong separator leaves lines whole
    places = (index for index, cell in enumerate(cells[:50]) if test(cell.strip()))
    first = None if cells[0].startswith("#") else next(places, None)
    return None if first is None else (len(cells), first)


def _names(cells: list[str], spaced: bool) -> list[str]:
    """Also where the header is written as a comment."""
    names = [cells[0].strip().lstrip("#").strip(), *(cell.strip() for cell in cells[1:])]
    return names[1:] if spaced and cells[0] in ("#", "%") else names


def _words(cells: list[str]) -> set[str]:
    return {cell for cell in cells if cell.lower() not in MISSING_NUMBERS and not is_number(cell)}


def _merit(names: list[str], width: int, wanted: Sequence[str]) -> tuple[bool, int, bool]:
    """Whether it both has wanted names and is as wide as the table; how many; and the latter."""
    spellings = {key(name) for name in names for key in (fold, bare)}
    hits = sum(fold(name) in spellings for name in wanted)
    fits = len(names) > 1 and abs(len(names) - width) <= 1
    return fits and hits > 0, hits, fits


def find(rows: Iterable[Row], wanted: Sequence[str], setting: str | None, spaced: bool) -> Layout:
    """The table is the run of rows of the commonest shape, and its header the best row above."""
    if setting and setting != "none":
        rows = dropwhile(lambda row: row[0] < int(setting), rows)
    head = list(_head(rows))
    if not head:
        return Layout(None, [], [], (False, -1, False))
    shapes = [_shape(cells) for _, cells in head]
    counts = Counter(filter(None, shapes))
    usual = max(counts, key=lambda s: counts[s] * min(s[0], 10), default=(len(head[-1][1]), -1))
    run = [usual] * min(3, counts[usual])
    start = next(
        (i for i in range(len(head)) if run and shapes[i : i + len(run)] == run), len(head)
    )
    sample = [cells for (_, cells), shape in zip(head, shapes, strict=True) if shape == usual]
    if setting == "none":
        return Layout(None, [], sample, (False, 0, usual[0] > 1))

    def rank(index: int) -> tuple[tuple[bool, int, bool], int, int]:
        names = _names(head[index][1], spaced)
        merit = _merit(names, usual[0], wanted)
        # Details of the export come before the header, and may name the columns too.
        return merit, len(_words(names)), index if merit[1] else -index

    # The first row of figures can be the header only where columns are named by numbers.
    named = [i for i in range(min(start + 1, len(head))) if i < start or rank(i)[0][1]]
    best = 0 if setting else max(named, key=rank, default=0)
    merit, words, _ = rank(best)
    if setting or merit[1] or (named and merit[2] and words):
        return Layout(head[best], head[best + 1 : start], sample, merit)
    return Layout(None, [], sample, (False, 0, False))


def column_names(layout: Layout, file: str, setting: str | None, separator: str) -> list[str]:
    """One for each column, and empty where the header gives none."""
    width = len(layout.sample[0]) if layout.sample else 0
    if layout.header is None:
        require(width, f"{file} is empty, or has no rows of data; check dataset.path")
        if setting == "none":
            return [""] * width
        refuse_times_across(layout.sample[0], file)
        if width == 13 and all(_YEAR.fullmatch(cells[0]) for cells in layout.sample):
            return ["year", *MONTHS]  # as NOAA publishes its climate indices
        raise UserError(
            f"{file} has no header that names its {width} columns; give the header's row in "
            f"dataset.header, or set dataset.header=none to call them column_1 to column_{width}"
        )
    number, cells = layout.header
    names = _names(cells, separator == " ")
    if separator in (" ", "\t") and width == len(names) + 1 and _has_row_names(layout, cells):
        return ["", *names]
    require(
        separator != " " or width in (0, len(names)) or len(names) == 13 < width,
        f"{file}: the header in row {number} has {len(names)} words for {width} columns; give "
        "each column a name of one word, or set dataset.header to another row or to none",
    )
    return names


def check_alignment(lines: Sequence[str], layout: Layout, file: str) -> None:
    """Names of two words can make up for absent ones, so that only their positions show it."""
    number = layout.header[0] if layout.header else 0
    below = [line for line in lines[number:] if [line.split()] == layout.sample[:1]]
    if (
        not below
        or "   " not in lines[number - 1]
        or abs(len(below[0]) - len(lines[number - 1])) > 3
    ):
        return  # the names are not set above their columns
    names, cells = (list(re.finditer(r"[^\s#%]+", x)) for x in (lines[number - 1], below[0]))
    for index, name in enumerate(names if len(names) == len(cells) else []):
        under = [
            i for i, c in enumerate(cells) if c.start() < name.end() and name.start() < c.end()
        ]
        require(
            index in under or not under,
            f"{file}: {quote(name[0])} is word {index + 1} of the header in row {number}, but "
            "stands above another column; give each column a name of one word, or set "
            f"dataset.header={number} if the order is right",
        )


def _has_row_names(layout: Layout, header: list[str]) -> bool:
    """R and pandas leave their column without a heading. So does a date before a time of day."""
    first, second, last = ([cells[at] for cells in layout.sample] for at in (0, 1, -1))
    labels = len(set(first)) == len(first) or all(map(is_clock, second))
    return labels and all(last) and not header[0].startswith(("#", "%"))


def refuse_times_across(cells: Sequence[str], file: str) -> None:
    times = [cell for cell in cells[:200] if _YEAR.fullmatch(cell) or is_date(cell)]
    years = [cell for cell in times if is_number(cell)]
    if len(times) >= 10 and years in (sorted(set(years)), sorted(set(years))[::-1]):
        raise UserError(
            f"{file} has its years or dates across the columns ({times[0]}, {times[1]}, ...); "
            "transpose it, so that each time is a row and each series a column"
        )


def units(layout: Layout, names: list[str], spaced: bool) -> tuple[int, dict[str, str]]:
    """The number and the content of the row of units below the header, if there is one."""
    for number, cells in layout.between[:3]:
        stated = [cell.strip("#[]() ") for cell in cells]
        # A row such as "Ticker,ABC,ABC" says in its first cell that it holds something else.
        other = re.fullmatch(r"(?!Unit|Date|Time|Year|Month)[A-Z][a-z]{3,}:?", stated[0])
        if other or any(_is_figure(cell) and cell != "1" for cell in stated):
            continue
        if _words(stated[1:]) or "-" in stated[1:]:
            blank = len(names) - len(stated) if spaced else 0  # under the time, which comes first
            pairs = zip(names[blank:], stated, strict=False)
            known = blank == 0 or (blank > 0 and all(len(name) <= 5 for name in names[:blank]))
            return number, {name: unit for name, unit in pairs if known and unit != "-"}
    return 0, {}
