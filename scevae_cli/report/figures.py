"""The figures of one run's paths and training. Call them inside `plotting.style()`."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from scevae_cli.data.series import Array
from scevae_cli.effects.result import Result
from scevae_cli.report.plotting import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    MAX_POINTS,
    ORANGE,
    axis_label,
    band,
    bin_starts,
    legend_above,
    panels,
    shortened,
    thin,
    told_apart,
    widest,
    zero_line,
)

CLOSE_UP = 100  # steps in Figure 3: the paper's test period
MAX_LATENTS = 5
MAX_DIVIDED = 40  # places with lines between them


def _steps_axis(ax: Axes, arrays: xr.Dataset) -> np.ndarray:
    """Set up the horizontal axis, and return the position on it of each point that is drawn."""
    drawn = bin_starts(arrays.sizes["time"])
    if "place" not in arrays.coords:
        ax.set_xlabel("Time")
        return _time_axis(ax, arrays["time"].values[drawn])
    places = arrays["place"].values
    edges = np.r_[0, np.flatnonzero(places[1:] != places[:-1]) + 1, len(places)]
    if len(edges) == 2:
        ax.set_xlabel(f"Time at {shortened(str(places[0]), 30)}")
        return _time_axis(ax, arrays["date"].values[drawn])
    # Each name stands at its place's middle, unless it would run into the one before or the edge.
    named: dict[float, str] = {}
    names, free = told_apart(list(map(str, places[edges[:-1]])), 16), -np.inf
    inch = len(places) / (ax.get_position().width * 9)
    for middle, name in zip((edges[:-1] + edges[1:] - 1) / 2, names, strict=True):
        if middle > free:
            half = (widest([name]) / 2 + 0.15) * inch
            if middle - half >= free and middle + half <= len(places) + 0.3 * inch:
                named[middle], free = name, middle + half
    ax.set_xticks(list(named), list(named.values()))
    for edge in edges[1:-1] if len(edges) <= MAX_DIVIDED else ():
        ax.axvline(edge - 0.5, color=GREY, linewidth=0.4)
    ax.set(xlim=(0, len(places) - 1), xlabel="Places, end to end")
    return drawn


def _time_axis(ax: Axes, time: np.ndarray) -> np.ndarray:
    if time.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif time.dtype.kind not in "iuf":  # such as a climate model's calendar
        ticks = np.linspace(0, len(time) - 1, 4).astype(int)
        ax.set_xticks(ticks, [str(time[tick])[:10] for tick in ticks])
        time = np.arange(len(time))
    ax.set_xlim(time[0], time[-1])
    return time


def _line(ax: Axes, x: np.ndarray, values: Array, colour: str, label: str = "") -> None:
    mean, lowest, highest = thin(values)
    if len(values) > MAX_POINTS:
        band(ax, x, lowest, highest, colour)
    ax.plot(x, mean, color=colour, linewidth=1.2 if len(x) <= 200 else 0.7, label=label)
    seen = np.pad(np.isfinite(mean), 1)
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]  # between two gaps, a line shows nothing
    if alone.any():
        ax.plot(x[alone], mean[alone], ".", color=colour, markersize=2.5)


def close_up(arrays: xr.Dataset) -> xr.Dataset:
    """The last steps up to the last one that the estimate rests on."""
    seen = arrays["selected"].values * np.isfinite(arrays["effect"].values)
    fitted = seen * np.isfinite(arrays["fitted"].values)
    end = np.flatnonzero(fitted if fitted.any() else seen)[-1] + 1
    return arrays.isel(time=slice(max(end - CLOSE_UP, 0), end))


def draw_outcomes(axes: Sequence[Axes], result: Result) -> None:
    """The paper's Figure 3: the factual outcome on the left, the counterfactual on the right."""
    arrays = close_up(result.arrays)
    simulated = "counterfactual_true" in arrays
    reference = ("counterfactual_true", "true") if simulated else ("effect", "observed")
    sides = (
        ("Factual", "effect", "observed", "fitted"),
        ("Counterfactual", *reference, "fitted_counterfactual"),
    )
    for ax, (title, known, known_label, estimated) in zip(axes, sides, strict=True):
        x = _steps_axis(ax, arrays)
        _line(ax, x, arrays[known].values, BLUE, known_label)
        _line(ax, x, arrays[estimated].values, ORANGE, "estimated")
        ax.set(title=title)
        legend_above(ax)
    axes[0].set_ylabel(axis_label(result.metrics["outcome"]))
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), max(limits))


def outcomes(result: Result) -> Figure:
    figure, axes = panels(2)
    draw_outcomes(axes, result)
    return figure


def record(result: Result) -> Figure:
    """The cause, the intervention and the ITE over the whole series."""
    figure, (cause, ite) = panels(1, 2, height=1.8)
    arrays = result.arrays
    x = _steps_axis(cause, arrays)
    _line(cause, x, arrays["intervention"].values, ORANGE, "intervention")
    _line(cause, x, arrays["cause"].values, BLUE, "observed")
    cause.set(title="Cause", xlabel="", ylabel=axis_label(result.metrics["cause"], 18))
    legend_above(cause)
    _steps_axis(ite, arrays)
    zero_line(ite)
    if len(x) == arrays.sizes["time"]:
        band(ite, x, arrays["ite_lower"].values, arrays["ite_upper"].values, GREEN)
    _line(ite, x, arrays["ite"].values, GREEN)
    ite.set(title="Effect at each step (ITE)", ylabel=axis_label(result.metrics["outcome"], 18))
    return figure


def confounder(result: Result) -> Figure:
    arrays = result.arrays
    figure, (ax,) = panels(height=2.1)
    x = _steps_axis(ax, arrays)
    paths = arrays["confounder"].transpose("latent", "time").values
    for index, path in enumerate(paths[:MAX_LATENTS]):
        _line(ax, x, path, COLOURS[index], f"dimension {index + 1}")
    ax.set(title="Inferred confounder", ylabel="Arbitrary units")
    if len(paths) > 1:
        legend_above(ax)
    return figure


def draw_training(ax: Axes, arrays: xr.Dataset) -> None:
    """The paper's Figure 5."""
    for name, label, colour in (("rmse_train", "training", BLUE), ("rmse_test", "test", ORANGE)):
        marker = "." if arrays.sizes["step"] < 20 else ""
        ax.plot(
            arrays["step"].values, arrays[name].values, color=colour, marker=marker, label=label
        )
    ax.set(xlim=(0, None), xlabel="Optimiser step", ylabel="RMSE Y (standard deviations)")
    legend_above(ax)


def training(result: Result) -> Figure:
    figure, (ax,) = panels(height=2.6)
    draw_training(ax, result.arrays)
    return figure
