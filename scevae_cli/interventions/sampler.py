"""Knockoffs of one variable from a Gaussian mixture (Gimenez et al. 2019; the paper's Section 3.4).

A row is v = (w, x). Within a component N(mu, Sigma), with D = diag(s_j Sigma_jj), its knockoff is
drawn from N(v - D Sigma^-1 (v - mu), 2D - D Sigma^-1 D). Only w's is kept, so only s_w matters.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scevae_cli.data.series import Array, Mask
from scevae_cli.errors import require
from scevae_cli.interventions.rows import standardise

RIDGE = 1e-4  # on standardised rows: keeps collinear and binary proxies invertible
MAX_FITTING_ROWS = 10_000
ROWS_PER_DIMENSION = 5  # in the smallest component
COPY_CORRELATION = 0.98  # from here on a knockoff is the cause itself in all but name


@dataclass(frozen=True)
class Draw:
    values: Array
    quality: dict[str, float]
    notes: tuple[str, ...] = ()


def check_components(max_components: int) -> None:
    require(
        1 <= max_components <= 50,
        f"intervention.max_components={max_components} must be from 1 to 50",
    )


def fit_mixture(rows: Array, max_components: int, rng: np.random.Generator) -> Any:
    """The mixture with the lowest BIC among those whose every component has enough rows."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    if len(rows) > MAX_FITTING_ROWS:
        rows = rng.choice(rows, MAX_FITTING_ROWS, replace=False)
    smallest = ROWS_PER_DIMENSION * (rows.shape[1] + 1)
    seed = int(rng.integers(2**31))

    def fitted(components: int) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # BIC judges an unfinished fit too
            return GaussianMixture(components, reg_covar=RIDGE, random_state=seed).fit(rows)

    best = fitted(1)
    for components in range(2, min(max_components, len(rows) // smallest) + 1):
        mixture = fitted(components)
        if mixture.weights_.min() * len(rows) >= smallest and mixture.bic(rows) < best.bic(rows):
            best = mixture
        elif components >= best.n_components + 2:
            break
    return best


def solve_sdp(correlation: Array) -> Array:
    """Maximise sum(s) with 0 <= s <= 1 and 2R - diag(s) positive semidefinite; 0 on failure."""
    size = len(correlation)
    if 2 * np.linalg.eigvalsh(correlation)[0] >= 1:
        return np.ones(size)  # the upper bound is feasible, which spares importing the solver
    import cvxpy as cp

    s = cp.Variable(size)
    constraints = [s >= 0, s <= 1, 2 * correlation - cp.diag(s) >> 0]
    problem = cp.Problem(cp.Maximize(cp.sum(s)), constraints)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # "inaccurate": the caller makes it valid
            problem.solve(solver=cp.CLARABEL)
    except cp.SolverError:
        return np.zeros(size)
    return np.zeros(size) if s.value is None else np.clip(s.value, 0, 1)


def cause_separation(covariance: Array) -> tuple[float, bool]:
    """s_w = 1 - corr(w, knockoff) in one component, and whether the SDP's value was replaced.

    With u the share of w's variance that x leaves unexplained, every s_w from 0 to 2u is valid.
    The SDP may spend everything on the proxies and leave s_w = 0. Then s_w = u is taken, which has
    the greatest entropy: the knockoff is independent of w given x.
    """
    spread = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(spread, spread)
    unexplained = float(1 / np.linalg.inv(correlation)[0, 0])
    optimum = float(solve_sdp((correlation + correlation.T) / 2)[0])
    if optimum < unexplained / 2:
        return unexplained, True
    return min(optimum, 2 * unexplained * (1 - 1e-6)), False


def sample(rows: Array, mixture: Any, rng: np.random.Generator) -> Draw:
    """A knockoff of each row's first entry, in a component drawn from its posterior."""
    thresholds = mixture.predict_proba(rows).cumsum(axis=1)[:, :-1]
    assigned = (rng.random((len(rows), 1)) > thresholds).sum(axis=1)
    separations, replaced = zip(*map(cause_separation, mixture.covariances_), strict=True)
    values = rng.standard_normal(len(rows))
    for component, separation in enumerate(separations):
        members = assigned == component
        d = separation * mixture.covariances_[component, 0, 0]
        precision = mixture.precisions_[component, 0]
        mean = rows[members, 0] - d * (rows[members] - mixture.means_[component]) @ precision
        values[members] = mean + np.sqrt(d * (2 - d * precision[0])) * values[members]
    quality = {"s_w": float(mixture.weights_ @ separations), "components": mixture.n_components}
    note = (
        "The knockoff's semidefinite program would have left the cause almost unchanged, so the "
        "knockoff was drawn independently of the cause given the proxies"
        + ("." if all(replaced) else ", in part of the mixture.")
    )
    return Draw(values, quality, (note,) if any(replaced) else ())


def mixture_knockoff(
    cause: Array, proxies: Array, seen: Mask, max_components: int, rng: np.random.Generator
) -> Draw:
    """A knockoff of a continuous cause, from a mixture that is fitted to the `seen` rows."""
    rows = standardise(np.column_stack([cause, proxies]))
    draw = sample(rows, fit_mixture(rows[seen], max_components, rng), rng)
    return unless_copy(
        replace(draw, values=cause.mean() + cause.std() * draw.values), cause, seen, rng
    )


def unless_copy(draw: Draw, cause: Array, seen: Mask, rng: np.random.Generator) -> Draw:
    """The draw, or the cause's values at random where it would make every effect zero."""
    distance = np.mean((draw.values - cause)[seen] ** 2)
    if distance > 2 * (1 - COPY_CORRELATION) * cause[seen].var():
        return draw
    values = rng.choice(cause[seen], len(cause))
    values[seen] = rng.permutation(cause[seen])
    note = (
        "The knockoff came out as a copy of the cause, because the proxies or the mixture's "
        "components all but determine it. The cause's values were shuffled instead, which does "
        "not keep their tie to the proxies."
    )
    return Draw(values, {"s_w": 1.0}, (note,))


def binary_knockoff(
    cause: Array, predictors: Array, seen: Mask, rng: np.random.Generator, *, memory: bool
) -> Draw:
    """A two-valued cause redrawn from its logistic regression on the predictors.

    A draw from p(w | x) is an exact knockoff of w (Candes et al. 2018, Algorithm 1). A mixture
    would give each value its own component and return w. `memory` adds the previous value.
    """
    from scipy.special import expit
    from sklearn.linear_model import LogisticRegression

    low, high = cause.min(), cause.max()
    is_high = cause > (low + high) / 2
    previous = np.append(is_high[0], is_high[:-1]) * float(memory)
    model = LogisticRegression(max_iter=1000)
    model.fit(np.column_stack([previous, predictors])[seen], is_high[seen])
    odds = model.intercept_[0] + predictors @ model.coef_[0, 1:]
    chance = rng.random(len(cause))
    after_low, after_high = chance < expit(odds), chance < expit(odds + model.coef_[0, 0])
    states = [is_high[0]]
    for choices in zip(after_low.tolist(), after_high.tolist(), strict=True):
        states.append(choices[int(states[-1])])
    return unless_copy(Draw(np.where(states[1:], high, low), {}), cause, seen, rng)
