"""`estimate`: the command's experiment, on data that is already in memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from scevae_cli import experiment
from scevae_cli.analysis import analyse, columns_to_read
from scevae_cli.data.file import from_memory, grid_from_memory
from scevae_cli.effects.result import Effect, Result
from scevae_cli.errors import require
from scevae_cli.maps import folder as maps
from scevae_cli.models.base import Verdict
from scevae_cli.pooling import folder as pooling
from scevae_cli.report.kinds import kind_of
from scevae_cli.report.page import run_fragment
from scevae_cli.report.plotting import style
from scevae_cli.report.tidy import tidy_effects
from scevae_cli.runs.cache import StoredFit
from scevae_cli.runs.claims import claim_run, folder_lock, identity
from scevae_cli.runs.devices import device_for, uses_gpu
from scevae_cli.runs.folder import Provenance, describe
from scevae_cli.runs.progress import Display
from scevae_cli.settings import (
    GROUPS,
    RunSettings,
    defaults,
    option_values,
    run_settings,
    unknown_setting,
)


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """`metrics` is what `metrics.json` would hold, and `arrays` what `results.nc` would."""

    settings: RunSettings
    provenance: Provenance
    fit: StoredFit | None  # a map or a pooled effect keeps none

    @property
    def effect(self) -> Effect:
        return self.metrics["effect"]

    @property
    def verdict(self) -> Verdict:
        return self.metrics["verdict"]

    def table(self) -> pd.DataFrame:
        """A row for each effect, as the summary states it; for a map, a row for each cell."""
        if self.settings.is_map:
            return self.arrays.to_dataframe().reset_index()
        return tidy_effects(self.metrics)

    @property
    def figures(self) -> list[str]:
        """The names that `figure` takes."""
        return list(kind_of(self).figures(self))

    def figure(self, name: str) -> Figure:
        """One of the report's figures, drawn afresh, to restyle or save."""
        drawers = kind_of(self).figures(self)
        require(name in drawers, f"there is no figure {name!r}; use one of {', '.join(drawers)}")
        with style():
            return drawers[name]()

    def save(self, folder: Path | str) -> Path:
        """Write the run's folder, with its report. A folder that holds another run is refused."""
        folder = Path(folder).expanduser()
        # Data in memory has no path to tell it by.
        claim_run(folder, {**identity(self.settings), "data": self.provenance["input_checksum"]})
        with folder_lock(folder):
            if self.fit is None:
                (maps if self.settings.is_map else pooling).save(folder, self, self.provenance)
            else:
                experiment.save(folder, self, self.fit, self.provenance)
        return folder

    def __repr__(self) -> str:
        return kind_of(self).summary(self)

    def _repr_html_(self) -> str | None:
        return None if self.settings.is_map else run_fragment(self)


def estimate(
    data: object,
    cause: Sequence[str] | str,
    effect: str,
    proxies: Sequence[str] | str | None = None,
    *,
    controls: Sequence[str] | str | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Estimate:
    """Estimate how much the column `cause` changes the column `effect`. No file is written.

    `proxies` are noisy signs of the hidden confounder, and `controls` are measured confounders.
    `options` are the command's top-level settings (`model`, `intervention`, `seed`, `device`,
    `horizon`, `per`, `reference`, `checks`) and those of `dataset=file` (such as `time`, `outcome`
    or `by`). `cause` may be a list. `settings` takes any other setting
    by its name on the command line; fits are cached only if it has `cache.dir`.
    With `space="cells"` the result's `arrays` are maps, made over all cores.

    >>> estimate(table, "pm10", "death", controls="temp", outcome="count", per=10)

    Raises `UserError`, a ValueError, for a mistake in the data or the settings.
    """
    named = dict(cause=cause, effect=effect, proxies=proxies, controls=controls)
    for role, value in named.items():
        is_data = isinstance(value, pd.Series | pd.DataFrame | xr.DataArray)
        require(
            not (is_data or (role == "effect" and np.ndim(effect))),
            f"{role} is a {type(value).__name__}; give the name of a column of data",
        )
    columns = named | dict(proxies=_names(proxies), controls=_names(controls))
    chosen = _settings({**columns, **options, **(settings or {})})
    device = device_for(chosen)
    with _one_thread(chosen), Display(f"Fitting model={chosen.model.name}") as display:
        if chosen.by_place:
            combine = maps.estimate_map if chosen.is_map else pooling.estimate_pooled
            grid, fit = grid_from_memory(data, chosen.dataset), None
            result, checksum = combine(grid, chosen, device, display.show), grid.checksum
        else:
            loaded = from_memory(data, chosen.dataset, columns_to_read(chosen))
            result, fit = analyse(loaded, chosen, device, display.show)
            checksum = loaded.checksum
    arguments = {**columns, **options, **({"settings": dict(settings)} if settings else {})}
    listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    call = f"scevae_cli.estimate(data, {listed})"
    provenance = describe(call, device, checksum, chosen.seed)
    return Estimate(result.metrics, result.arrays, chosen, provenance, fit)


def _names(columns: Sequence[str] | str | None) -> list[str]:
    if columns is None:
        return []
    return [str(columns)] if np.isscalar(columns) else list(columns)


def _plain(value: Any) -> Any:
    """A notebook's value as the command line would give it."""
    if isinstance(value, date | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index | pd.Series):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _settings(given: Mapping[str, Any]) -> RunSettings:
    values = defaults()
    del values["dataset"]
    cache = {**values.pop("cache"), "enabled": "cache.dir" in given}
    parts: dict[str, dict[str, Any]] = {"cache": cache, **{group: {} for group in GROUPS}}
    for key, value in given.items():
        value = _plain(value)
        part, _, name = key.rpartition(".")
        if key in values:
            values[key] = value
        elif part in parts:
            parts[part][name] = value
        elif key in option_values("dataset", "file"):
            parts["dataset"][key] = value
        else:
            raise unknown_setting(key, [*values, *option_values("dataset", "file")])
    choices = {**values, "dataset": "file"}
    groups = {group: option_values(group, choices[group]) | parts[group] for group in GROUPS}
    return run_settings({**values, **groups, "cache": cache})


@contextmanager
def _one_thread(settings: RunSettings) -> Iterator[None]:
    """Compute as the command does, and then give the session its threads back."""
    with ExitStack() as restore:
        if uses_gpu(settings):  # and so torch, which must be loaded before it can be limited
            import torch

            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        restore.enter_context(threadpool_limits(1))
        yield
