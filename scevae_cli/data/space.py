"""The cells of a grid or the stations of a network, and the area that each stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scevae_cli.data.series import Array, Mask
from scevae_cli.errors import UserError, require

LATITUDE = r"lat|lats|latitude|nav_lat|xlat"
LONGITUDE = r"lon|lons|long|lng|longitude|nav_lon|xlong"
STATION = r"(station|site)([_ ]?(id|name|code))?"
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
        order = [dims.index(dim) for dim in self.sizes if dim in dims]
        shape = [size if dim in dims else 1 for dim, size in self.sizes.items()]
        arranged = (own if values is None else values).transpose(order).reshape(shape)
        return np.broadcast_to(arranged, self.shape).ravel()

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

    def areas(self) -> Array | None:
        """Relative areas, or None for stations, which count alike."""
        if not self.latitude:
            return None
        dims, degrees, _ = self.coords[self.latitude]
        latitude = np.radians(degrees.astype(float))
        if len(dims) == 2 and self.longitude and min(self.shape) > 1:
            # A curvilinear cell spans the parallelogram of the steps to its neighbours.
            north, east = (
                np.radians(self._spread(name).astype(float)).reshape(self.shape)
                for name in (self.latitude, self.longitude)
            )
            point = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
            sides = np.gradient(np.stack(point, -1), axis=(0, 1))
            return np.nan_to_num(np.linalg.norm(np.cross(*sides), axis=-1).ravel()).astype(float)
        if len(dims) != 1 or (self.longitude and self.coords[self.longitude][0] == dims):
            return None
        areas = self._spread(self.latitude, np.cos(latitude).clip(0) * _widths(latitude))
        if self.longitude and self.coords[self.longitude][1].ndim == 1:
            areas = areas * self._spread(self.longitude, _widths(self.coords[self.longitude][1]))
        return areas

    def weights(self, region: list[float] | None) -> Array:
        areas = self.areas()
        return np.where(self.inside(region), 1.0 if areas is None else areas, 0.0)

    def describe_mean(self, region: list[float] | None) -> str:
        how = "plain" if self.areas() is None else "area-weighted"
        return (
            f"Took the {how} mean over {self.inside(region).sum():,} places "
            f"({' by '.join(self.sizes)}), at each step of those that have a value."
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
        counted = dict(zip(self.sizes, np.indices(self.shape), strict=True))
        return pd.MultiIndex.from_arrays(
            [
                self._spread(dim) if dim in self.coords else counted[dim].ravel()
                for dim in sorted(self.sizes)
            ]
        )


def _widths(centres: np.ndarray) -> Array:
    """Half the distance between a cell's neighbours, unless one lies across a break in the grid."""
    order = np.argsort(centres)
    gaps = np.diff(centres[order].astype(float))
    if len(gaps) == 0:
        return np.ones(1)
    sides = np.stack([np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]])
    usual = np.median(gaps)
    sides = np.where(sides > 4 * usual, usual, sides)
    return sides.mean(axis=0)[np.argsort(order)]
