"""Columns that go round like the calendar under any name: weekdays, months, days of the year."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from scevae_cli.data.date_text import WEEKDAYS
from scevae_cli.data.series import Array
from scevae_cli.data.values import as_text

MOST_COLUMNS = 20  # that are read only in case they go round
# Days of a week or month, hours or half-hours of a day, and months or weeks of a year.
_LENGTHS = (7, 12, 24, 31, 48, 52, 53)
_UNIT = r"^(?:w|wk|week|m|month|day)[ _]?(\d)"  # as in W05
# Weekdays, seasons and quarters by their first letters, each with its place in the round.
_PLACES = {
    name[:size]: at
    for names in (WEEKDAYS, ("win", "spr", "sum", "aut"), ("q1", "q2", "q3", "q4"))
    for at, name in enumerate(names)
    for size in (2, 3)
} | {"fal": 3, "su": 6}


def may_go_round(first_cells: Sequence[str]) -> bool:
    """Whether a column begins with words, or with small numbers in order."""
    cells = [text for cell in first_cells if (text := cell.strip().lower())]
    try:
        values = [float(re.sub(_UNIT, r"\1", cell)) for cell in cells]
    except ValueError:
        return all(_is_word(cell) or cell[:3] in _PLACES for cell in cells)
    if not (values and all(0 <= value < 367 for value in values) and any(values)):
        return False
    steps = np.diff(values)
    return bool(min((steps < 0).sum(), (steps > 0).sum()) <= len(steps) // 5)


def goes_round(cells: pd.Series) -> bool:
    """Unlike a counter it starts over, and unlike a category it does so as the calendar does."""
    codes, distinct = pd.factorize(cells.dropna())
    text = as_text(pd.Series(distinct)).str.lower()
    figures = text.str.replace(_UNIT, r"\1", regex=True)
    numbers = pd.to_numeric(figures, errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isfinite(numbers).sum() > len(numbers) / 2:
        return _are_calendar_numbers(numbers[codes])
    labels, known = text[text != ""], text.str[:3].str.strip(". ").map(_PLACES).astype(float)
    if known.nunique() > 2 and known.count() > 0.7 * len(labels):
        return _usual_step(known.to_numpy()[codes]) > 0
    if len(labels) not in (7, 12) or not all(map(_is_word, labels)):
        return False
    # They may be the names of weekdays or months in another language.
    return _usual_step(np.where(text != "", np.cumsum(text != ""), np.nan)[codes]) > 0


def _is_word(cell: str) -> bool:
    return 2 <= len(cell) <= 15 and cell.replace("-", "").rstrip(".").isalpha()


def _usual_step(values: Array) -> float:
    """Of values that run one way and at times leap back over most of their range; else 0."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    steps = steps[steps != 0] * (1 if (steps > 0).sum() >= (steps < 0).sum() else -1)
    onward, back = steps[steps > 0], -steps[steps < 0]
    if not 0 < len(back) <= len(steps) / 2.5 or np.mean(back >= np.ptp(values) / 2) < 0.9:
        return 0
    return float(np.median(onward))


def _are_calendar_numbers(values: Array) -> bool:
    inside = (values >= 0) & (values < 367)
    if inside.mean() < 0.9:  # the rest may be codes for a gap
        return False
    values = values[inside]
    low, high, step = values.min(), values.max(), _usual_step(values)
    if not step or (high - low) / step < 5.5:
        return False
    days_of_year = high - low + step >= 360 and step <= 31
    one_season = step == 1 and low > 31 and high - low >= 60  # a counter would start from 0 or 1
    return bool(days_of_year or one_season or (low <= 1 and high - low + step in _LENGTHS))
