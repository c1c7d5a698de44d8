"""The terms by which W enters the equation of Y."""

from collections.abc import Iterator

import numpy as np

from scevae_cli.data.series import Array
from scevae_cli.models import linear
from scevae_cli.models.shapes import BROAD
from scevae_cli.models.structured.design import OWN_LAGS, Design
from scevae_cli.models.structured.terms import CAUSE, OUTCOME, Feature, Key, Role, Term

LONGEST_CURVED_LAG = 24
# A spread-out effect of this size is always likely, in sd of Y's noise per sd of W. So one
# that is too faint to see at any lag is uncertain, and not a precise zero.
FAINT = 0.09


def effect_terms(design: Design) -> Iterator[Term]:
    """The immediate slope first."""
    longest, count = design.longest_lag, design.doses.shape[1]
    impulses, lagged = np.eye(longest + 1), linear.lag_views(design.doses, longest)

    def response(shapes: range, kernel: Array) -> list[tuple[int, Array]]:
        return [(shape, kernel / (1 if shape else design.cause_unit)) for shape in shapes]

    def at_lag(role: Role, lag: int, shapes: range, size: float, odds: float | None) -> Term:
        features = [Feature(lagged[shape, lag]) for shape in shapes]
        if role is Role.SLOPE and lag <= OWN_LAGS:
            features = [design.own_lags[CAUSE, lag]]
        key = Key(OUTCOME, role, lag=lag)
        return Term(key, features, size, odds, response=response(shapes, impulses[lag]))

    line = range(1)
    yield at_lag(Role.SLOPE, 0, line, 2 * design.ratio, None)
    for lag in range(1, longest + 1):
        yield at_lag(Role.SLOPE, lag, line, 0.5, 0.15 / lag**1.5)
    size, faint = 0.3 * design.ratio, FAINT / design.cause[design.rows].std()
    for number, kernel in enumerate(linear.spreads(1, longest)):
        features = [Feature(linear.convolved(design.cause, kernel))]
        scale = faint / size * np.mean(kernel > 0) ** 0.75  # a brief effect would be seen
        key = Key(OUTCOME, Role.SPREAD, lag=number)
        yield Term(key, features, size, 0.03, scale, response(line, kernel))
    broad, fine = range(1, min(count, 1 + BROAD[1])), range(1 + BROAD[1], count)
    for lag in range(min(longest, LONGEST_CURVED_LAG) + 1 if broad else 0):
        yield at_lag(Role.CURVE, lag, broad, 0.7, 0.3 / (1 + lag) ** 2)
        if fine and lag <= 1:
            yield at_lag(Role.DETAIL, lag, fine, 0.2, 0.15 / (1 + lag) ** 2)
