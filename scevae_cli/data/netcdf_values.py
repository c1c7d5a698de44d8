"""A netCDF variable's values, masked as the netCDF4 library masks them.

xarray applies only `_FillValue` and `missing_value`. The rest is applied here, to a file and to a
Dataset in memory alike, from what xarray keeps of the stored form.
"""

import numpy as np
import pandas as pd
import xarray as xr

from scevae_cli.data.series import Array
from scevae_cli.data.values import Column
from scevae_cli.errors import UserError


def load(variable: xr.Variable | xr.DataArray) -> np.ndarray:
    try:
        return variable.values
    except (OSError, RuntimeError) as error:
        file = variable.encoding.get("source", "the file")
        raise UserError(f"cannot read {file} ({error}); check that it is complete") from error


def as_column(variable: xr.DataArray, file: str) -> Column:
    data = load(variable).ravel()
    cells = pd.Series(data, np.arange(len(data)) + 1, dtype=object if data.dtype == "O" else None)
    if data.dtype.kind in "SO":
        cells = cells.map(lambda x: x.decode(errors="replace") if isinstance(x, bytes) else x)
    return Column(cells, str(variable.name), file)


def masked(variable: xr.Variable | xr.DataArray) -> Array:
    """With NaN in unwritten cells and outside the valid range."""
    data, facts = load(variable).astype(float), variable.encoding | variable.attrs
    stored = np.dtype(variable.encoding.get("dtype", variable.dtype))
    scale, offset = (
        float(np.ravel(variable.encoding.get(key, default))[0])
        for key, default in (("scale_factor", 1), ("add_offset", 0))
    )
    is_packed = (scale, offset) != (1, 0)
    packed = (data - offset) / scale if is_packed else data
    packed = np.round(packed) if is_packed and stored.kind in "iu" else packed
    unsigned = stored.kind == "i" and variable.encoding.get("_Unsigned") == "true"

    def stated(key: str) -> Array:
        numbers = np.ravel(facts.get(key, []))
        numbers = numbers if numbers.dtype.kind in "iuf" else np.empty(0)
        if stored.kind == "f":
            return numbers.astype(stored).astype(float)
        return numbers.astype(float) % 256.0**stored.itemsize if unsigned else numbers

    fills = list(stated("missing_value"))
    numeric = stored.kind in "iuf" and stored.itemsize > 1  # a byte has no value to spare
    if numeric and "dtype" in variable.encoding and "_FillValue" not in facts:
        from netCDF4 import default_fillvals  # slow to import, and of no use for a table

        fills.append(np.array(default_fillvals[stored.str[1:]], stored))
    invalid = np.isin(packed, np.array(fills, float))
    limits = [stated("valid_min"), stated("valid_max")]
    if len(both := stated("valid_range")) == 2:
        limits = [both[:1], both[1:]]
    # CF asks for packed limits. NCEP's reanalyses state theirs unpacked, which their type shows.
    unpacked = False
    if is_packed and stored.kind in "iu" and any(x.dtype.kind == "f" and len(x) for x in limits):
        given, room = np.concatenate(limits), np.iinfo(stored)
        reach = 1.01 * abs(scale) * max(room.max, -room.min)
        fits = (np.abs(given - offset) <= reach).all() or (given % 1).any()
        unpacked = not unsigned and bool(fits or (np.abs(given) > room.max).any())
    for limit, beyond in zip(limits, (np.less, np.greater), strict=True):
        if len(limit):
            invalid |= beyond(data if unpacked else packed, limit[0])
    return np.where(invalid, np.nan, data)
