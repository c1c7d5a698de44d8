"""What is stored of a structured fit, and the fit that the stored arrays describe."""

from dataclasses import asdict, replace

import numpy as np

from scevae_cli.data.series import Array, Series, interpolate
from scevae_cli.models.base import Findings, Fit, Placebo, Problem, Progress, Weights
from scevae_cli.models.families import FAMILIES, offset_of
from scevae_cli.models.linear import group_contrasts
from scevae_cli.models.response import LagResponse, remember
from scevae_cli.models.shapes import Shapes
from scevae_cli.models.structured import readings, verdict, working
from scevae_cli.models.structured.analysis import Analysis, analyse
from scevae_cli.models.structured.design import Design, design_of
from scevae_cli.models.structured.settings import Settings
from scevae_cli.models.structured.solution import Solution
from scevae_cli.models.structured.terms import CAUSE, OUTCOME, Key, Kind, Node, Role
from scevae_cli.models.structured.verdict import Ruling
from scevae_cli.seeds import stream

# A proxy is named as acting if its placebo is the largest, and passes both of these.
ACTING_ERRORS, ACTING_CORRELATION = 4.0, 0.1
_TARGETS = (CAUSE, OUTCOME)


def weights_of(problem: Problem, settings: Settings, progress: Progress) -> Weights:
    series, discarded = readings.cleaned(problem.series)
    design, linear_outcome = (
        (design_of(series, settings), None)
        if series.outcome == "continuous"
        else working.linearised(series, settings)
    )
    found = analyse(series, design, settings.latent_dim, stream(problem.seed, "fit"), progress)
    solution = found.main.solution
    design = design.aligned_as(solution.design)
    whole = solution.carried_to(solution.linearised(design)) if series.hold_out else solution
    surprises = _forecast_errors(whole, design)
    if linear_outcome:
        values, root_weights, predictor = linear_outcome
        forecast = values - surprises / root_weights + offset_of(series)
        predictor = predictor + offset_of(series)
    else:
        forecast = series.effect - surprises
        predictor = interpolate(series.effect) - remember(_noise(whole, design), found.main.memory)
    draws, latent_share = found.draws._asdict(), np.nan_to_num(1 - found.regression_weight)
    if found.ruling is Ruling.NO_MODE:
        draws["coefficients"] = np.full_like(found.draws.coefficients, np.nan)
    return {
        **asdict(design.shapes),
        **draws,
        **discarded._asdict(),
        "unwatched": np.array([design.unwatched]),
        **_proxy_findings(found, series),
        "confounder": replace(found.main, solution=whole).confounder,
        "predictor": predictor,
        "attenuation": np.array([working.attenuation(solution, series, predictor, latent_share)]),
        "forecast": FAMILIES[series.outcome].mean(forecast),
        "ruling": np.array([list(Ruling).index(found.ruling)]),
        "figures": np.array(
            [
                solution.log_evidence,
                found.feedback,
                found.bends,
                found.misfit.scale if found.misfit else np.nan,
                found.regression_weight,
            ]
        ),
    }


def restore_fit(series: Series, weights: Weights, settings: Settings) -> Fit:
    ruling = list(Ruling)[weights["ruling"].item()]
    curves = Shapes(weights["standard"], weights["landmarks"], weights["mixing"])
    log_evidence, feedback, bends, scale, regression_weight = weights["figures"].tolist()
    names = [variable.name for variable in series.proxy_variables]
    findings = Findings(
        ruling.verdict,
        ruling.reason,
        weights["confounder"],
        weights["forecast"],
        weights["proxy_lags"].tolist(),
        weights["proxy_strengths"].tolist(),
        details={
            "log_evidence": log_evidence,
            "feedback": feedback,
            "feedback_may_be_confounding": float(ruling is Ruling.UNSEEN),
            "misfit_scale": scale,
            "regression_weight": regression_weight,
        },
        bounded=ruling.bounded,
        converged=ruling is not Ruling.NO_MODE,
        bends=bool(bends),
        placebos=[
            Placebo(names[int(proxy)], "outcome" if target else "cause", estimate, error, acts > 0)
            for proxy, target, estimate, error, acts in weights["placebos"].tolist()
        ],
        notes=_notes(series, weights),
        longest_lag=settings.effect_lag,
    )
    return LagResponse(
        series,
        findings,
        predictor=weights["predictor"],
        curves=curves,
        modifiers=np.column_stack([group_contrasts(series), weights["confounder"]]),
        term_shapes=weights["term_shapes"],
        kernels=weights["kernels"],
        coefficients=weights["coefficients"],
        without_misfit=weights["without_misfit"] if np.isfinite(scale) else None,
        attenuation=weights["attenuation"].item(),
        influences=weights["influences"],
    )


def _noise(solution: Solution, design: Design) -> Array:
    """(time,) Y's error, given z."""
    mode, system = solution.mode, solution.mode.system
    error = system.errors(mode.parameters, mode.smoothed.mean, len(system.equations) - 1)[0]
    return system.spread_out(error, len(design.counted)) * design.counted * design.outcome_unit


def _forecast_errors(solution: Solution, design: Design) -> Array:
    """By the filter, which must not have a late proxy's readings before they were made."""
    late = [channel.timing.lag > 0 for channel in design.channels]
    equations = [
        e for e in solution.equations if e.node.kind is not Kind.PROXY or not late[e.node.number]
    ]
    mode = solution.within(equations)
    errors = mode.system.filter(mode.parameters)[1]
    return mode.system.spread_out(errors, len(design.counted), np.nan) * design.outcome_unit


def _proxy_findings(found: Analysis, series: Series) -> Weights:
    solution = found.main.solution
    mode, shares = solution.mode, verdict.strengths(solution)
    lags, strengths = np.zeros(len(series.proxy_variables), int), np.zeros(series.proxies.shape[1])
    for number, (proxy, _, timing, _) in reversed(list(enumerate(solution.design.channels))):
        strengths[proxy] = shares.get(proxy, 0.0)
        # The step at which it shows z most clearly.
        keys = [Key(Node(Kind.PROXY, number), Role.LOADING, dim) for dim in solution.structure.dims]
        now, before = (sum(mode.value(k._replace(lag=lag)) ** 2 for k in keys) for lag in (0, 1))
        lags[proxy] = (timing.lag + (before > now)) * (strengths[proxy] > verdict.FAINT)
    return {"proxy_lags": lags, "proxy_strengths": strengths, "placebos": _placebos(found)}


def _placebos(found: Analysis) -> Array:
    """Rows of proxy, target, estimate, standard error, and whether it seems to act. A link is given
    as the standardised effect that it would feign, if it lay between W and Y."""
    if not found.placebos:
        return np.empty((0, 5))
    solution, mode = found.main.solution, found.main.solution.mode
    links = dict(zip(found.placebos.keys, zip(*found.placebos.each(), strict=True), strict=True))
    for node, source in solution.structure.direct:
        (at,) = mode.system.at[key := Key(node, Role.DIRECT, source)]
        unit = mode.noise(source) / mode.noise(node)
        links[key] = unit * mode.parameters[at], unit * np.sqrt(mode.covariance[at, at])
    rows = np.array(
        [
            [solution.design.channels[key.source.number].proxy, key.equation == OUTCOME, *link]
            for key, link in links.items()
            if key.equation in _TARGETS and key.source and not key.lag
        ]
    )
    rows = rows[np.argsort(-np.abs(rows[:, 2] / rows[:, 3]), kind="stable")]
    rows = rows[np.sort(np.unique(rows[:, :2], axis=0, return_index=True)[1])]  # one for all levels
    proxy, _, estimate, error = rows.T
    acts = np.abs(estimate) > np.maximum(ACTING_ERRORS * error, ACTING_CORRELATION)
    rows[:, 2:] *= found.noise_ratio / solution.design.ratio
    rows = np.column_stack([rows, acts & (proxy == proxy[0])])
    return rows[np.lexsort((rows[:, 1], proxy))]


def _notes(series: Series, weights: Weights) -> list[str]:
    notes = []
    for column, name in enumerate(variable.name for variable in series.proxy_variables):
        if weights["copied"][column]:
            notes.append(f"Warning: left out the proxy {name}, which the other proxies determine.")
        if count := weights["frozen"][column]:
            notes.append(f"Steps at which {name} is stuck at one value, taken for gaps: {count:,}.")
        if count := weights["spikes"][column]:
            notes.append(f"Lone spikes in {name}, taken for gaps: {count:,}.")
    if count := weights["unwatched"].item():
        opening = "Warning: steps" if count > len(series) / 20 else "Steps"
        notes.append(f"{opening} left out, being far from any proxy's reading: {count:,}.")
    return notes
