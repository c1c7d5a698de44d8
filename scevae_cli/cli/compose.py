"""From overrides to checked jobs. Nothing here writes a file, so a refusal leaves no trace."""

import math
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf, flag_override
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException
from yaml import YAMLError

from scevae_cli.errors import UserError, require
from scevae_cli.runs.claims import Job
from scevae_cli.settings import CONF, GROUPS, run_settings, unknown_setting

MAX_JOBS = 100_000


@dataclass(frozen=True)
class Planned:
    job: Job
    config: DictConfig  # with Hydra's own node


@contextmanager
def one_line_errors() -> Iterator[None]:
    """For a block that only composes: Hydra raises a bare ValueError for some bad overrides."""
    try:
        yield
    except UserError:
        raise
    except (HydraException, OmegaConfBaseException, ValueError, YAMLError) as error:
        raise _explain(error) from error


def _explain(error: Exception) -> UserError:
    if isinstance(error, OverrideParseException):
        reason = str(error).splitlines()[0]
        return UserError(f"cannot read {error.override!r} ({reason}); write KEY=VALUE")
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        return UserError(f"{group}={choice} is unknown; use one of {', '.join(error.options)}")
    cause = error.__cause__
    if isinstance(cause, ConfigAttributeError | ConfigKeyError):
        return unknown_setting(str(cause.full_key), map(str, cause.parent_node.keys()))
    text = f"{error} {cause or ''}"
    return UserError(
        " ".join(re.split(r"Config search path|Search path:|full_key:", text)[0].split())
    )


def config_loader(config_path: str | None, config_dir: str | None) -> ConfigLoader:
    """Set Hydra up as `hydra.main` does. The user's two folders come before and after ours."""
    setbase("1.3")
    search_path = create_config_search_path(None)
    for provider, folder in (
        ("config-path", config_path),
        ("main", CONF),
        ("config-dir", config_dir),
    ):
        if folder is not None:
            require(os.path.isdir(folder), f"{folder} is not a folder; check --{provider}")
            last = SearchPathQuery(provider="schema")
            search_path.prepend(provider, f"file://{folder_of(folder)}", anchor=last)
    GlobalHydra.instance().clear()
    return Hydra.create_main_hydra2("scevae", search_path).config_loader


@one_line_errors()
def outline(loader: ConfigLoader, name: str, overrides: list[str]) -> DictConfig:
    """The config as far as all jobs of a sweep share it.

    Settings inside a group are left to each job, as the option that has them may be swept.
    """
    parsed = OverridesParser.create(loader).parse_overrides(overrides)
    own = {str(each.input_line): each for each in parsed if not each.is_hydra_override()}
    shared = [line for line in overrides if line not in own or "." not in own[line].key_or_group]
    config = loader.load_configuration(name, shared, RunMode.MULTIRUN)
    config.hydra.overrides.task = [line for line in overrides if line in own]
    return config


def wants_sweep(config: DictConfig) -> bool:
    """A launcher or an experiment implies -m, so that nothing trains on a login node unasked."""
    hydra = config.hydra
    launched = hydra.runtime.choices["hydra/launcher"] not in ("cores", "basic")
    return hydra.mode == RunMode.MULTIRUN or launched or bool(hydra.sweeper.get("params"))


@one_line_errors()
def plan_run(
    loader: ConfigLoader, name: str, overrides: list[str], flags: Sequence[str]
) -> Planned:
    for override in OverridesParser.create(loader).parse_overrides(overrides):
        require(
            not override.is_sweep_override(),
            f"{override.input_line} has several values; add -m to sweep over them, "
            "or write a list as [a,b]",
        )
    config = loader.load_configuration(name, overrides, RunMode.RUN)
    config.hydra.mode = RunMode.RUN
    HydraConfig.instance().set_config(config)
    return _plan(config, folder_of(config.hydra.run.dir), flags)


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
    overrides = OverridesParser.create(loader).parse_overrides(lines)
    return list({override.get_key_element(): override for override in overrides}.values())


def count_jobs(overrides: Sequence[Override]) -> int:
    counts = []
    for override in filter(Override.is_sweep_override, overrides):
        line = override.input_line
        require(override.is_discrete_sweep(), f"{line} is continuous; list its values")
        values = zip(range(MAX_JOBS + 1), override.sweep_iterator(), strict=False)
        counts.append(sum(1 for _ in values))
        require(counts[-1], f"{line} has no values, so there is nothing to run")
    require(math.prod(counts) <= MAX_JOBS, f"the sweep has over {MAX_JOBS:,} jobs; split it")
    return math.prod(counts)


@one_line_errors()
def plan_sweep(
    loader: ConfigLoader, master: DictConfig, overrides: list[Override], flags: Sequence[str]
) -> list[Planned]:
    """Every job of the sweep. Afterwards `hydra.sweep.dir` in `master` is an absolute path."""
    plans = []
    for number, job_lines in enumerate(_combinations(loader, master, overrides)):
        lines = [line for line in job_lines if line is not None]
        config = loader.load_sweep_config(master, lines)
        config.hydra.mode = RunMode.MULTIRUN
        config.hydra.job.num, config.hydra.job.id = number, str(number)
        HydraConfig.instance().set_config(config)
        if number == 0:
            folder = folder_of(config.hydra.sweep.dir)
            OmegaConf.copy_cache(config, master)  # one ${now:...} for all jobs
            master.hydra.sweep.dir = str(folder)
        swept = {
            override.key_or_group: _cell(line)
            for override, line in zip(overrides, job_lines, strict=True)
            if override.is_sweep_override()
        }
        subfolder = folder_of(folder / str(config.hydra.sweep.subdir))
        plans.append(_plan(config, subfolder, flags, number=number, swept=swept))
    folders = {plan.job.folder for plan in plans}
    require(
        len(folders) == len(plans) and all(folder in each.parents for each in folders),
        "hydra.sweep.subdir must give each job its own folder inside hydra.sweep.dir",
    )
    return plans


def _combinations(
    loader: ConfigLoader, master: DictConfig, overrides: list[Override]
) -> list[tuple[str | None, ...]]:
    """Each job's line for each override, or None for a setting that only other options have.

    So `model=paper,regression model.steps=10,20` is two jobs of one model and one of the other.
    """
    jobs: Any = BasicSweeper.split_arguments(overrides, max_batch_size=None)[0]
    keys = [override.get_key_element() for override in overrides]

    @cache
    def config_with(*choices: str) -> DictConfig:
        return loader.load_sweep_config(master, list(choices))

    def has(job: list[str], group: str, name: str) -> bool:
        choices = (line for key, line in zip(keys, job, strict=True) if key in GROUPS)
        return name in config_with(*choices).get(group, {})

    for place, key in enumerate(keys):
        group, _, name = key.partition(".")
        if name and group in GROUPS:
            lacking = [job for job in jobs if not has(job, group, name)]
            if len(lacking) < len(jobs):  # otherwise it stays, and is refused
                for job in lacking:
                    job[place] = None
    return list(dict.fromkeys(map(tuple, jobs)))


def folder_of(setting: Any) -> Path:
    return Path(os.path.abspath(os.path.expanduser(str(setting))))


def _cell(line: str | None) -> Any:
    """An override's value as it stands in the summary: a number where it is one, else text."""
    if line is None:
        return ""
    value = OverridesParser.create().parse_override(line).value()
    if isinstance(value, list):
        return f"[{','.join(map(str, value))}]"
    return value if isinstance(value, int | float) and math.isfinite(value) else str(value)


def _plan(config: DictConfig, folder: Path, flags: Sequence[str], **place: Any) -> Planned:
    with flag_override(config.hydra, "readonly", False):
        config.hydra.runtime.output_dir = str(folder)
        config.hydra.job.chdir = False  # relative paths keep meaning what the user typed
    values: Any = {key: config[key] for key in config.keys() - {"hydra"}}
    for key, value in values.items():
        if OmegaConf.is_config(value):
            values[key] = OmegaConf.to_container(value, resolve=True)
    lines: Any = OmegaConf.to_container(config.hydra.overrides.task)
    lines = [line for line in lines if not line.startswith("hydra/")]
    command = shlex.join(["scevae", "run", *flags, *lines])
    return Planned(Job(run_settings(values), folder, command, **place), config)
