"""A count or a 0/1 outcome as a working response, which the Gaussian equations can take.

Y is linearised about its mean given the cause, the proxies and the controls, which the regression
estimates. What is left of z is then independent of that mean, so by Stein's lemma the working
response has the predictor's covariances with every other series, and the latent model applies.
"""

from dataclasses import replace

import numpy as np

from scevae_cli.data.series import Array, Series
from scevae_cli.errors import require
from scevae_cli.models import linear
from scevae_cli.models.families import FAMILIES, Working, generalised_fit
from scevae_cli.models.levels import demeaned, levelled
from scevae_cli.models.response import remember
from scevae_cli.models.structured import selection
from scevae_cli.models.structured.design import Design, design_of
from scevae_cli.models.structured.equations import Equations
from scevae_cli.models.structured.inference.optimiser import descend
from scevae_cli.models.structured.settings import Settings
from scevae_cli.models.structured.solution import ROUGH, Solution
from scevae_cli.models.structured.terms import OUTCOME, Key, Role

ROUNDS = 8
SETTLED = 0.03  # the predictor's root mean square change, by the weights


def linearised(series: Series, settings: Settings) -> tuple[Design, Working]:
    rows = series.learning_rows & np.isfinite(series.controls).all(axis=1)
    measured = np.column_stack([series.calendar, series.controls, series.cause])
    start = np.column_stack([np.ones(len(series)), linear.standardised(linear.filled(measured))])
    working = generalised_fit(series, start, rows)[0]
    require(
        not working.separates(series, rows),
        f"the cause and the controls tell every 0 of {series.effect_variable.name} from every 1, "
        "so its odds ratio is infinite; check that it was not computed from them",
    )
    design = design_of(replace(series, effect=working.values), settings, working.root_weights)
    calendar = design.baseline[:, : design.calendar_terms]
    usual = (
        levelled(working.values, series, working.root_weights**2)
        - design.outcome * design.outcome_unit
    )
    removed = calendar @ np.linalg.lstsq(calendar[rows], usual[rows])[0]
    solution = selection.regression_model(design.learning().excerpt(), {})
    for _ in range(ROUNDS):
        before = working.predictor
        predictor = removed + design.outcome_unit * _expected_outcome(solution, design)
        noise = np.nan_to_num(working.values - predictor)
        predictor += noise - demeaned(noise, series, rows * working.root_weights**2)
        working = Working.about(predictor, series, design.rows)
        outcome = levelled(working.values, series, working.root_weights**2) - removed
        outcome = linear.filled(outcome[:, None])[:, 0] / design.outcome_unit
        design = replace(design, outcome=outcome, root_weights=working.root_weights)
        moved = (working.predictor - before) * working.root_weights
        if np.sqrt(np.mean(moved[design.rows] ** 2)) < SETTLED:
            break
        solution = solution.carried_to(design.learning())
        solution = replace(solution, mode=descend(solution.mode, tolerance=ROUGH))
    return design_of(
        replace(series, effect=working.values), settings, working.root_weights
    ), working


def _expected_outcome(regression: Solution, design: Design) -> Array:
    """(time,) given all but Y's own noise, at every step."""
    *_, equation = Equations(replace(design, root_weights=None), regression.structure)
    values, drive = regression.mode.values, np.zeros(len(design.counted))
    for term in equation.terms:
        if term.features and term.key in values and term.key.role is not Role.OWN_LAG:
            drive += values[term.key] @ [feature.known for feature in term.features]
    memory = [regression.mode.value(Key(OUTCOME, Role.OWN_LAG, lag=lag)) for lag in (1, 2)]
    return remember(drive, np.array(memory))


def attenuation(latent: Solution, series: Series, predictor: Array, share: float) -> float:
    """An odds ratio shrinks when averaged over what the proxies and W leave unknown of z.
    `share` is the latent model's weight in the estimate."""
    if not latent.pilot or not latent.pilot.given_cause:
        return 1.0
    keys = [Key(OUTCOME, Role.LOADING, dim) for dim in latent.structure.shown]
    loadings = latent.pilot.spread * [latent.mode.value(key) for key in keys]
    unknown = latent.pilot.given_cause.variance[latent.design.rows].mean(axis=0) @ loadings**2
    variance = float(share * unknown * latent.design.outcome_unit**2)
    return FAMILIES[series.outcome].attenuation(predictor[latent.design.rows], variance)
