"""Plots of a sweep's results against its settings. Call them inside `plotting.style()`."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scevae_cli.report.plotting import COLOURS, MARKERS, told_apart, whole_tick_labels, widest

MAX_TICKS = 12
PANEL_WIDTH = 3.6  # inches


def _name_ticks(ax: Axes, names: Sequence[str]) -> None:
    """Side by side if they fit, and otherwise upright."""
    labels = [textwrap.fill(label, 10 if len(names) > 3 else 20) for label in told_apart(names, 30)]
    fit = widest("\n".join(labels).split("\n")) + 0.05 < PANEL_WIDTH / len(names)
    ax.set_xticks(
        range(len(names)), labels if fit else told_apart(names, 16), rotation=90 * (not fit)
    )
    ax.set_xlim(-0.5, len(names) - 0.5)


def _have_room(ticks: np.ndarray) -> bool:
    needed = (widest(f"{tick:g}" for tick in ticks) + 0.05) / PANEL_WIDTH * np.ptp(ticks)
    return len(ticks) <= MAX_TICKS and bool((np.diff(ticks) >= needed).all())


def draw_means(
    ax: Axes, jobs: pd.DataFrame, key: str, metric: str, lines: pd.Series, error: str = "sem"
) -> None:
    """The mean of `metric` against `key` with error bars, for each label in `lines`.
    Beside each mean total effect stands the true one, where its jobs know it."""
    x = pd.to_numeric(jobs[key].map(str), errors="coerce")
    ordered = bool(np.isfinite(x).all())
    if not ordered:
        codes, names = pd.factorize(jobs[key].map(str))
        x = pd.Series(codes, jobs.index)
        _name_ticks(ax, list(names))
    elif _have_room(np.unique(x)):
        ax.set_xticks(np.unique(x))
    gap = np.diff(np.unique(x)).min() if x.nunique() > 1 else 1.0
    groups = jobs[metric].astype(float).groupby(lines, sort=False)
    for index, (label, values) in enumerate(groups):
        spread = values.groupby(x).agg(["mean", error])
        # Side by side, so that the bars of different lines do not hide each other.
        offset = (
            gap * (index - (len(groups) - 1) / 2) / max(len(groups), 4) * (0.25 if ordered else 0.6)
        )
        ax.errorbar(
            spread.index + offset,
            spread["mean"],
            spread[error],
            color=COLOURS[index % len(COLOURS)],
            marker=MARKERS[index % len(MARKERS)],
            linestyle="-" if ordered else "",
            capsize=2,
            label=label,
        )
        if metric == "effect_total" and "effect_true_total" in jobs:
            truths = jobs["effect_true_total"].astype(float)[values.index].groupby(x)
            truth = truths.mean().where(truths.count() == truths.size())
            if truth.notna().any():
                [marks] = ax.plot(truth.index + offset, truth, "k_", markersize=11, zorder=3)
                ax.legend([marks], ["true"], loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)


def against(
    jobs: pd.DataFrame, key: str, others: Sequence[str], metrics: Mapping[str, str]
) -> Figure:
    """A panel for each metric. Other settings get lines while the colours last, then are pooled."""
    lines = pd.Series("", jobs.index)
    for other in sorted(others, key=lambda name: name != "model"):
        finer = (
            lines
            + f" {other}="
            + pd.Series(told_apart(list(map(str, jobs[other])), 30), jobs.index)
        )
        if finer.nunique() <= len(COLOURS):
            lines = finer
    rows = -(-len(metrics) // 2)
    columns = max(110 // (lines.str.len().max() + 8), 1)
    legend = 0.2 * -(-lines.nunique() // columns)
    figure = Figure(figsize=(9, 2.6 * rows + 0.3 + legend), layout="constrained")
    for index, (metric, name) in enumerate(metrics.items()):
        ax = figure.add_subplot(rows, 2, index + 1)
        draw_means(ax, jobs, key, metric, lines)
        ax.set(xlabel=key, title=name)
        whole_tick_labels(ax)
    if lines.nunique() > 1:
        figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=columns)
    return figure
