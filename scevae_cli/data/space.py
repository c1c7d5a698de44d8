"""The cells of a grid or the stations of a network, and the area that each stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from scevae_cli.data import areas
from scevae_cli.data.series import Array, Mask
from scevae_cli.errors import UserError, require

LATITUDE = r"lat|lats|latitude|nav_lat|xlat"
LONGITUDE = r"lon|lons|long|lng|longitude|nav_lon|xlong"
STATION = r"(station|site)([_ ]?(id|name|code))?"
NOT_SPACE = (
    r"p?lev(el)?s?\d*|.*_level|pressure|depth|height|altitude|z|isobaric.*|bottom_top.*"
    r"|member.*|number|ens.*|realization|expver|model|scenario|variable|month|hour|step"
)
MAX_CELLS = 10_000_000

# Dimensions, values and attributes, as xarray takes them.
Coordinate = tuple[tuple[str, ...], np.ndarray, dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Space:
    """Cells are numbered along the flattened dimensions, the last one running fastest."""

    sizes: dict[str, int]
    coords: dict[str, Coordinate]
    latitude: str | None = None  # keys of `coords`
    longitude: str | None = None
    label: str | None = None  # the coordinate that names the stations
    measure: Array | None = None  # (cell,) areas, where the file states them
    bounds: tuple[Array | None, Array | None] = (None, None)  # of latitude and longitude

    def __post_init__(self) -> None:
        require(
            self.size <= MAX_CELLS,
            f"the grid has {self.size:,} cells, past the limit of {MAX_CELLS:,}; cut out a region",
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def _spread(self, name: str, values: np.ndarray | None = None) -> np.ndarray:
        """A coordinate, or other values along it, for every cell."""
        dims, own, _ = self.coords[name]
        return (
            xr.Variable(dims, own if values is None else values).set_dims(self.sizes).data.ravel()
        )

    def inside(self, region: list[float] | None) -> Mask:
        if region is None:
            return np.ones(self.size, bool)
        if not (self.latitude and self.longitude):
            raise UserError("dataset.region needs latitudes and longitudes; the data have none")
        south, north, west, east = region
        latitude, longitude = self._spread(self.latitude), self._spread(self.longitude)
        margin = 1e-4  # coordinates are often stored in single precision
        width = 360 if east - west >= 360 else (east - west) % 360
        inside = (latitude >= south - margin) & (latitude <= north + margin)
        inside &= (longitude.astype(float) - west + margin) % 360 <= width + 2 * margin
        require(
            inside.any(),
            f"dataset.region={region} holds no cell; give [south,north,west,east] within latitudes "
            f"{np.nanmin(latitude):g} to {np.nanmax(latitude):g} and longitudes "
            f"{np.nanmin(longitude):g} to {np.nanmax(longitude):g}",
        )
        return inside

    @cached_property
    def areas(self) -> Array | None:
        """Relative areas, or None for stations, which count alike."""
        if self.measure is not None or not self.latitude:
            return self.measure
        dims, latitude, _ = self.coords[self.latitude]
        other_dims, longitude, _ = self.coords.get(self.longitude or "", ((), np.empty(0), {}))
        north, east = self.bounds
        if dims == other_dims:
            if north is not None and east is not None and north.shape[-1] > 2:
                return self._spread(self.latitude, areas.polygons(north, east))
            if len(dims) == 2 and min(latitude.shape) > 1:
                return self._spread(self.latitude, areas.curvilinear(latitude, longitude))
        if len(dims) != 1 or dims == other_dims:
            return None
        found = self._spread(self.latitude, areas.bands(latitude, north))
        if self.longitude and len(other_dims) == 1:
            found = found * self._spread(self.longitude, areas.widths(longitude, east))
        return found

    def weights(self, region: list[float] | None) -> Array:
        return np.where(self.inside(region), 1.0 if self.areas is None else self.areas, 0.0)

    def describe_mean(self, region: list[float] | None, plain: bool = False) -> str:
        if (places := self.inside(region).sum()) == 1:
            return "Used the one place in the region."
        how = "which count alike" if self.areas is None else "weighted by area"
        gaps = (
            "at each step, of those that have a value"
            if plain
            else "one that lacks a value counts with its usual departure from the others"
        )
        return f"Mean of {places:,} places ({' by '.join(self.sizes)}), {how}: {gaps}."

    def is_like(self, other: "Space") -> bool:
        """Whether it has the same cells in the same order."""
        return (
            self.sizes == other.sizes and (self.positions_of(other) == np.arange(self.size)).all()
        )

    def positions_of(self, other: "Space") -> np.ndarray:
        """Where each of the other's cells is here, whatever the order or longitude convention."""
        if other is self:
            return np.arange(self.size)
        by_place = all(s.latitude and s.longitude for s in (self, other))
        ours, theirs = self._keys(by_place), other._keys(by_place)
        if ours.equals(theirs):
            return np.arange(self.size)
        if ours.nlevels != theirs.nlevels or not ours.is_unique:
            return np.full(other.size, -1)
        return ours.get_indexer(theirs)

    def _keys(self, by_place: bool) -> pd.MultiIndex:
        if by_place:
            latitude, longitude = (
                np.round(self._spread(str(name)).astype(float), 3)
                for name in (self.latitude, self.longitude)
            )
            return pd.MultiIndex.from_arrays([latitude, np.round(longitude % 360, 3)])
        if self.label:
            return pd.MultiIndex.from_arrays([self._spread(self.label).astype(str)])
        counted = dict(zip(self.sizes, np.indices(self.shape), strict=True))
        return pd.MultiIndex.from_arrays(
            [
                self._spread(dim) if dim in self.coords else counted[dim].ravel()
                for dim in sorted(self.sizes)
            ]
        )
