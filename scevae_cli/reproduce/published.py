"""Figures as published: mean and standard error over five replications.

Trifunov, Shadaydeh and Denzler (2022), "Time Series Causal Link Estimation under Hidden
Confounding using Knockoff Interventions". They are shown beside ours and enter no calculation.
"""

Published = tuple[float, float] | None

# By link and b, then by method and intervention: RMSE ITE, RMSE Y and RMSE of the counterfactual.
# The paper does not say which intervention the Deconfounder was given.
TABLE_1: dict[tuple[str, str], dict[tuple[str, str], tuple[Published, ...]]] = {
    ("linear", "varying"): {
        ("SCEVAE", "gaussian"): ((0.52, 0.04), (0.74, 0.06), (0.99, 0.03)),
        ("SCEVAE", "knockoff"): ((0.34, 0.03), (0.74, 0.01), (0.63, 0.01)),
        ("TSdeconf (without)", "knockoff"): (None, (0.75, 0.28), (0.93, 0.41)),
        ("TSdeconf (with)", "knockoff"): (None, (0.75, 0.28), (0.93, 0.41)),
    },
    ("linear", "0.95"): {
        ("SCEVAE", "gaussian"): ((0.57, 0.06), (0.72, 0.02), (0.97, 0.03)),
        ("SCEVAE", "knockoff"): ((0.32, 0.01), (0.76, 0.08), (0.65, 0.07)),
        ("TSdeconf (without)", "knockoff"): (None, (0.76, 0.29), (0.93, 0.40)),
        ("TSdeconf (with)", "knockoff"): (None, (0.75, 0.28), (0.93, 0.41)),
    },
    ("nonlinear", "varying"): {
        ("SCEVAE", "gaussian"): ((0.56, 0.05), (0.74, 0.03), (0.99, 0.03)),
        ("SCEVAE", "knockoff"): ((0.44, 0.03), (0.81, 0.03), (0.70, 0.03)),
        ("TSdeconf (without)", "knockoff"): (None, (0.85, 0.34), (0.99, 0.47)),
        ("TSdeconf (with)", "knockoff"): (None, (0.84, 0.33), (0.98, 0.46)),
    },
    ("nonlinear", "0.95"): {
        ("SCEVAE", "gaussian"): ((0.59, 0.10), (0.79, 0.03), (1.01, 0.01)),
        ("SCEVAE", "knockoff"): ((0.43, 0.03), (0.80, 0.03), (0.70, 0.03)),
        ("TSdeconf (without)", "knockoff"): (None, (0.84, 0.33), (0.98, 0.46)),
        ("TSdeconf (with)", "knockoff"): (None, (0.84, 0.33), (0.98, 0.45)),
    },
}

# The test ATE, by method, intervention and proxy. The table's other columns were not at hand.
TABLE_2: dict[tuple[str, ...], Published] = {
    ("SCEVAE", "gaussian", "meteorological"): (0.09, 0.08),
    ("SCEVAE", "gaussian", "uniform"): (0.24, 0.14),
    ("SCEVAE", "knockoff", "meteorological"): (0.04, 0.02),
    ("SCEVAE", "knockoff", "uniform"): (0.37, 0.06),
}
