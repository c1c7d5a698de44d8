"""The maps of a field: on a grid, at stations, or along one axis where there are no places."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from scevae_cli.data.series import Array, Mask
from scevae_cli.effects.field import ESTIMATES, STATES, VERDICTS, MapMetrics, flag_of, is_in
from scevae_cli.report.map_words import state_name
from scevae_cli.report.plotting import (
    BLUE,
    COLOURS,
    GREEN,
    ORANGE,
    Drawing,
    shortened,
    told_apart,
    unit_label,
    widest,
)

BLANK = "#c9cdd1"  # cells without an estimate
STATE_COLOURS = (GREEN, ORANGE, COLOURS[4], COLOURS[5], "#000000", BLANK, COLOURS[3])
PANEL_WIDTH = 3.65  # inches
MOST_DOTS = 80  # along an axis; a finer grid is dotted at every few cells
MOST_LABELS = 30


def unwrapped(longitude: Array) -> Array:
    """Longitudes with the widest gap at the edge, so that a region is drawn in one piece."""
    distinct = np.unique(longitude[np.isfinite(longitude)])
    gaps = np.diff(distinct, append=distinct[0] + 360)
    if gaps.max() < 1.5 * gaps[-1]:
        return longitude
    return np.where(longitude <= distinct[gaps.argmax()], longitude + 360, longitude)


class Canvas:
    """Where each cell of the region is drawn."""

    def __init__(self, maps: xr.Dataset) -> None:
        codes = maps["verdict_code"]
        self.shown = ~is_in(maps, "outside").values
        places = {c.attrs.get("standard_name"): c for c in codes.coords.values()}
        self.geographic = {"latitude", "longitude"} <= places.keys()
        self.labels: list[str] = []
        if self.geographic:
            axes = [places["longitude"], places["latitude"]]
        elif codes.ndim == 2 and all(codes[dim].dtype.kind in "iuf" for dim in codes.dims):
            axes = [codes[dim] for dim in reversed(codes.dims)]
        else:
            self._in_a_row(codes)
            return
        self.names = [shortened(str(axis.name), 20) for axis in axes]
        axes_dims = [axis.dims for axis in axes]
        self.gridded = codes.ndim == 2 and len({*axes_dims}) == 2 == len(sum(axes_dims, ()))
        spread = [a.variable.set_dims(dict(codes.sizes)).values.astype(float) for a in axes]
        self.shown &= np.isfinite(spread).all(axis=0)
        self.x, self.y = (values[self.shown] for values in spread)
        if self.geographic:
            self.x = unwrapped(self.x)

    def _in_a_row(self, codes: xr.DataArray) -> None:
        self.gridded, self.names = True, [shortened(" by ".join(map(str, codes.dims)), 40), ""]
        self.x = np.arange(self.shown.sum(), dtype=float)
        self.y = np.zeros_like(self.x)
        if codes.ndim == 1 and len(self.x) <= MOST_LABELS:
            self.labels = told_apart(list(map(str, codes[codes.dims[0]].values)), 14)

    @property
    def height(self) -> float:
        """Of a panel in inches, so that a degree is about as long either way."""
        width, height = np.ptp(self.x), np.ptp(self.y)
        return float(np.clip(PANEL_WIDTH * height / (width or 1), 1.2, PANEL_WIDTH))

    @property
    def foot(self) -> float:
        """The inches that the horizontal axis' labels take."""
        return max(0.42, 0.25 + 0.71 * widest(self.labels or [""], 6))

    def paint(self, ax: Axes, values: Array, **colours: Any) -> None:
        values = values[self.shown]
        if self.gridded:
            (xs, column), (ys, row) = (np.unique(a, return_inverse=True) for a in (self.x, self.y))
            image = np.full((len(ys), len(xs)), np.nan)
            image[row, column] = values
            ax.pcolormesh(_edges(xs), _edges(ys), image, rasterized=True, **colours)
        else:
            size = self._spacing**2
            ax.scatter(self.x, self.y, size, values, linewidths=0, rasterized=True, **colours)
            ax.margins(0.06)
        ax.set_facecolor(BLANK)
        self._label(ax)

    def dot(self, ax: Axes, flags: Mask) -> None:
        marked = flags[self.shown]
        if self.gridded:
            for axis in (self.x, self.y):
                rank = np.unique(axis, return_inverse=True)[1]
                marked &= rank % (rank.max() // MOST_DOTS + 1) == 0
        size = np.clip(self._spacing / 3, 0.8, 4) ** 2
        style: Any = {"edgecolors": "white", "linewidths": size**0.5 / 8, "rasterized": True}
        ax.scatter(self.x[marked], self.y[marked], size, "black", **style)

    @property
    def _spacing(self) -> float:
        """Between neighbouring cells, in points."""
        return min(72 * np.sqrt(PANEL_WIDTH * self.height / len(self.x)), 12)

    def _label(self, ax: Axes) -> None:
        ax.spines[:].set_visible(True)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 3, 5, 10]))
        if self.geographic:
            ax.xaxis.set_major_formatter(lambda x, _: _degrees((x + 180) % 360 - 180, "WE"))
            ax.yaxis.set_major_formatter(lambda y, _: _degrees(y, "SN"))
        elif self.labels:
            ax.set_xticks(self.x, self.labels, rotation=45, ha="right", fontsize=6)
        else:
            ax.set(xlabel=self.names[0], ylabel=self.names[1])
        if not self.names[1]:
            ax.set_yticks([])


def _edges(centres: Array) -> Array:
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    inner = centres[:-1] + halves[: len(centres) - 1]
    return np.r_[centres[0] - halves[0], inner, centres[-1] + halves[-1]]


def _degrees(value: float, sides: str) -> str:
    return f"{abs(value):g}°{sides[int(value > 0)] if value % 180 else ''}"


def _pair(canvas: Canvas) -> tuple[Figure, list[Axes]]:
    """Two panels, with room below them for a key."""
    below, above = canvas.foot + 0.63, 0.3
    height = canvas.height + below + above
    figure = Drawing(figsize=(9, height), dpi=200)
    boxes = [(x / 9, below / height, PANEL_WIDTH / 9, canvas.height / height) for x in (0.62, 5.05)]
    return figure, [figure.add_axes(box) for box in boxes]


def beside_unadjusted(maps: xr.Dataset, metrics: MapMetrics, span: str) -> Figure:
    """The total or immediate effect and its unadjusted twin, on one colour scale."""
    canvas, names = Canvas(maps), [f"effect_{span}", f"unadjusted_{span}"]
    figure, axes = _pair(canvas)
    # A few wild cells must not take the whole scale.
    limit = np.nanmax([np.nanquantile(np.abs(maps[name]), 0.98) for name in names]) or 1.0
    colours: Any = {"cmap": "RdBu_r", "norm": Normalize(-limit, limit)}
    claim = "" if metrics["cells_bounded"] else ": a guess, nothing is claimed"
    for ax, name, remark in zip(axes, names, (claim, ", unadjusted"), strict=True):
        canvas.paint(ax, maps[name].values, **colours)
        canvas.dot(ax, maps[flag_of(name)].values)
        ax.set_title(ESTIMATES[name].capitalize() + remark)
    height = figure.get_figheight()
    key = figure.add_axes((0.3, 0.45 / height, 0.45, 0.11 / height))
    label = unit_label(metrics["effect_unit"], (metrics["cause"], metrics["outcome"]), 95)
    figure.colorbar(
        ScalarMappable(**colours), key, orientation="horizontal", extend="both", label=label
    )
    return figure


def significance_and_verdict(maps: xr.Dataset) -> Figure:
    canvas = Canvas(maps)
    figure, (left, right) = _pair(canvas)
    significant, total = maps["significant"].values, maps["effect_total"].values
    tested, estimated = maps["effect_total_p_value"].notnull().values, is_in(maps, *VERDICTS).values
    findings = {
        "positive": (significant & (total > 0), "#b2182b"),
        "negative": (significant & (total < 0), BLUE),
        "not significant": (tested & ~significant, "#ffffff"),
        "no interval, so no claim": (estimated & ~tested, "#f3e3b8"),
    }
    _classes(canvas, left, "Significance of the total effect", findings)
    states = {
        state_name(state): (is_in(maps, state).values, colour)
        for state, colour in zip(STATES, STATE_COLOURS, strict=False)  # all but "outside"
    }
    _classes(canvas, right, "Verdict", states)
    return figure


def _classes(canvas: Canvas, ax: Axes, title: str, classes: Mapping[str, tuple[Mask, str]]) -> None:
    masks, colours = zip(*classes.values(), strict=True)
    values = np.select(masks, range(len(masks)), np.nan)
    canvas.paint(ax, values, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(masks) - 0.5)
    keys = [
        Patch(facecolor=colour, edgecolor="black", linewidth=0.4, label=f"{name} ({mask.sum():,})")
        for name, (mask, colour) in classes.items()
        if mask.any()
    ]
    under = (0.5, -canvas.foot / canvas.height)
    ax.legend(handles=keys, loc="upper center", bbox_to_anchor=under, ncols=2, borderaxespad=0)
    ax.set_title(title)
