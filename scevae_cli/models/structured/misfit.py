"""How far a record departs from the model, and what that does to the estimate.

Each pair of series has a link that the model lacks: a partial correlation whose standard deviation
is the record's scale times a factor for each of the two. The placebos measure all but one of these
links. The last, between W and Y, cannot be told from the effect, and is inferred from the rest.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from scevae_cli.data.series import Array
from scevae_cli.models.response import DRAWS
from scevae_cli.models.structured.placebos import Placebos, least_information
from scevae_cli.models.structured.terms import CAUSE, OUTCOME

# The prior of the scale: a record follows the model closely, or as loosely as real networks do.
CLOSE, LOOSE, LOG_SPREAD = 0.006, 0.12, 0.6
SCALES = np.geomspace(0.003, 0.5, 16)
FACTORS = np.exp(np.linspace(-2.4, 2.4, 7))  # of W and of Y
FACTOR_LOG_SPREAD = 1.0
LAGGED = 0.25  # the size of a link across one step, beside one within a step
HALFWAY = 0.055  # the scale at which the latent model and the regression count alike
# The link between W and Y is Student's t. In a close record its scale is LINK times that of the
# lesser of their other links, since only misfit that reaches both confounds.
LINK, LINK_FREEDOM = 2.2, 2.5
# In a loose record it is what the proxies leave of the confounding, so it leans the same way.
LOOSE_LINK, LEANING = 0.23, 0.1
AGAINST = 0.8  # the size of a link that opposes the confounding seen, beside one that adds to it
AMPLE_PROXIES = 5  # fewer leave more
# What they leave also has memory, and can feign this share of the later lags, as a Student scale.
LATE, LATE_FREEDOM = 0.4, 4
# Priors, as Student scales: the standardised immediate effect, and the latent model's correction
# of the regression as a partial correlation. The latter's own error is AMPLIFIED times the scale.
EFFECT, EFFECT_FREEDOM = 0.38, 10
CORRECTION, AMPLIFIED = 0.5, 5.0

_SCALE, _OF_CAUSE, _OF_OUTCOME = np.array(list(product(SCALES, FACTORS, FACTORS))).T
_LINKS = stdtrit(LINK_FREEDOM, (np.arange(200) + 0.5) / 200)


class Departures(NamedTuple):
    """(1 + draw,) each; the first is the estimate."""

    regression_weight: Array
    link: Array  # between W and Y, as a partial correlation


@dataclass(frozen=True)
class Misfit:
    """The posterior of the scale and the two factors, on a grid."""

    chances: Array

    @classmethod
    def of(cls, placebos: Placebos, chance_of_loose: float) -> "Misfit":
        values, vectors = np.linalg.eigh(placebos.information)
        values = np.abs(values)
        # Where the model's own parameters absorb most of a link, what is left is no measure of it.
        kept = values > least_information(values)
        seen = vectors[:, kept] * np.sqrt(values[kept])
        score = placebos.score @ vectors[:, kept] / np.sqrt(values[kept])
        has = {node: np.array([node in key for key in placebos.keys]) for node in (CAUSE, OUTCOME)}
        lagged = np.array([LAGGED if key.lag else 1 for key in placebos.keys])
        likelihood = np.empty((len(SCALES), len(FACTORS) ** 2))
        for column, (cause, outcome) in enumerate(product(FACTORS, FACTORS)):
            links = seen.T * lagged * cause ** has[CAUSE] * outcome ** has[OUTCOME]
            sizes, axes = np.linalg.eigh(links @ links.T)
            variance = 1 + np.outer(SCALES**2, sizes)
            likelihood[:, column] = -((score @ axes) ** 2 / variance + np.log(variance)).sum(1) / 2
        prior = (1 - chance_of_loose) * _prior(CLOSE) + chance_of_loose * _prior(LOOSE)
        return cls(prior)._times(likelihood.ravel())

    def _times(self, log_likelihood: Array) -> "Misfit":
        chances = (self.chances + 1e-300) * np.exp(log_likelihood - log_likelihood.max())
        return Misfit(chances / chances.sum())

    def given_correction(self, correction: float) -> "Misfit":
        """A latent model that moves the regression's estimate absurdly far shows misfit too."""
        variance = CORRECTION**2 + (AMPLIFIED * _SCALE) ** 2
        return self._times(-(correction**2 / variance + np.log(variance)) / 2)

    def or_loose(self, chance: float) -> "Misfit":
        """With this chance, the record is loose in a way that its placebos cannot show."""
        return Misfit((1 - chance) * self.chances + chance * _prior(LOOSE))

    @property
    def scale(self) -> float:
        """The posterior median."""
        chances = self.chances.reshape(len(SCALES), -1).sum(axis=1)
        return float(np.exp(np.interp(0.5, chances.cumsum() - chances / 2, np.log(SCALES))))

    @property
    def regression_weight(self) -> float:
        return float(_regression_weight(np.array(self.scale)))

    def departures(
        self, effect: float, unit: float, sign: float, proxies: int, rng: np.random.Generator
    ) -> Departures:
        """`effect` is the standardised immediate effect that was fitted, and a link of 1 would add
        `unit` to it. `sign` is that of the confounding that the proxies show."""
        likely = np.flatnonzero(self.chances > 1e-4)
        weights = _regression_weight(_SCALE[likely])
        lesser = (_SCALE * np.minimum(_OF_CAUSE, _OF_OUTCOME))[likely]
        size = np.hypot(LINK * lesser * (1 - weights), LOOSE_LINK * weights)
        side = np.where(_LINKS * sign < 0, AGAINST, 1)
        links = np.outer(size, _LINKS * side) + (np.sign(sign) * LEANING * weights)[:, None]
        links *= np.cbrt(max(AMPLE_PROXIES / proxies, 1))
        rest = ((effect - unit * links) / EFFECT) ** 2
        chances = self.chances[likely, None] * side
        chances = (chances * (1 + rest / EFFECT_FREEDOM) ** (-(EFFECT_FREEDOM + 1) / 2)).ravel()
        order = np.argsort(links, axis=None)
        shares = np.r_[0.5, rng.permutation((np.arange(DRAWS) + 0.5) / DRAWS)]
        chosen = order[np.searchsorted(chances[order].cumsum() / chances.sum(), shares)]
        drawn = weights[chosen // len(_LINKS)]
        return Departures(np.r_[self.regression_weight, drawn[1:]], links.ravel()[chosen])


def late_errors(regression_weight: Array, rng: np.random.Generator) -> Array:
    """(1 + draw,) the relative error of the response after the same step; none in the estimate."""
    errors = stdtrit(LATE_FREEDOM, rng.permutation((np.arange(DRAWS) + 0.5) / DRAWS))
    return LATE * regression_weight * np.r_[0, errors]


def _prior(median: float) -> Array:
    distances = np.log([_SCALE / median, _OF_CAUSE, _OF_OUTCOME]).T
    density = np.exp(-((distances / [LOG_SPREAD, *[FACTOR_LOG_SPREAD] * 2]) ** 2).sum(axis=1) / 2)
    return density / density.sum()


def _regression_weight(scale: Array) -> Array:
    return 1 / (1 + (HALFWAY / scale) ** 4)
