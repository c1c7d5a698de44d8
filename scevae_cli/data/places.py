"""The place of each row of a table: by its station, its position or its file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from scevae_cli.data import values
from scevae_cli.data.file_settings import Settings
from scevae_cli.data.series import Array
from scevae_cli.data.space import Coordinate, Space
from scevae_cli.data.values import Column

Places = tuple[Space | None, np.ndarray]  # and each row's cell


def of_rows(station: Column | None, position: Sequence[Column], settings: Settings) -> Places:
    """A grid where latitudes and longitudes fill one, and else a list of stations."""
    degrees = {column.name: _degrees(column, settings) for column in position}
    latitude, longitude = degrees or (None, None)
    units = dict(zip(degrees, ("degrees_north", "degrees_east"), strict=False))
    cells = np.zeros(len((station or position[0]).cells), np.int64)
    coords: dict[str, Coordinate] = {}
    for name, column in degrees.items():
        distinct, inverse = np.unique(column, return_inverse=True)
        cells = cells * len(distinct) + inverse
        coords[name] = ((name,), distinct, {"units": units[name]})
    if degrees and not (station and settings.station):
        sizes = {name: len(coordinate[1]) for name, coordinate in coords.items()}
        number = len(pd.unique(cells))
        filled = number / np.prod(list(sizes.values()))
        scattered = number == min(sizes.values())  # no two share a latitude or a longitude
        if filled > (0.75 if station else 0.2) and not (scattered and (station or number > 1)):
            return Space(sizes, coords, latitude, longitude), cells
    if station:
        text = values.as_text(station.cells)
        station.require(text != "", "names no station; correct that row")
        cells, labels = pd.factorize(text, sort=True)
    _, first, cells = np.unique(cells, return_index=True, return_inverse=True)
    dim = station.name if station else "station"
    coords = {name: ((dim,), degrees[name][first], {"units": units[name]}) for name in degrees}
    coords[dim] = ((dim,), labels.to_numpy(str) if station else np.arange(len(first)), {})
    return Space({dim: len(first)}, coords, latitude, longitude, dim if station else None), cells


def _degrees(column: Column, settings: Settings) -> Array:
    degrees = values.numbers(column, settings)
    column.require(np.abs(degrees) <= 360, "is not a position in degrees; correct that row")
    return degrees


def settled(found: Places, index: pd.Index, ticks: np.ndarray, settings: Settings) -> Places:
    """The files as the places, if they are; and no places at all where there is only one."""
    space, _ = found
    several = space is not None and space.size > 1
    if isinstance(index, pd.MultiIndex):
        files, parts = list(index.levels[0]), index.codes[0].astype(np.int64)
        asked = settings.station == "file" and not (space and space.label == "file")
        if asked or not (several or settings.space == "mean" or _in_turn(parts, ticks)):
            stems = [Path(file).stem for file in files]
            names = np.array(stems if len(set(stems)) == len(stems) else files)
            return Space(
                {"file": len(files)}, {"file": (("file",), names, {})}, label="file"
            ), parts
    return found if several or (settings.region and settings.space == "mean") else (None, found[1])


def _in_turn(parts: np.ndarray, ticks: np.ndarray) -> bool:
    """Whether the files divide a record into periods, each beginning where the last one ends."""
    spans = pd.Series(ticks).groupby(parts).agg(["min", "max"])
    ends = spans.groupby("min")["max"].max()
    starts, steps = ends.index.to_numpy(), np.diff(np.unique(ticks))
    if len(ends) == 1:
        return False
    slack = np.maximum(1.5 * np.median(steps), 0.1 * (ends.to_numpy() - starts))
    return bool((np.abs(starts[1:] - ends.to_numpy()[:-1]) <= slack[:-1]).all())
