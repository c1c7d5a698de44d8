"""The ticks and labels of plain axes, written straight as SVG.

Matplotlib makes five artists for each tick and measures each label several times, which is half
the cost of a page. The ticks' places and texts still come from its locators and formatters.
"""

from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

# In points.
SIZE, LINE, TICK, PAD = 9, 11, 3.5, 3.5
ASCENT, DIGIT = 0.76 * SIZE, 0.64 * SIZE  # of DejaVu Sans, which is wider than its stand-ins


def rulers(ax: Axes) -> str:
    """The bottom and left axis of `ax`, whose scales must be linear."""
    size = np.tile(72 * ax.figure.get_size_inches(), 2)  # type: ignore[union-attr]
    left, bottom, right, top = ax.get_position().extents * size
    bottom, top = size[1] - bottom, size[1] - top  # SVG counts from the top
    across, up = _ticks(ax.xaxis, left, right), _ticks(ax.yaxis, bottom, top)

    marks = [f"M{x:.2f} {bottom:.2f}v{TICK}" for x, _ in across]
    if ax.spines["left"].get_visible():
        marks += [f"M{left:.2f} {y:.2f}h-{TICK}" for y, _ in up]
    below, beside = bottom + TICK + PAD + ASCENT, left - TICK - PAD
    outer = beside - PAD - DIGIT * max((len(text) for _, text in up), default=0)
    parts = [
        f'<path d="{"".join(marks)}" stroke="#000" stroke-width="0.8"/>',
        *(_text(text, x, below) for x, text in across),
        *(_text(text, beside, y + ASCENT / 2, "end") for y, text in up),
        _text(ax.xaxis.get_major_formatter().get_offset(), right, below + LINE + 1, "end"),
        _text(ax.yaxis.get_major_formatter().get_offset(), left, top - PAD, "end"),
        _text(ax.get_xlabel(), (left + right) / 2, below + LINE + 2),
        '<g transform="rotate(-90)">',
        _text(ax.get_ylabel(), -(top + bottom) / 2, outer - 2 - LINE * ax.get_ylabel().count("\n")),
        "</g>",
    ]
    font = f"font: {SIZE}px 'DejaVu Sans', Verdana, Arial, sans-serif"
    return f'<g style="{font}">{"".join(parts)}</g>\n'


def _ticks(axis: Axis, start: float, end: float) -> list[tuple[float, str]]:
    values, (first, last) = axis.get_majorticklocs(), axis.get_view_interval()
    texts = axis.get_major_formatter().format_ticks(list(values))
    shares = (np.asarray(values) - first) / (last - first)
    return [
        (start + share * (end - start), text)
        for share, text in zip(shares, texts, strict=True)
        if -1e-9 <= share <= 1 + 1e-9
    ]


def _text(text: str, x: float, y: float, anchor: str = "middle") -> str:
    return "".join(
        f'<text x="{x:.2f}" y="{y + LINE * row:.2f}" text-anchor="{anchor}">{escape(line)}</text>'
        for row, line in enumerate(text.splitlines())
    )
