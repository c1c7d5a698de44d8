"""How an outcome's mean follows from its linear predictor, and how it varies about that mean.

A count or a 0/1 outcome is fitted as in a generalised linear model: through a working response
that is linear in the predictor, with a weight for each step.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit

from scevae_cli.data.series import Array, Mask, Series
from scevae_cli.errors import require
from scevae_cli.models.levels import demeaned

FEWEST_EVENTS = 10
FURTHEST = 12.0  # of a predictor from that of the overall mean
ROUNDS, PATIENCE, LONGEST_STEP, SETTLED = 100, 15, 2.0, 1e-3
RIDGE = 0.05  # on standardised terms; it keeps a term finite that separates the zeros


class Family:
    """A continuous outcome, and what the others share."""

    def mean(self, predictor: Array) -> Array:
        return predictor

    def link(self, mean: Array) -> Array:
        return mean

    def slope(self, predictor: Array) -> Array:
        """Of the mean in the predictor."""
        return np.ones_like(predictor)

    def variance(self, slope: Array, residuals: Array, outcome: Array, rows: Mask) -> Array:
        """Of the working response, up to a factor."""
        return 1 / slope

    def events(self, outcome: Array) -> int:
        """The steps that tell of an effect."""
        return len(outcome)

    def attenuation(self, predictor: Array, variance: float) -> float:
        """How much a slope shrinks when averaged over a hidden term, which has this variance
        after the shrinking."""
        return 1.0


class Count(Family):
    def mean(self, predictor: Array) -> Array:
        return np.exp(predictor)

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def slope(self, predictor: Array) -> Array:
        return np.exp(predictor)

    def variance(self, slope: Array, residuals: Array, outcome: Array, rows: Mask) -> Array:
        """Var Y = a mean + b mean^2, which spans the quasi-Poisson and the negative binomial."""
        parts = np.column_stack([1 / slope, np.ones_like(slope)])
        variance = parts @ [1, 1 / np.median(slope[rows])]
        for _ in range(3):
            shares = nnls(parts[rows] / variance[rows, None], (residuals**2 / variance)[rows])[0]
            variance = parts @ (shares + 1e-12)
        # Zeros alone look noiseless, but whole numbers with a mean below 1 cannot be.
        return variance if (outcome[rows] % 1).any() else np.maximum(variance, 1 / slope - 1)

    def events(self, outcome: Array) -> int:
        return int((outcome > 0).sum())


class Binary(Family):
    def mean(self, predictor: Array) -> Array:
        return expit(predictor)

    def link(self, mean: Array) -> Array:
        return logit(mean)

    def slope(self, predictor: Array) -> Array:
        return expit(predictor) * expit(-predictor)

    def events(self, outcome: Array) -> int:
        return int(min(outcome.sum(), (1 - outcome).sum()))

    def attenuation(self, predictor: Array, variance: float) -> float:
        """For a chance p that varies, E[p (1 - p)] falls short of its mean's by Var p."""
        slope = self.slope(predictor)
        return float(max(1 - variance * np.average(slope, weights=slope), 0.5))


FAMILIES = {"continuous": Family(), "count": Count(), "binary": Binary()}


class Working(NamedTuple):
    """(time,) each. A continuous outcome is its own working response, with equal weights."""

    values: Array  # NaN where Y is; without the offset, like `predictor`
    root_weights: Array  # with a mean square of 1
    predictor: Array  # about which Y is linearised

    @classmethod
    def about(cls, predictor: Array, series: Series, rows: Mask) -> "Working":
        family = FAMILIES[series.outcome]
        # Other steps serve only as history, and the terms were not fitted to them.
        predictor = predictor.clip(predictor[rows].min(), predictor[rows].max())
        predictor = predictor.clip(*_level(series, rows) + FURTHEST * np.array([-1, 1]))
        whole = predictor + offset_of(series)
        slope = family.slope(whole)
        residuals = (series.effect - family.mean(whole)) / slope
        weights = 1 / family.variance(slope, residuals, series.effect, rows)
        return cls(predictor + residuals, np.sqrt(weights / weights[rows].mean()), predictor)

    def separates(self, series: Series, rows: Mask) -> bool:
        """Whether the predictor tells every 0 from every 1, so that no finite effect fits best."""
        if series.outcome != "binary":
            return False
        return bool(((self.predictor > 0) == series.effect)[rows].all())


def offset_of(series: Series) -> Array:
    return np.zeros(len(series)) if series.offset is None else series.offset


def _level(series: Series, rows: Mask) -> Array:
    """The constant predictor that gives the mean of Y."""
    mean = series.effect[rows].sum() / np.exp(offset_of(series)[rows]).sum()
    return FAMILIES[series.outcome].link(mean)


def generalised_fit(series: Series, design: Array, rows: Mask) -> tuple[Working, bool]:
    """By Fisher scoring, on a (time, term) design of standardised columns that spans a constant.
    Also says whether that converged."""
    events = FAMILIES[series.outcome].events(series.effect[rows])
    require(
        events >= FEWEST_EVENTS,
        f"{series.effect_variable.name} has only {events} steps with an event among those that "
        f"can be used, and dataset.outcome={series.outcome} needs {FEWEST_EVENTS}; "
        "use a longer record or longer steps",
    )
    level = _level(series, rows)
    working = Working.about(np.full(len(series), level), series, rows)
    for done in range(ROUNDS):
        weights, target = rows * working.root_weights**2, np.nan_to_num(working.values - level)
        used = demeaned(design, series, weights)[rows]
        weighted = used.T * weights[rows]
        noise = np.mean(((working.values - working.predictor) * working.root_weights)[rows] ** 2)
        gram = weighted @ used + (RIDGE * noise + 1e-9) * np.eye(len(weighted))
        fitted = design @ np.linalg.solve(gram, weighted @ target[rows])
        fitted = level + target - demeaned(target - fitted, series, weights)
        step = fitted - working.predictor
        step *= LONGEST_STEP / max(step[rows].max(), LONGEST_STEP)
        step /= 1 + done // PATIENCE  # the variance and the mean can chase each other
        before, working = working, Working.about(working.predictor + step, series, rows)
        moved = ((working.predictor - before.predictor) * working.root_weights)[rows]
        if np.mean(moved**2) <= SETTLED**2 * noise:
            return working, not working.separates(series, rows)
    return working, False
