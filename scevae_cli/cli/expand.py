"""From a sweep's overrides to its checked jobs."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from scevae_cli.cli.compose import (
    Composer,
    Planned,
    folder_of,
    one_line_errors,
    plan_job,
    tile_sweep,
)
from scevae_cli.errors import require
from scevae_cli.models.base import Progress
from scevae_cli.settings import GROUPS

MAX_JOBS = 10_000  # each is held in memory with its whole config


@one_line_errors()
def sweep_overrides(loader: ConfigLoader, master: DictConfig) -> list[Override]:
    """The experiment's overrides and then the command line's, each key once."""
    sweeper = master.hydra.sweeper
    require(
        sweeper._target_.endswith(".BasicSweeper"),
        "a job returns no objective to optimise; use hydra/sweeper=basic",
    )
    lines = [f"{key}={value}" for key, value in (sweeper.params or {}).items()]
    lines += OmegaConf.to_container(master.hydra.overrides.task)  # type: ignore[arg-type]
    if not any(line.startswith("tile=") for line in lines):
        lines += tile_sweep(master)
    overrides = OverridesParser.create(loader).parse_overrides(lines)
    return list({override.get_key_element(): override for override in overrides}.values())


def _check_size(overrides: Sequence[Override]) -> None:
    counts = []
    for override in filter(Override.is_sweep_override, overrides):
        line = override.input_line
        require(override.is_discrete_sweep(), f"{line} is continuous; list its values")
        values = zip(range(MAX_JOBS + 1), override.sweep_iterator(), strict=False)
        counts.append(sum(1 for _ in values))
        require(counts[-1], f"{line} has no values, so there is nothing to run")
    require(math.prod(counts) <= MAX_JOBS, f"the sweep has over {MAX_JOBS:,} jobs; split it")


@one_line_errors()
def plan_sweep(
    loader: ConfigLoader,
    master: DictConfig,
    overrides: list[Override],
    flags: Sequence[str],
    progress: Progress,
) -> list[Planned]:
    """Every job of the sweep. Afterwards `hydra.sweep.dir` in `master` is an absolute path."""
    composer, plans = Composer(loader, master), []
    _check_size(overrides)
    combinations = _combinations(composer, master, overrides)
    for number, lines in enumerate(combinations):
        progress(number / len(combinations))
        config = composer.compose([line for line in lines if line])
        config.hydra.mode = RunMode.MULTIRUN
        config.hydra.job.num, config.hydra.job.id = number, str(number)
        OmegaConf.copy_cache(master, config)
        HydraConfig.instance().set_config(config)
        if number == 0:
            folder = folder_of(config.hydra.sweep.dir)
            OmegaConf.copy_cache(config, master)  # one ${now:...} for all jobs
            master.hydra.sweep.dir = str(folder)
        swept = {
            override.key_or_group: _cell(composer.parse(line).value()) if line else ""
            for override, line in zip(overrides, lines, strict=True)
            if override.is_sweep_override()
        }
        subfolder = folder_of(folder / str(config.hydra.sweep.subdir))
        plans.append(plan_job(config, subfolder, flags, number=number, swept=swept))
    folders = {plan.job.folder for plan in plans}
    require(
        len(folders) == len(plans) and all(folder in each.parents for each in folders),
        "hydra.sweep.subdir must give each job its own folder inside hydra.sweep.dir",
    )
    return plans


def _lines(override: Override) -> list[str]:
    """The override once for each of its values."""
    swept = override.is_sweep_override()
    values = override.sweep_string_iterator() if swept else [override.get_value_element_as_str()]
    return [f"{override.get_key_element()}={value}" for value in values]


def _combinations(
    composer: Composer, master: DictConfig, overrides: list[Override]
) -> list[tuple[str, ...]]:
    """Each job's line for each override, which is empty for a setting that its option lacks.

    So `model=paper,regression model.steps=10,20` is two jobs of one model and one of the other.
    """
    jobs = [list(lines) for lines in product(*map(_lines, overrides))]
    configs = [composer.chosen(job) for job in jobs]
    typed = {line.partition("=")[0] for line in master.hydra.overrides.task}
    for place, key in enumerate(override.get_key_element() for override in overrides):
        group, _, name = key.partition(".")
        if group not in GROUPS or not name:
            continue
        lacking = [
            job
            for job, config in zip(jobs, configs, strict=True)
            if name not in config.get(group, {})
        ]
        # A key that no job has stays and is refused, unless it is an experiment's, for options
        # that the command line has replaced.
        if len(lacking) < len(jobs) or (group in typed and key not in typed):
            for job in lacking:
                job[place] = ""
    return list(dict.fromkeys(map(tuple, jobs)))


def _cell(value: Any) -> Any:
    """A swept value as it stands in the summary: a number where it is one, else text."""
    if isinstance(value, list):
        return f"[{','.join(map(str, value))}]"
    return value if isinstance(value, int | float) and math.isfinite(value) else str(value)
