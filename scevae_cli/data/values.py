"""A column's cells as numbers or categories, with NaN for what is missing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import count, fold, listing, quote
from scevae_cli.data.series import Array, Mask, Variable
from scevae_cli.errors import UserError, require

MAX_LEVELS = 60
MISSING_LABELS = {"", "na", "n/a", "nan", "nat", "null", "<na>", "#n/a", "-", "--", ".", "?"}
MISSING_NUMBERS = MISSING_LABELS | {
    *("none", "nil", "missing", "n.a.", "n.d.", "nd", "-nan", "..", "...", "---", "\u2013"),
    *("\u2014", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
    *(mark * length for mark in "*-/:_" for length in range(1, 11)),
}
_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 8) for part in range(4)]
_FILLS = [32767, 32768, 9.99e8, 1e20, 9.999e20, 1e30, 9.99e33, 1e34, 1e35, 1e36, 9.96921e36, 1e37]
_CODES = np.array([*_NINES, *_FILLS, np.finfo(np.float32).max], dtype=np.float32)
_NUMBER = r"[+-]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({mark}\d*)?|{mark}\d+)([eEdD][+-]?\d+)?"
STYLES = {
    "point": _NUMBER.format(mark=r"\.", group="[, '\u00a0\u202f\u2019]"),
    "comma": _NUMBER.format(mark=",", group="[. '\u00a0\u202f\u2019]"),
}
# After a number: footnote signs, and the letters for estimated, provisional, revised or a break.
_FLAG = r"(\d\.?)\s*(?:[*#$^†‡]+|\(?[Eeprb]\)?)$"
_PLAIN = r"[+-]?\d*\.?\d+(e[+-]?\d+)?"
_ANY_NUMBER = re.compile("|".join(STYLES.values()))


@dataclass(frozen=True)
class Column:
    """Raw cells, indexed by the row numbers that messages give."""

    cells: pd.Series
    name: str
    file: str
    # The decimal marks that the file's other columns prove, asked for only in case of doubt.
    decimal_marks: Callable[[], set[str]] = set

    def at(self, position: int) -> str:
        """The start of a message about one cell."""
        row, value = self.cells.index[position], self.cells.iloc[position]
        file, row = row if isinstance(row, tuple) else (self.file, row)
        shown = "an empty cell" if pd.isna(value) or value == "" else quote(value)
        return f"{file}, row {row}, column {quote(self.name)}: {shown}"

    def require(self, good: ArrayLike, problem: str) -> None:
        """`good` is for each cell, or for the column as a whole."""
        if not np.all(good):
            raise UserError(f"{self.at(int(np.argmin(good)))} {problem}")


def row_name(index: pd.Index, position: int) -> str:
    row = index[position]
    return f"row {row[1]} of {row[0]}" if isinstance(row, tuple) else f"row {row}"


def is_number(text: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(text.strip().replace("\u2212", "-")))


def as_text(cells: pd.Series) -> pd.Series:
    return cells.astype("string[pyarrow]").fillna("").str.strip()


def equal_to(value: object, text: pd.Series) -> Mask:
    """The cells that are spelt like `value`, or failing that are the same number or word."""
    found = (text == str(value)).to_numpy(bool)
    if found.any():
        return found
    if not re.fullmatch(_PLAIN, str(value)):
        return (text.str.lower() == str(value).lower()).to_numpy(bool)
    numeric = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    number = float(str(value))
    return np.isclose(numeric, number, 1e-6 if number % 1 else 0, 0)  # as in single precision


def is_missing(text: pd.Series, spellings: set[str], settings: Settings) -> Mask:
    added, kept = ({x.lower() for x in xs} for xs in (settings.missing, settings.not_missing))
    return text.str.lower().isin((spellings | added) - kept).to_numpy(bool)


def proven_marks(rows: Sequence[Sequence[str]]) -> set[str]:
    """The decimal marks without which some column could not be read."""
    marks, forms = set(), [re.compile(form).fullmatch for form in STYLES.values()]
    for cells in zip(*rows, strict=False):
        point, comma = (sum(bool(fits(cell.strip())) for cell in cells) for fits in forms)
        if point != comma and max(point, comma) > len(cells) / 4:
            marks.add("point" if point > comma else "comma")
    return marks


def _plain_numbers(cells: pd.Series, settings: Settings) -> Array | None:
    """The quick way, for the usual column: all numbers with a decimal point, beyond doubt."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)
    text = as_text(cells)
    text = text.mask(is_missing(text, MISSING_NUMBERS, settings))
    try:
        values = text.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    except ValueError:
        return None
    doubtful = all(re.fullmatch(STYLES["comma"], cell) for cell in text.dropna().head(50))
    doubtful = doubtful and text.str.contains(".", regex=False).any()
    return None if doubtful or settings.decimal == "comma" else values


def numbers(column: Column, settings: Settings) -> Array:
    if (values := _plain_numbers(column.cells, settings)) is not None:
        return values
    text = as_text(column.cells).str.replace("\u2212", "-")
    absent = is_missing(text, MISSING_NUMBERS, settings)
    absent = absent | text.str.fullmatch(r"(?i)[+-]?inf(inity)?").to_numpy(bool)
    text = text.mask(absent, "0")
    fits = {style: text.str.fullmatch(form).to_numpy(bool) for style, form in STYLES.items()}
    style = settings.decimal or _decimal_style(column, text, fits)
    column.require(
        fits[style],
        f"is not a number with a decimal {style}; correct it, or set dataset.decimal"
        if is_number(text.iloc[int(np.argmin(fits[style]))])
        else "is not a number; correct it, or list it in dataset.missing if it marks a "
        "missing value (or the column in dataset.categorical if it holds categories)",
    )
    mark = "." if style == "point" else ","
    text = text.str.replace(rf"[^0-9eEdD+{mark}-]", "", regex=True).str.replace(mark, ".")
    text = text.str.replace("[dD]", "e", regex=True)
    return np.where(absent, np.nan, text.astype("float64[pyarrow]").to_numpy(float))


def _decimal_style(column: Column, text: pd.Series, fits: dict[str, Mask]) -> str:
    point, comma = fits["point"].sum(), fits["comma"].sum()
    if point != comma:
        return "point" if point > comma else "comma"
    if not (text.str.contains("[.,]").to_numpy(bool) & fits["point"]).any():
        return "point"
    marks = column.decimal_marks()
    if len(marks) == 1:
        return marks.pop()
    doubtful = text.str.contains("[.,]" if marks else ",").to_numpy(bool)
    column.require(
        ~(doubtful & fits["point"] & fits["comma"]),
        "could hold a decimal or a thousands mark; set dataset.decimal=point or comma",
    )
    return "point"


def read(
    column: Column, variable: Variable, settings: Settings, notes: list[str]
) -> tuple[Array, Variable]:
    """Numbers, or the codes of the categories where the column is text or is declared so."""
    cells = column.cells
    column.require(cells.dtype.kind not in "Mmc", "is not a plain number; convert that column")
    declared: list[str] = []
    if isinstance(cells.dtype, pd.CategoricalDtype):
        variable = replace(variable, kind="categorical")
        declared = list(as_text(cells.cat.categories.to_series())) if cells.cat.ordered else []
    values = None if declared else _plain_numbers(cells, settings)
    if values is None:
        text = as_text(cells)
        absent = is_missing(text, MISSING_NUMBERS, settings)
        # Cells such as 5% or <0.1 are damaged numbers, not categories, unless declared so.
        figures = text[~absent][text[~absent].str.match(r"[\W_]*\d").to_numpy(bool)]
        mostly_words = len(figures) < (~absent).sum() / 2 and figures.nunique() <= 2
        if mostly_words or variable.kind == "categorical":
            codes, levels = _categories(column, text, declared, settings)
            notes.append(f"{variable.name} has the categories {listing(levels)}.")
            return codes, with_levels(variable, levels)
        bare = text.str.replace(_FLAG, r"\1", regex=True).mask(absent, text)
        if (flagged := (bare != text).to_numpy(bool)).any():
            notes.append(
                f"In {variable.name}, used {count(flagged.sum(), 'value')} with a flag, "
                f"such as {quote(text[flagged].iloc[0])}."
            )
        values = numbers(replace(column, cells=bare), settings)
    found: Counter[str] = Counter()
    values = without_codes(values, settings, found)
    notes += codes_note(variable.name, found)
    return values, variable


def _categories(
    column: Column, text: pd.Series, declared: list[str], settings: Settings
) -> tuple[Array, tuple[str, ...]]:
    """Codes and levels, in the declared order or else in that of the alphabet."""

    def tidy(label: str) -> str:
        return " ".join(unicodedata.normalize("NFC", label).replace("\0", "").split())

    codes, labels = pd.factorize(text.mask(is_missing(text, MISSING_LABELS, settings)))
    if len(labels) > MAX_LEVELS:
        raise UserError(
            f"{column.at(int(np.argmax(codes >= 0)))} is not a number, and the column has "
            f"{len(labels):,} different texts, past the limit of {MAX_LEVELS} categories; "
            "leave plain numbers in it, or group its categories"
        )
    # Yes, yes and "yes." are one category, under its commonest spelling. AA and Aa are two.
    spelt = list(map(tidy, labels))
    keys = [fold(label).rstrip(".") for label in spelt]
    keys = [key if len(set(key)) > 1 else label for key, label in zip(keys, spelt, strict=True)]
    usual = {keys[at]: spelt[at] for at in np.argsort(np.bincount(codes[codes >= 0]))}
    spelt, rank = [usual[key] for key in keys], {tidy(x): at for at, x in enumerate(declared)}
    levels = tuple(sorted(set(spelt), key=lambda x: (rank.get(x, 0), x.casefold(), x)))
    return np.array([*map(levels.index, spelt), np.nan])[codes], levels


def with_levels(variable: Variable, levels: tuple[str, ...]) -> Variable:
    require(
        len(levels) <= MAX_LEVELS,
        f"{quote(variable.name)} has {len(levels):,} different values, past the limit of "
        f"{MAX_LEVELS} categories; take it out of dataset.categorical",
    )
    return replace(variable, kind="binary" if len(levels) == 2 else "categorical", levels=levels)


def listed_numbers(marks: list[str]) -> np.ndarray:
    return np.array([mark for mark in marks if re.fullmatch(_PLAIN, mark)], np.float32)


def without_codes(values: Array, settings: Settings, found: Counter[str]) -> Array:
    """Blank the codes for a missing value, such as -9999, and count them in `found`.

    A run of nines is a code only where it stands apart from the data: 999 hPa is a pressure.
    """
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)  # codes were often stored in single precision
    listed, kept = listed_numbers(settings.missing), listed_numbers(settings.not_missing)
    suspect = np.isin(np.abs(single), _CODES) | np.isin(single, listed) | np.isinf(values)
    suspect &= ~np.isin(single, kept)
    if not suspect.any():
        return values
    rest = values[~suspect & np.isfinite(values)]
    low, high = rest.min(initial=0), rest.max(initial=0)
    blank = []
    for code, times in zip(*np.unique(single[suspect], return_counts=True), strict=True):
        far = code < 2 * low or code > 2 * high
        spike = times >= max(3, 0.01 * len(rest))
        if (
            code in listed
            or np.isinf(code)
            or (far and (times > 1 or code < 0 or code >= 999))
            or (code <= -999 and (code < low or spike))
        ):
            blank.append(code)
            found[f"{code:g}"] += int(times)
    return np.where(suspect & np.isin(single, blank), np.nan, values)


def codes_note(name: str, found: Counter[str]) -> list[str]:
    listed = ", ".join(f"{code} ({count(times, 'value')})" for code, times in found.items())
    return [f"In {name}, read as missing: {listed}."] if found else []
