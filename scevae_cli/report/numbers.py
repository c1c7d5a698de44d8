"""Numbers as text, with no more digits than their uncertainty supports."""

import math

from scevae_cli.effects.result import Interval

UNKNOWN = "n/a"


def number(value: float | None, uncertainty: float | None = None) -> str:
    """Three significant digits, or as many decimals as give the uncertainty two."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    if uncertainty and abs(value) * 1e-6 < uncertainty < math.inf:
        size, decimals = max(abs(value), uncertainty), 1 - math.floor(math.log10(uncertainty))
    elif value == 0:
        return "0"
    else:
        size, decimals = abs(value), 2 - math.floor(math.log10(abs(value)))
    if 1e-4 <= size < 1e9:
        return f"{value:z,.{max(decimals, 0)}f}"
    return f"{value:z.{max(decimals + math.floor(math.log10(size)), 1)}e}"


def estimate_and_bounds(interval: Interval, without_bounds: str) -> tuple[str, str]:
    """As ("0.83", "0.71 to 0.95"), with `without_bounds` in the second place if there are none."""
    lower, upper = interval["lower"], interval["upper"]
    if lower is None or upper is None:
        if lower is not None:
            without_bounds = f"above {number(lower)}, unbounded"
        elif upper is not None:
            without_bounds = f"below {number(upper)}, unbounded"
        return number(interval["estimate"]), without_bounds
    margin = (upper - lower) / 2
    # A bound keeps a digit of its own, as "0.00" would hide which side of zero it is on.
    bounds = " to ".join(number(end, min(margin, 10 * abs(end))) for end in (lower, upper))
    return number(interval["estimate"], margin), bounds


def p_value(chance: float) -> str:
    return "p < 0.001" if chance < 0.001 else f"p = {chance:.2g}"


def plus_minus(mean: float, error: float, decimals: int | None = None) -> str:
    """A mean with its error, or alone where one value gave no error."""
    if not math.isfinite(mean):
        return UNKNOWN
    if error < 1e-12 * abs(mean):  # all that rounding leaves of equal values
        error = 0.0
    parts = [mean, error] if math.isfinite(error) else [mean]
    if decimals is None:
        return " ± ".join(number(part, error) for part in parts)
    return " ± ".join(f"{part:z.{decimals}f}" for part in parts)
