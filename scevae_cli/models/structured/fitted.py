"""What is stored of a structured fit, and the fit that the stored arrays describe."""

import numpy as np

from scevae_cli.data.series import Array, Series
from scevae_cli.models.base import Findings, Fit, Weights
from scevae_cli.models.response import LagResponse
from scevae_cli.models.structured.shapes import Shapes


def restore_fit(series: Series, weights: Weights) -> Fit:
    from scevae_cli.models.structured.identification import RULINGS

    ruling = list(RULINGS.values())[int(weights["ruling"].item())]
    curves = Shapes(weights["standard"], weights["landmarks"], weights["mixing"])

    def shapes(cause: Array) -> Array:
        own = curves(cause)
        return np.column_stack([own, own[:, :1] * weights["confounder"]])

    findings = Findings(
        ruling.verdict,
        ruling.reason,
        weights["confounder"],
        weights["forecast"],
        weights["proxy_lags"].tolist(),
        weights["proxy_strengths"].tolist(),
        details={
            "log_evidence": weights["evidence"].item(),
            "feedback_may_be_confounding": float(weights["unseen_rival"].item()),
        },
        bounded=ruling.bounded,
    )
    return LagResponse(
        series,
        findings,
        fitted=weights["fitted"],
        shapes=shapes,
        term_shapes=weights["term_shapes"],
        kernels=weights["kernels"],
        coefficients=weights["coefficients"],
        memory=weights["memory"],
    )
