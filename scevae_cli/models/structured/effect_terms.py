"""The terms by which W enters the equation of Y."""

from collections.abc import Iterator
from dataclasses import replace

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
CURVES = (Role.CURVE, Role.DETAIL, Role.SPREAD_CURVE)
FREE_CURVES = ((Role.CURVE, 0), (Role.SPREAD_CURVE, 1))  # if unshrunk: a prompt and a slow one
SURFACE = 10.0  # times the odds of a curve


def is_delayed(key: Key) -> bool:
    spread = key.role in (Role.SPREAD, Role.SPREAD_CURVE)
    return spread or (key.role in (Role.SLOPE, *CURVES) and key.lag > 0)


def effect_terms(design: Design, surface: bool = False) -> Iterator[Term]:
    """The immediate slope first. In a `surface`, the effect is known to be curved and delayed."""
    for term in _terms(design):
        role, lag = term.key.role, term.key.lag
        spread = role in (Role.SPREAD, Role.SPREAD_CURVE)
        if design.unshrunk and (role is Role.SPREAD or (role, lag) in FREE_CURVES):
            yield replace(term, odds=None)
        elif surface and spread:  # all but surely in, so that the total is left free
            yield replace(term, size=1.0, odds=SURFACE**2, faint=0.0)
        elif surface and role in CURVES:  # a heat wave is then the evidence, and no cause for doubt
            yield replace(term, odds=SURFACE * (term.odds or 0), trusted=True)
        else:
            yield term


def _terms(design: Design) -> Iterator[Term]:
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
    slopes = [at_lag(Role.SLOPE, 0, line, 2 * design.ratio, None)]
    slopes += [at_lag(Role.SLOPE, k, line, 0.5, 0.15 / k**1.5) for k in range(1, longest + 1)]
    size, faint = 0.3 * design.ratio, FAINT / design.cause[design.rows].std()
    kernels = linear.spreads(1, longest)
    for number, kernel in enumerate(kernels):
        features = [Feature(linear.convolved(design.cause, kernel))]
        scale = faint / size * np.mean(kernel > 0) ** 0.75  # a brief effect would be seen
        key = Key(OUTCOME, Role.SPREAD, lag=number)
        slopes.append(Term(key, features, size, 0.03, scale, response(line, kernel)))
    yield from slopes
    yield from _by_group(design, slopes) if design.contrasts.size else ()
    broad, fine = range(1, min(count, 1 + BROAD[1])), range(1 + BROAD[1], count)
    for lag in range(min(longest, LONGEST_CURVED_LAG) + 1 if broad else 0):
        yield at_lag(Role.CURVE, lag, broad, 0.7, 0.3 / (1 + lag) ** 2)
        if fine and lag <= 1:
            yield at_lag(Role.DETAIL, lag, fine, 0.2, 0.15 / (1 + lag) ** 2)
    for number, kernel in enumerate(kernels if broad else ()):
        features = [Feature(linear.convolved(design.doses[:, shape], kernel)) for shape in broad]
        key = Key(OUTCOME, Role.SPREAD_CURVE, lag=number)
        yield Term(key, features, 1.0, 0.01, response=response(broad, kernel))


def _by_group(design: Design, slopes: list[Term]) -> Iterator[Term]:
    """How each slope differs between the groups, by the group of the step at which W changes."""
    changes, first = design.cause[:, None] * design.contrasts, design.doses.shape[1]
    lagged = linear.lag_views(changes, design.longest_lag)
    for term in slopes:
        ((_, kernel),) = term.response
        role, columns = Role.GROUP_SLOPE, lagged[:, term.key.lag]
        if term.key.role is Role.SPREAD:
            role = Role.GROUP_SPREAD
            columns = np.array([linear.convolved(c, kernel * design.cause_unit) for c in changes.T])
        response = [(first + contrast, kernel) for contrast in range(len(columns))]
        key = term.key._replace(role=role)
        yield replace(term, key=key, features=[*map(Feature, columns)], response=response)
