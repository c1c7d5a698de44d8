"""Plots of a sweep's results against its settings. Call them inside `plotting.style()`."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scevae_cli.report.plotting import COLOURS, MARKERS, whole_tick_labels
from scevae_cli.report.table import printable

MAX_TICKS = 12


def _shortened(text: str, width: int) -> str:
    """The end of a long value, where paths differ."""
    return printable(text if len(text) <= width else "…" + text[1 - width :])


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
        labels = [
            textwrap.fill(_shortened(name, 30), 10 if len(names) > 3 else 20) for name in names
        ]
        ax.set_xticks(range(len(names)), labels, rotation=90 if len(names) > 6 else 0)
        ax.set_xlim(-0.5, len(names) - 0.5)
    elif x.nunique() <= MAX_TICKS:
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
        finer = lines + f" {other}=" + jobs[other].map(lambda value: _shortened(str(value), 30))
        if finer.nunique() <= len(COLOURS):
            lines = finer
    rows = -(-len(metrics) // 2)
    figure = Figure(figsize=(9, 2.4 * rows + 0.5), layout="constrained")
    for index, (metric, name) in enumerate(metrics.items()):
        ax = figure.add_subplot(rows, 2, index + 1)
        draw_means(ax, jobs, key, metric, lines)
        ax.set(xlabel=key, title=name)
        whole_tick_labels(ax)
    if lines.nunique() > 1:
        columns = max(110 // (lines.str.len().max() + 8), 1)
        figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=columns)
    return figure
