"""CF time coordinates, including the units that xarray's decoder refuses."""

import re
from dataclasses import replace

import cftime
import numpy as np
import xarray as xr

from scevae_cli.data import date_columns
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.names import quote
from scevae_cli.data.netcdf_values import as_column
from scevae_cli.data.times import DAY, EPOCH, GREGORIAN, SECOND, Times, month_starts
from scevae_cli.errors import UserError, require

_UNITS = re.compile(r"\s*(\w+)\s+since\s+(.+)", re.IGNORECASE)
_REFORM = (1582, 10, 15)
_SHORT_CALENDARS = {"360": "360_day", "365": "noleap", "366": "all_leap"}  # as IRI writes them


def holds_time(variable: xr.DataArray) -> bool:
    attrs = variable.attrs
    marked = attrs.get("axis") == "T" or attrs.get("standard_name") == "time"
    if marked or _UNITS.match(str(attrs.get("units"))):
        return True
    return variable.dtype.kind in "MOSU" and date_columns.holds_dates(as_column(variable, "").cells)


def read(dataset: xr.Dataset, name: str, file: str, settings: Settings) -> Times:
    """The stamps, moved inside their periods where the file puts them at the end."""
    coordinate = dataset[name]

    def decode(variable: xr.DataArray) -> Times:
        column = replace(as_column(variable, file), name=name)
        attrs = coordinate.attrs | variable.attrs  # bounds inherit what they do not state
        units = _UNITS.match(str(attrs.get("units")))
        if not units or variable.dtype.kind not in "iuf":
            return date_columns.read([column], settings)
        column.require(np.isfinite(variable.values), "gives no time; correct the file")
        calendar = str(attrs.get("calendar", "standard")).strip().lower()
        calendar = _SHORT_CALENDARS.get(calendar, calendar)
        try:
            return _decode(variable.values, units[1].lower(), units[2], calendar)
        except (ValueError, OverflowError, TypeError) as error:
            raise UserError(
                f"{file}: cannot read {quote(name)} in {quote(units[0])} ({error}); "
                "name other variables in dataset.time, or set 'dataset.time=[]' for row order"
            ) from error

    times = replace(decode(coordinate), source=f"{quote(name)} of {file}")
    bounds = dataset.get(coordinate.attrs.get("bounds") or coordinate.encoding.get("bounds") or "")
    if bounds is None or bounds.shape != (len(times), 2) or bounds.isnull().any():
        return times
    start, end = (decode(bounds[:, side]) for side in (0, 1))
    if not times.calendar or start.calendar != times.calendar:
        return times
    if ((times.ticks >= end.ticks) & (end.ticks - start.ticks >= DAY)).all():
        times = times.at(start.ticks + (end.ticks - start.ticks) // 2)
    return replace(times, period_months=(start.months, end.at(end.ticks - 1).months))


def _decode(values: np.ndarray, unit: str, origin_text: str, calendar: str) -> Times:
    mixed = calendar in ("standard", "gregorian")
    if re.fullmatch(r"\d+(-\d+)?", origin_text := origin_text.strip()):
        origin_text += "-1" * (2 - origin_text.count("-"))
    days = f"days since {origin_text}"
    origin = cftime.num2date(0, days, "julian" if mixed else calendar)
    if mixed:
        # CF's standard calendar is Julian before the reform, and UDUNITS reads the ten days that
        # it skipped, such as 1582-10-14, as Julian too.
        julian = (origin.year, origin.month, origin.day) < _REFORM
        origin = origin.change_calendar("standard") if julian else cftime.num2date(0, days)
    calendar = origin.calendar
    if unit.rstrip("s") in ("month", "year"):
        months = values.astype(float) * (12 if unit.startswith("year") else 1)
        whole = np.floor(months + 1e-3).astype(np.int64) + origin.year * 12 + origin.month - 1
        calendar = GREGORIAN if mixed else calendar
        return Times(month_starts(whole, calendar), calendar)
    zero, one = cftime.num2date([0, 1], f"{unit.replace('nano', 'micro')} since 2000-1-1")
    size = (one - zero).total_seconds() * SECOND / (1000 if unit.startswith("nano") else 1)
    elapsed = values.astype(float) * size
    require(np.abs(elapsed).max() < 2**62, "the values are out of range")
    # Fractions of a day carry rounding errors of some microseconds.
    precision = 1000 if size > SECOND else 1
    ticks = np.round(elapsed / precision).astype(np.int64) * precision
    ticks += int(cftime.date2num(origin, EPOCH, calendar))
    reformed = ticks.min() >= np.datetime64("1582-10-15", "us").astype(np.int64)
    return Times(ticks, GREGORIAN if mixed and reformed else calendar)
