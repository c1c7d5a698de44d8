"""From overrides to checked jobs. Nothing here writes a file, so a refusal leaves no trace."""

import copy
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, flag_override
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException
from yaml import YAMLError

from scevae_cli.cli.hydra_private import apply_overrides, get_overrides_dirname
from scevae_cli.errors import UserError, require
from scevae_cli.runs.claims import Job
from scevae_cli.settings import CONF, run_settings, unknown_setting


@dataclass(frozen=True)
class Planned:
    job: Job
    config: DictConfig  # with Hydra's own node

    def on_cores(self, cores: int) -> "Planned":
        return replace(self, job=replace(self.job, cores=cores))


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
        if error.override.count("[") > error.override.count("]"):  # the shell split it at a space
            key = error.override.partition("=")[0]
            return UserError(f"the list in {key} is not closed; quote it whole, as '{key}=[a, b]'")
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


class _UserFolders(SearchPathPlugin):
    """The user's two folders of configs, which come before and after ours."""

    given: ClassVar[dict[str, str]] = {}

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for flag, folder in self.given.items():
            add = search_path.prepend if flag == "config-path" else search_path.append
            add(flag, f"file://{folder_of(folder)}", anchor=SearchPathQuery(provider="main"))


def config_loader(config_path: str | None, config_dir: str | None) -> ConfigLoader:
    """Set Hydra up as `hydra.main` does."""
    folders = {"config-path": config_path, "config-dir": config_dir}
    _UserFolders.given = {flag: folder for flag, folder in folders.items() if folder is not None}
    for flag, folder in _UserFolders.given.items():
        require(os.path.isdir(folder), f"{folder} is not a folder; check --{flag}")
    Plugins.instance().register(_UserFolders)
    GlobalHydra.instance().clear()
    initialize_config_dir(str(CONF), job_name="scevae", version_base="1.3")
    return GlobalHydra.instance().config_loader()


class Composer:
    """A job's config, alone or in a sweep. Each choice of options is read only once."""

    def __init__(self, loader: ConfigLoader, master: DictConfig) -> None:
        self.parse = cache(OverridesParser.create(loader).parse_override)
        self._is_group = cache(lambda key: bool(loader.get_group_options(key)))
        self._load = cache(lambda *choices: loader.load_sweep_config(master, list(choices)))

    def chosen(self, lines: Sequence[str]) -> DictConfig:
        """The options that `lines` choose, with their default values. It is shared."""
        return self._load(*filter(self._is_choice, lines))

    def compose(self, lines: Sequence[str]) -> DictConfig:
        config = copy.deepcopy(self.chosen(lines))
        values = [self.parse(line) for line in lines if not self._is_choice(line)]
        apply_overrides(values, config)
        config.hydra.overrides.task = list(lines)
        style = config.hydra.job.config.override_dirname
        config.hydra.job.override_dirname = get_overrides_dirname(
            list(map(self.parse, lines)), **style
        )
        return config

    def _is_choice(self, line: str) -> bool:
        override = self.parse(line)
        return self._is_group(override.key_or_group) and not isinstance(override.value(), dict)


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
    """A launcher, an experiment or tiles imply -m, so nothing trains on a login node unasked."""
    hydra = config.hydra
    launched = hydra.runtime.choices["hydra/launcher"] not in ("cores", "basic")
    implied = launched or hydra.sweeper.get("params") or tile_sweep(config)
    return hydra.mode == RunMode.MULTIRUN or bool(implied)


def tile_sweep(config: DictConfig) -> list[str]:
    """`tiles=8` without a `tile` stands for a sweep over all eight."""
    tiles = config.get("tiles")
    split = isinstance(tiles, int) and tiles > 1 and config.get("tile") is None
    return [f"tile=range({tiles})"] if split else []


@one_line_errors()
def plan_run(loader: ConfigLoader, master: DictConfig, flags: Sequence[str]) -> Planned:
    composer = Composer(loader, master)
    lines: Any = OmegaConf.to_container(master.hydra.overrides.task)
    for override in map(composer.parse, lines):
        require(
            not override.is_sweep_override(),
            f"{override.input_line} has several values; add -m to sweep over them, "
            "or write a list as [a,b]",
        )
    config = composer.compose(lines)
    config.hydra.mode = RunMode.RUN
    HydraConfig.instance().set_config(config)
    return plan_job(config, folder_of(config.hydra.run.dir), flags)


def folder_of(setting: Any) -> Path:
    return Path(os.path.abspath(os.path.expanduser(str(setting))))


def plan_job(config: DictConfig, folder: Path, flags: Sequence[str], **place: Any) -> Planned:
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
