"""The areas of a grid's cells on the unit sphere, from their bounds or else their centres."""

import numpy as np

from scevae_cli.data.series import Array


def bands(centres: np.ndarray, bounds: Array | None) -> Array:
    """Of rows of latitude, for each radian of longitude."""
    if bounds is not None:
        return np.abs(np.diff(np.sin(np.radians(bounds.clip(-90, 90))))[:, 0])
    latitude = np.radians(centres.astype(float))
    return np.cos(latitude).clip(0) * _spacing(latitude)


def widths(centres: np.ndarray, bounds: Array | None) -> Array:
    """Of columns of longitude. Bounds may lie on either side of the date line."""
    if bounds is None:
        return _spacing(centres.astype(float))
    span = np.abs(np.diff(bounds)[:, 0])
    return np.where((span > 180) & (len(span) > 2), 360 - span, span)


def _spacing(centres: Array) -> Array:
    """Half the distance between a cell's neighbours, unless one lies across a break in the grid."""
    order = np.argsort(centres)
    gaps = np.diff(centres[order])
    if len(gaps) == 0:
        return np.ones(1)
    sides = np.stack([np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]])
    usual = np.quantile(gaps, 0.5, method="lower")  # of two gaps, one may be the break
    sides = np.where(sides > 4 * usual, usual, sides)
    return sides.mean(axis=0)[np.argsort(order)]


def _points(latitude: np.ndarray, longitude: np.ndarray) -> Array:
    """(..., 3), and no numbers where the position is not on the globe."""
    real = (np.abs(latitude) <= 90.001) & (np.abs(longitude) <= 720)
    north, east = (
        np.radians(np.where(real, x, np.nan), dtype=float) for x in (latitude, longitude)
    )
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], -1)


def polygons(latitudes: Array, longitudes: Array) -> Array:
    """From (..., corner) bounds, as fans of triangles (Van Oosterom and Strackee, 1983)."""
    corners = _points(latitudes, longitudes)
    a, b, c = corners[..., :1, :], corners[..., 1:-1, :], corners[..., 2:, :]
    volume = np.vecdot(a, np.cross(b, c))
    angles = 2 * np.arctan2(volume, 1 + np.vecdot(a, b) + np.vecdot(b, c) + np.vecdot(c, a))
    return np.abs(np.nansum(angles, axis=-1))


def curvilinear(latitude: np.ndarray, longitude: np.ndarray) -> Array:
    """A cell spans the parallelogram of the steps to its neighbours.

    Ocean models give their land a placeholder position, such as (0, 0). A step to such a cell is
    far longer than the grid's other steps, and is not used.
    """
    points, sides = _points(latitude, longitude), []
    for axis in (0, 1):
        steps = np.diff(points, axis=axis, prepend=np.nan, append=np.nan)
        lengths = np.linalg.norm(steps, axis=-1, keepdims=True)
        usual = np.median(lengths[lengths > 1e-12]) if (lengths > 1e-12).any() else 0
        lengths[~(lengths <= 10 * usual)] = np.inf
        (back, forth), (behind, ahead) = (
            (np.delete(x, -1, axis), np.delete(x, 0, axis)) for x in (steps, lengths)
        )
        side = np.where(behind > 2 * ahead, forth, (back + forth) / 2)
        side = np.where(ahead > 2 * behind, back, side)
        sides.append(np.where(np.isinf(np.minimum(behind, ahead)), np.nan, side))
    areas = np.linalg.norm(np.cross(sides[0], sides[1]), axis=-1)
    typical = np.median(areas[areas > 0]) if (areas > 0).any() else 1
    areas = np.where(np.isnan(areas), typical, areas)  # no neighbour to measure it by
    return np.where(np.isnan(points[..., 0]), 0, areas)
