"""What cannot be true of the MODIS file: signs that its units, codes or dates are misread."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import numpy as np

from scevae_cli.data import file_settings, values
from scevae_cli.data.names import count, quote
from scevae_cli.data.series import Mask
from scevae_cli.data.times import DAY, Times

PUBLISHED_YEARS = (2004, 2019)
_FIRST_YEAR = 2000  # of any MODIS record
_LEAST_COVERAGE = 0.5  # the share of days that must have a row


class Unit(NamedTuple):
    name: str
    median: tuple[float, float]  # of a column in this unit
    limits: tuple[float, float]  # of any one value; wide, as retrievals and reanalyses overshoot


_HUMIDITY = [Unit("a humidity in % or as a fraction", (0.01, 100), (-20, 200))]
UNITS = {
    "tot_aod": [Unit("an aerosol optical depth", (0.01, 2), (-0.1, 10))],
    "cod": [Unit("a cloud optical depth", (1, 60), (0, 200))],
    "whoi_sst": [
        Unit("a sea temperature in K", (271, 308), (260, 320)),
        Unit("a sea temperature in °C", (-2, 35), (-10, 45)),
    ],
    "EIS": [Unit("an inversion strength in K", (-15, 25), (-60, 60))],
    "w500": [Unit("a vertical motion in Pa/s", (-1, 1), (-20, 20))],
    "RH700": _HUMIDITY,
    "RH850": _HUMIDITY,
    "RH900": _HUMIDITY,
}


def about_column(
    column: values.Column, kept: Mask, settings: file_settings.Settings
) -> Iterator[str]:
    """The unit is judged on every row, as a wrong one also misleads the filters."""
    data = values.without_codes(values.numbers(column, settings), settings, Counter())
    if np.isnan(data).all():
        return  # the reader says so
    median, units = np.nanmedian(data), UNITS[column.name]
    unit = next((each for each in units if each.median[0] <= median <= each.median[1]), None)
    if unit is None:
        usual = " or ".join("{} to {} for {}".format(*each.median, each.name) for each in units)
        yield (
            f"column {quote(column.name)} of {column.file} seems to be in another unit: its median "
            f"is {median:.4g}, and should be {usual}"
        )
        return
    low, high = unit.limits
    if (outside := kept & ((data < low) | (data > high))).any():
        yield (
            f"{column.at(int(np.argmax(outside)))} cannot be {unit.name}, and may mark a missing "
            f"value ({count(outside.sum(), 'row')} outside {low} to {high})"
        )


def _span(days: Times, file: str) -> str:
    first, last = (days.label(int(end(days.ticks))) for end in (np.argmin, np.argmax))
    return f"the timestamps of {file} read as {first} to {last}"


def outside_the_record(days: Times, file: str) -> Iterator[str]:
    years, (first, last) = days.months // 12, PUBLISHED_YEARS
    if years.min() < first - 1 or years.max() > last + 1:
        yield f"{_span(days, file)}, but the published record runs from about {first} to {last}"


def about_days(days: Times, file: str, published: bool) -> Iterator[str]:
    """`days` are those of the kept rows. Only the published file must span the paper's years."""
    years, found = days.months // 12, len(np.unique(days.ticks))
    expected = np.ptp(days.ticks) // DAY + 1
    if published:
        yield from outside_the_record(days, file)
        first, last = PUBLISHED_YEARS
        expected = (date(last + 1, 1, 1) - date(first, 1, 1)).days
    elif years.min() < _FIRST_YEAR or years.max() > date.today().year:
        yield f"{_span(days, file)}, but MODIS's records run from {_FIRST_YEAR} to today"
    if found < _LEAST_COVERAGE * expected:
        yield (
            f"{_span(days, file)}, but only {found:,} of the record's {expected:,} days have a "
            "row that passes the filters"
        )
