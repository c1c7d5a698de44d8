"""From a loaded series to its result: intervene, fit, evaluate, check."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from scevae_cli.data.series import Loaded, Series
from scevae_cli.effects.checks import run_checks
from scevae_cli.effects.curves import check_reference, observed_doses
from scevae_cli.effects.evaluate import evaluate
from scevae_cli.effects.refit import score_by_refit
from scevae_cli.effects.result import Result
from scevae_cli.models.base import Fit, Problem, Progress
from scevae_cli.runs.cache import StoredFit, fit_once
from scevae_cli.seeds import stream
from scevae_cli.settings import RunSettings, implementation

log = logging.getLogger(__name__)
FIT_SHARE = 0.8  # of the progress bar


def columns_to_read(settings: RunSettings) -> tuple[str, ...]:
    column = getattr(settings.intervention, "column", None)
    return () if column is None else (column,)


def analyse(
    loaded: Loaded,
    settings: RunSettings,
    device: str,
    progress: Progress,
    stored: StoredFit | None = None,
) -> tuple[Result, StoredFit]:
    """Everything between reading and writing. `stored` is the fit, if it is already made."""
    model, seed, cache = settings.model, settings.seed, settings.cache
    restore = implementation("model", model.name).restore
    # Before the fit, which takes long, because these may still find fault with the input.
    check_reference(loaded.series, observed_doses(loaded.series), settings.reference)
    intervention = implementation("intervention", settings.intervention.name).intervene(
        loaded, settings.intervention, stream(seed, "intervention")
    )
    if stored is None:
        problems = [Problem(loaded.series, seed)]
        [stored] = fit_once(problems, model, device, cache, lambda at: progress(FIT_SHARE * at))
    progress(FIT_SHARE)
    log.info("The %s fit is %s", model.name, "reused" if stored.reused else f"made on {device}")
    fit = restore(loaded.series, stored.weights, model)

    refits = count()

    def refit(variants: Sequence[Series]) -> list[Fit]:
        earlier = next(refits)

        def onward(at: float) -> None:  # how many will follow is unknown
            progress(1 - (1 - FIT_SHARE) * 0.7 ** (earlier + at))

        # On the CPU, because a sweep's workers run the checks while its GPU makes further fits.
        problems = [Problem(series, seed) for series in variants]
        fits = fit_once(problems, model, "cpu", cache, onward)
        return [
            restore(series, made.weights, model)
            for series, made in zip(variants, fits, strict=True)
        ]

    further = refit(loaded.series.of_further_causes()) if loaded.series.further_causes else []
    asked = settings.horizon, settings.per, settings.reference
    result = evaluate(loaded, fit, intervention, model.name, *asked, further)
    if f"{model.name}/{settings.intervention.name}" in settings.refit:
        result = score_by_refit(result, loaded, intervention, refit)
    result = run_checks(result, fit, refit, settings.checks, seed)
    progress(1.0)  # a job that waits for these fits may start
    return replace(result, metrics={**result.metrics, "fit_reused": stored.reused}), stored
