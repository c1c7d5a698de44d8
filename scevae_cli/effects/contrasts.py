"""The effect within each group of steps, and that of each of several causes."""

import numpy as np
from scipy.special import chdtrc

from scevae_cli.effects import sizes
from scevae_cli.effects.curves import Curves
from scevae_cli.effects.result import CauseEffect, GroupEffect
from scevae_cli.models.base import Fit


def by_group(fit: Fit, horizon: int, per: float) -> tuple[list[GroupEffect], float | None]:
    """With the p-value of Wald's test that the totals are equal, as ratios if there are any."""
    if not (groups := fit.series.groups):
        return [], None
    found: list[GroupEffect] = []
    totals = []
    for name, members in zip(groups.names, groups.members.T, strict=True):
        part = fit.of_steps(members)
        totals.append(part.predictor_response(horizon).sum(axis=1))
        found.append(
            {
                "name": name,
                "steps": int(part.series.learning_rows.sum()),
                "effect": sizes.effect_sizes(part.impulse_response(horizon), fit.findings.bounded),
                "effect_ratio": sizes.effect_ratio(part, horizon, per),
            }
        )
    differences = np.diff(totals, axis=0)
    if not fit.findings.bounded or not np.isfinite(differences).all():
        return found, None
    estimate, covariance = differences[:, 0], np.atleast_2d(np.cov(differences[:, 1:]))
    return found, float(chdtrc(len(estimate), estimate @ np.linalg.solve(covariance, estimate)))


def of_cause(fit: Fit, horizon: int, per: float) -> CauseEffect:
    cause, findings = fit.series.cause_variable, fit.findings
    return {
        "name": cause.name,
        "effect": sizes.effect_sizes(fit.impulse_response(horizon), findings.bounded),
        "effect_ratio": sizes.effect_ratio(fit, horizon, per),
        "effect_unit": sizes.unit(fit.series),
        "rise": sizes.rise(fit.series, per),
        "verdict": findings.verdict,
        "verdict_reason": findings.reason,
        "curved": Curves(fit, horizon, "mean").curved,
    }
