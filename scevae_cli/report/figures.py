"""The figures of one run. Call them inside `plotting.style()`."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from scevae_cli.data.series import Array
from scevae_cli.effects.result import Interval, Label, Metrics, Result
from scevae_cli.report import words
from scevae_cli.report.plotting import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    MAX_POINTS,
    ORANGE,
    band,
    bin_starts,
    legend_above,
    panels,
    thin,
    zero_line,
)
from scevae_cli.report.table import printable

CLOSE_UP = 100  # steps in Figure 3: the paper's test period
MAX_LATENTS, MAX_PLACEBOS = 5, 16


def _label(variable: Label, width: int = 30) -> str:
    text = variable["name"] + (f" ({variable['units']})" if variable["units"] else "")
    return textwrap.fill(printable(text), width, max_lines=2, placeholder="…")


def _time_axis(ax: Axes, time: np.ndarray) -> np.ndarray:
    """Set up the horizontal axis, and return the positions of the steps on it."""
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


def _intervals(ax: Axes, intervals: Sequence[Interval], colours: Sequence[str]) -> None:
    """One to a row, from the top. A hollow point has no finite bounds."""
    ax.axvline(0, color=GREY, linewidth=0.6)
    for row, (interval, colour) in enumerate(zip(intervals, colours, strict=True)):
        estimate, lower, upper = np.array(
            [interval["estimate"], interval["lower"], interval["upper"]], dtype=float
        )
        ax.plot([lower, upper], [row, row], color=colour, linewidth=2)
        bounded = np.isfinite(lower + upper)
        ax.plot(estimate, row, "o", color=colour, markerfacecolor=colour if bounded else "white")
    ax.set(ylim=(len(intervals) - 0.4, -0.6), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)


def comparison(metrics: Metrics) -> Figure:
    figure, axes = panels(2, height=1.7, left=1.7)
    names, effects = zip(*words.estimates(metrics), strict=True)
    for ax, part in zip(axes, ("immediate", "total"), strict=True):
        _intervals(ax, [effect[part] for effect in effects], (BLUE, GREY, GREY))
        ax.set(title=f"{part.capitalize()} effect")
    axes[0].set_yticks(range(3), names)
    figure.supxlabel(printable(metrics["effect_unit"]), x=0.58, y=0.02, fontsize=9)
    return figure


def placebos(metrics: Metrics) -> Figure:
    """The largest of the effects that should be none, under the estimate."""
    found = sorted(metrics["placebos"], key=lambda p: -abs(p["effect"]["estimate"] or 0))
    found = found[:MAX_PLACEBOS]
    pairs = [(metrics["cause"]["name"], "outcome"), *((p["proxy"], p["target"]) for p in found)]
    labels: Any = metrics
    names = [f"{_short(source)} on {_short(labels[target]['name'])}" for source, target in pairs]
    figure, (ax,) = panels(height=0.9 + 0.2 * len(names), left=3)
    _intervals(
        ax,
        [metrics["effect_standardised"]["immediate"], *(placebo["effect"] for placebo in found)],
        [BLUE, *(ORANGE if placebo["acts"] else GREY for placebo in found)],
    )
    ax.set_yticks(range(len(names)), names)
    ax.set(title="The estimate and its placebos", xlabel="Standardised immediate effect")
    return figure


def _short(name: str, most: int = 18) -> str:
    return printable(name if len(name) <= most else f"{name[: most - 1]}…")


def responses(result: Result) -> Figure:
    figure, (impulse, dose) = panels(2, height=2.8)
    arrays, metrics = result.arrays, result.metrics
    for ax, name, axis in ((impulse, "impulse_response", "lag"), (dose, "dose_response", "dose")):
        x = arrays[axis].values
        zero_line(ax)
        band(ax, x, arrays[f"{name}_lower"].values, arrays[f"{name}_upper"].values, BLUE)
        ax.plot(x, arrays[name].values, color=BLUE, marker="." if axis == "lag" else "")
    unit = textwrap.fill(printable(metrics["effect_unit"]), 34, max_lines=2, placeholder="…")
    impulse.set(title="Impulse response", xlabel="Steps after the change", ylabel=unit)
    dose.set(
        title="Dose response",
        xlabel=_label(metrics["cause"], 60),
        ylabel="Change in " + _label(metrics["outcome"], 24),
    )
    rug = np.nanquantile(arrays["cause"].values, np.linspace(0.01, 0.99, 50))
    dose.plot(rug, np.full(len(rug), 0.02), "|", color=GREY, transform=dose.get_xaxis_transform())
    return figure


def close_up(arrays: xr.Dataset) -> xr.Dataset:
    """The last steps up to the last one that the estimate is about and whose outcome is known."""
    end = np.flatnonzero(arrays["selected"].values * np.isfinite(arrays["effect"].values))[-1] + 1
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
        x = _time_axis(ax, arrays["time"].values)
        _line(ax, x, arrays[known].values, BLUE, known_label)
        _line(ax, x, arrays[estimated].values, ORANGE, "estimated")
        ax.set(title=title, xlabel="Time")
        legend_above(ax)
    axes[0].set_ylabel(_label(result.metrics["outcome"]))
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
    time = arrays["time"].values[bin_starts(arrays.sizes["time"])]
    x = _time_axis(cause, time)
    _line(cause, x, arrays["intervention"].values, ORANGE, "intervention")
    _line(cause, x, arrays["cause"].values, BLUE, "observed")
    cause.set(title="Cause", ylabel=_label(result.metrics["cause"], 18))
    legend_above(cause)
    _time_axis(ite, time)
    zero_line(ite)
    if len(time) == arrays.sizes["time"]:
        band(ite, x, arrays["ite_lower"].values, arrays["ite_upper"].values, GREEN)
    _line(ite, x, arrays["ite"].values, GREEN)
    ite.set(
        title="Effect at each step (ITE)",
        xlabel="Time",
        ylabel=_label(result.metrics["outcome"], 18),
    )
    return figure


def confounder(arrays: xr.Dataset) -> Figure:
    figure, (ax,) = panels(height=2.1)
    x = _time_axis(ax, arrays["time"].values[bin_starts(arrays.sizes["time"])])
    paths = arrays["confounder"].transpose("latent", "time").values
    for index, path in enumerate(paths[:MAX_LATENTS]):
        _line(ax, x, path, COLOURS[index], f"dimension {index + 1}")
    ax.set(title="Inferred confounder", xlabel="Time", ylabel="Arbitrary units")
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


def training(arrays: xr.Dataset) -> Figure:
    figure, (ax,) = panels(height=2.6)
    draw_training(ax, arrays)
    return figure
