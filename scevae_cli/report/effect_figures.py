"""The figures of one run's effects. Call them inside `plotting.style()`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from scevae_cli.effects.result import Interval, Metrics, Result
from scevae_cli.report import effect_words, place_words, words
from scevae_cli.report.plotting import (
    BLUE,
    GREY,
    ORANGE,
    axis_label,
    band,
    panels,
    shortened,
    tick_label,
    told_apart,
    unit_label,
    widest,
    wrapped,
    zero_line,
)

MAX_PLACEBOS, MAX_PLACES = 16, 50
LAG_LABEL = "Lag (steps)"


def _intervals(
    ax: Axes, intervals: Sequence[Interval], colours: Sequence[str], none: float = 0
) -> None:
    """One to a row, from the top. A hollow point has no finite bounds."""
    ax.axvline(none, color=GREY, linewidth=0.6)
    for row, (interval, colour) in enumerate(zip(intervals, colours, strict=True)):
        estimate, lower, upper = np.array(
            [interval["estimate"], interval["lower"], interval["upper"]], dtype=float
        )
        ax.plot([lower, upper], [row, row], color=colour, linewidth=2)
        bounded = np.isfinite(lower + upper)
        ax.plot(estimate, row, "o", color=colour, markerfacecolor=colour if bounded else "white")
    ax.set(ylim=(len(intervals) - 0.4, -0.6), yticks=[])
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(tick_label)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)


def _unit(metrics: Metrics, unit: str, most: int) -> str:
    return unit_label(unit, (metrics["cause"], metrics["outcome"]), most)


def forest(metrics: Metrics, rows: Sequence[effect_words.Stated], colours: Sequence[str]) -> Figure:
    spans = ("immediate", "total") if metrics["horizon"] else ("immediate",)
    height = 1.1 + 0.22 * len(rows)
    names = told_apart([row.name for row in rows], 23)
    figure, axes = panels(
        len(spans), height=height, left=widest(names) + 0.3, right=0.35, bottom=0.55
    )
    for ax, span in zip(axes, spans, strict=True):
        effects: Any = [row.effect for row in rows]
        _intervals(ax, [e[span] for e in effects], colours, bool(effect_words.ratio_name(metrics)))
        ax.set(title=f"{span.capitalize()} effect")
    axes[0].set_yticks(range(len(rows)), names)
    figure.supxlabel(_unit(metrics, rows[0].unit, 95), x=0.55, y=0.04 / height, fontsize=9)
    return figure


def comparison(result: Result) -> Figure:
    return forest(result.metrics, effect_words.estimates(result.metrics), (BLUE, GREY, GREY))


def groups(result: Result) -> Figure:
    rows = effect_words.groups(result.metrics)
    return forest(result.metrics, rows, [BLUE] * len(rows))


def places(result: Result) -> Figure:
    """A forest plot. Of many places, it has an even sample in the order of their effects."""
    metrics = result.metrics
    rows = [
        row
        for row, p in zip(place_words.places(metrics), metrics["places"], strict=True)
        if p["weight"]
    ]
    rows.sort(key=lambda row: row.effect["total"]["estimate"] or 0)
    rows = [rows[i] for i in np.linspace(0, len(rows) - 1, min(len(rows), MAX_PLACES)).astype(int)]
    summary = [effect_words.stated(metrics, "Pooled"), place_words.prediction(metrics)]
    return forest(metrics, rows + summary, [GREY] * len(rows) + [BLUE, ORANGE])


def placebos(result: Result) -> Figure:
    """The largest of the effects that should be none, under the estimate."""
    metrics = result.metrics
    found = sorted(words.placebos(metrics), key=lambda p: -abs(p["effect"]["estimate"] or 0))
    found = found[:MAX_PLACEBOS]
    pairs = [(metrics["cause"]["name"], "outcome"), *((p["proxy"], p["target"]) for p in found)]
    labels: Any = metrics
    sources = told_apart([source for source, _ in pairs], 18)
    targets = told_apart([labels[target]["name"] for _, target in pairs], 18)
    names = [f"{source} on {target}" for source, target in zip(sources, targets, strict=True)]
    figure, (ax,) = panels(height=0.9 + 0.2 * len(names), left=widest(names) + 0.3)
    _intervals(
        ax,
        [metrics["effect_standardised"]["immediate"], *(placebo["effect"] for placebo in found)],
        [BLUE, *(ORANGE if placebo["acts"] else GREY for placebo in found)],
    )
    ax.set_yticks(range(len(names)), names)
    ax.set(title="The estimate and its placebos", xlabel="Standardised immediate effect")
    return figure


def _curve(ax: Axes, arrays: xr.Dataset, name: str, colour: str = BLUE, label: str = "") -> None:
    (axis,) = arrays[name].dims
    x, (middle, lower, upper) = (
        arrays[axis].values,
        (arrays[name + end].values for end in ("", "_lower", "_upper")),
    )
    if len(x) > 2:
        band(ax, x, lower, upper, colour)
        ax.plot(
            x,
            middle,
            color=colour,
            marker="." if len(x) < 50 and axis == "lag" else "",
            label=label,
        )
    else:  # a band between two levels would stand for values that do not exist
        ax.vlines(x, lower, upper, color=colour)
        ax.plot(x, middle, "o", color=colour, label=label)
    if axis == "lag":
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def _dose_axis(ax: Axes, result: Result) -> None:
    """With as many ticks as their labels leave room for."""
    ends = MaxNLocator(6).tick_values(*result.arrays["dose"].values[[0, -1]])
    count = int(ax.get_position().width * 9 / (widest(map(tick_label, ends)) + 0.3))
    ax.xaxis.set_major_locator(MaxNLocator(min(count, 6), steps=[1, 2, 5, 10]))
    ax.set_xlabel(axis_label(result.metrics["cause"], 40))


def _dose_name(metrics: Metrics, dose: float) -> str:
    """The units give way to the number."""
    number, _, units = effect_words.dose(metrics, dose).partition(" ")
    return f"at {number} {shortened(units, 14)}".strip()


def _scale(result: Result) -> tuple[str, float, str]:
    """How the curves' variables end, their value for no effect, and their axis' label."""
    if kind := result.metrics.get("ratio_name"):
        return "ratio", 1, kind.capitalize()
    name = axis_label(result.metrics["outcome"], 29)
    return "response", 0, "Change in" + (" " if len(name) <= 22 else "\n") + name


def responses(result: Result) -> Figure:
    figure, (dose, impulse) = panels(2, height=3, left=1.35, right=0.3, bottom=0.7, between=0.45)
    arrays, metrics, (scale, none, label) = result.arrays, result.metrics, _scale(result)
    zero_line(dose, none)
    _curve(dose, arrays, f"dose_{scale}")
    dose.set(title="Dose response", ylabel=label)
    _dose_axis(dose, result)
    if metrics.get("reference") is not None:
        dose.axvline(metrics["reference"] or 0, color=GREY, linewidth=0.6, linestyle=":")
    if "cause" in arrays:
        rug = np.nanquantile(arrays["cause"][arrays["selected"]], np.linspace(0.01, 0.99, 50))
        dose.plot(rug, np.full(50, 0.02), "|", color=GREY, transform=dose.get_xaxis_transform())
    zero_line(impulse, none)
    _curve(impulse, arrays, f"impulse_{scale}")
    unit = f"{label} per {metrics['rise']['words']}" if none else metrics["effect_unit"]
    unit = wrapped(_unit(metrics, unit, 76), 32, 3)
    impulse.set(title="Impulse response", xlabel=LAG_LABEL, ylabel=unit)
    return figure


def surface(result: Result) -> Figure:
    """The lag curves at a low and a high dose, and the contours by dose and lag."""
    figure, (curves, contours) = panels(2, height=3, left=1.35, right=1.2, bottom=0.7)
    arrays, metrics, (scale, none, label) = result.arrays, result.metrics, _scale(result)
    zero_line(curves, none)
    for point, colour in ((metrics["doses"][0], BLUE), (metrics["doses"][-1], ORANGE)):
        name = _dose_name(metrics, point["dose"])
        _curve(curves, arrays.sel(dose=point["dose"]), f"dose_lag_{scale}", colour, name)
    curves.set(title="By lag", xlabel=LAG_LABEL, ylabel=label)
    curves.legend(loc="best")
    values = arrays[f"dose_lag_{scale}"].transpose("lag", "dose").values
    reach = float(np.abs(values - none).max()) or 1.0
    # A level is centred on no effect, so that a trace of one gets no colour.
    step = reach / 7.49
    lowest, highest = np.round((np.array([values.min(), values.max()]) - none) / step)
    levels = none + step * (np.arange(lowest, highest + 2) - 0.5)
    colours = TwoSlopeNorm(none, none - reach, none + reach)
    filled = contours.contourf(
        arrays["dose"], arrays["lag"], values, levels, cmap="RdBu_r", norm=colours
    )
    contours.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    contours.set(title="By dose and lag", ylabel=LAG_LABEL)
    _dose_axis(contours, result)
    key = contours.inset_axes((1.03, 0, 0.04, 1))
    figure.colorbar(
        filled,
        key,
        format=FuncFormatter(tick_label),
        ticks=MaxNLocator(5, steps=[1, 2, 5, 10]),
        label=label if none else "Change",
    )
    return figure
