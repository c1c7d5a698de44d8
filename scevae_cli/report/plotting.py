"""One look for every figure, and cheap ways to draw long series."""

import base64
import io
import textwrap
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Formatter, MaxNLocator

from scevae_cli.data.series import Array
from scevae_cli.effects.result import Label
from scevae_cli.report.table import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
BLUE, ORANGE, GREEN = COLOURS[:3]
GREY = "#777777"
MARKERS = "osD^v<>"
MAX_POINTS = 1000  # in a line; a longer series is drawn in BINS stretches
BINS = 400

Drawers = Mapping[str, Callable[[], Figure]]  # what draws each figure of a page, by its name

_STYLE: Any = {
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.use_mathtext": False,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # a fixed place spares a layout pass
    "date.converter": "concise",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "scevae",
    "text.parse_math": False,  # a column may be called "$ per $"
    "text.usetex": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Figures must be both built and saved inside this."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class Drawing(Figure):
    """A notebook shows it without pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        with style():
            self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def wrapped(text: str, width: int, lines: int = 2) -> str:
    return textwrap.fill(printable(text), width, max_lines=lines, placeholder="…")


def shortened(name: str, most: int) -> str:
    """Without its middle, since long names tend to differ at their ends."""
    half = (most - 1) // 2
    return printable(name if len(name) <= most else f"{name[:half]}…{name[-half:]}")


def told_apart(names: Sequence[str], most: int) -> list[str]:
    """Shortened so that names stay apart: to the part that differs, or by a number."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[shortened(name, most)].append(name)
    labels: dict[str, str] = {}
    for group in alike.values():
        parts = _differing(group, most // 3) if len(group) > 1 else group
        labels |= {name: shortened(part, most) for name, part in zip(group, parts, strict=True)}
    counts = Counter(labels.values())
    for number, (name, label) in enumerate(labels.items(), 1):
        labels[name] = f"{shortened(name, most - 4)} #{number}" if counts[label] > 1 else label
    return [labels[name] for name in names]


def _differing(names: Sequence[str], context: int) -> list[str]:
    """Without the start and the end that all share, but for so many characters of each."""

    def shared(texts: Iterable[str]) -> int:
        same = [len(set(letters)) == 1 for letters in zip(*texts, strict=False)]
        return max([*same, False].index(False) - context, 0)

    start = shared(names)
    end = shared(name[start:][::-1] for name in names)
    return ["…" * (start > 0) + name[start : len(name) - end] + "…" * (end > 0) for name in names]


def widest(labels: Iterable[str], size: float = 9) -> float:
    """In inches."""
    measure, font = text_to_path.get_text_width_height_descent, FontProperties(size=size)
    return max(measure(label, font, False)[0] for label in labels) / 72


def unit_label(unit: str, variables: Iterable[Label], most: int) -> str:
    """The variables' names and units give way, so that the words between them stay."""
    parts = [part for variable in variables for part in (variable["name"], variable["units"])]
    label, length = unit, most
    while len(label) > most and length > 8:
        label, length = unit, length - 2
        for part in sorted(parts, key=len, reverse=True):
            label = label.replace(part, shortened(part, length))
    return shortened(label, most)


def axis_label(variable: Label, width: int = 30) -> str:
    """The name gives way to the units."""
    units = f" ({shortened(variable['units'], width - 2)})" if variable["units"] else ""
    lengths = range(2 * width, 2, -2)
    wraps = (textwrap.wrap(shortened(variable["name"], most) + units, width) for most in lengths)
    return "\n".join(next(lines for lines in wraps if len(lines) <= 2))


def panels(
    columns: int = 1,
    rows: int = 1,
    *,
    height: float = 2.5,
    left: float = 1.1,
    right: float = 0.18,
    bottom: float = 0.5,
    between: float = 0.27,
) -> tuple[Figure, list[Axes]]:
    """A figure 9 inches wide. Its margins are fixed, as automatic layout doubles the cost.
    They are in inches, and `between` is a share of a panel's width."""
    figure = Drawing(figsize=(9, height * rows))
    margins = {
        "left": left / 9,
        "right": 1 - right / 9,
        "bottom": bottom / (height * rows),
        "top": 1 - 0.3 / (height * rows),
        "wspace": between,
        "hspace": 0.5,
    }
    axes = list(figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins).flat)
    for ax in axes:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        whole_tick_labels(ax)
    return figure, axes


def whole_tick_labels(ax: Axes) -> None:
    """A common factor such as 1e-4 would be written where the title hides it."""
    ax.yaxis.set_major_formatter(tick_label)


def tick_label(value: float, _position: float | None = None) -> str:
    """A ratio's ticks may differ only in a late digit."""
    return Formatter.fix_minus(f"{value:z.{10 if abs(value) < 1e6 else 6}g}")


def legend_above(ax: Axes) -> None:
    """A legend in the title's line, where it hides no data."""
    ax.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=5, borderaxespad=0.1, handlelength=1.2,
        columnspacing=1, handletextpad=0.5,
    )  # fmt: skip


def zero_line(ax: Axes, at: float = 0) -> None:
    ax.axhline(at, color=GREY, linewidth=0.6)


def embedded(figure: Figure) -> str:
    """The figure as an SVG data address, for an `img` element."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def images(drawers: Drawers) -> dict[str, str]:
    with style():
        return {name: embedded(draw()) for name, draw in drawers.items()}


def bin_starts(length: int) -> np.ndarray:
    return np.arange(length) if length <= MAX_POINTS else np.arange(BINS) * length // BINS


def thin(values: Array) -> tuple[Array, Array, Array]:
    """Mean, minimum and maximum of each stretch, so that no spike or long gap disappears."""
    starts, seen = bin_starts(len(values)), np.isfinite(values)
    known = np.where(seen, values, np.nan)
    with np.errstate(invalid="ignore"):
        mean = np.add.reduceat(np.nan_to_num(known), starts) / np.add.reduceat(seen, starts)
    return mean, np.fmin.reduceat(known, starts), np.fmax.reduceat(known, starts)


def band(ax: Axes, x: np.ndarray, lower: Array, upper: Array, colour: str) -> None:
    ax.fill_between(x, lower, upper, color=colour, alpha=0.22, linewidth=0)
