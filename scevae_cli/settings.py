"""Typed settings. The defaults live in `conf/`, the types beside the code that uses them.

Each option of a group is one YAML file and one module. The file's `name` is the module's, and the
module's `Settings` dataclass is the file's schema, so it must import without torch.
"""

import copy
import difflib
import importlib
import importlib.util
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from scevae_cli.errors import UserError, require

PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout has it at the top level.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
GROUPS = {"dataset": "data", "intervention": "interventions", "model": "models"}


@dataclass
class CacheSettings:
    enabled: bool
    dir: str


@dataclass
class RunSettings:
    dataset: Any
    intervention: Any
    model: Any
    seed: int
    device: str
    horizon: int | None
    per: float
    reference: Any  # mean, minimum or a number
    checks: str
    refit: list[str]
    fdr: float
    tiles: int
    tile: int | None
    cache: CacheSettings

    def __post_init__(self) -> None:
        require(self.seed >= 0, f"seed={self.seed} is negative; use 0 or more")
        require(
            re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device),
            f"device={self.device} is unknown; use auto, cpu, cuda or cuda:N",
        )
        require(0 <= (self.horizon or 0) <= 1000, f"horizon={self.horizon} must be from 0 to 1000")
        require(0 < self.per < math.inf, f"per={self.per} must be a number above zero")
        require(
            self.reference in ("mean", "minimum") or type(self.reference) in (int, float),
            f"reference={self.reference} is unknown; use mean, minimum or a value of the cause",
        )
        if self.model:
            self._check_model()
        require(
            self.checks in ("none", "quick", "all"),
            f"checks={self.checks} is unknown; use none, quick or all",
        )
        require(0 < self.fdr < 1, f"fdr={self.fdr} must be between 0 and 1, such as 0.05")
        require(self.tiles >= 1, f"tiles={self.tiles} must be 1 or more")
        require(
            self.tile is None or 0 <= self.tile < self.tiles,
            f"tile={self.tile} must be from 0 to {self.tiles - 1}, as tiles={self.tiles}",
        )
        require(
            self.is_map or self.dataset is None or (self.tiles, self.tile) == (1, None),
            "tiles are parts of a map; set dataset.space=cells, or leave out tiles and tile",
        )

    def _check_model(self) -> None:
        outcome = getattr(self.dataset, "outcome", "continuous")
        by = getattr(self.dataset, "by", None)
        model = implementation("model", self.model.name)
        needs = {
            f"dataset.outcome={outcome}": outcome != "continuous",
            f"dataset.by={by}": by,
            f"dataset.space={self.space}": self.space in ("pooled", "stacked"),
        }
        for asked, needed in needs.items():
            require(
                not needed or getattr(model, "GENERALISED", False),
                f"model={self.model.name} cannot fit {asked}; use model=structured or regression",
            )
        # Beyond the lags that a model looks at, it would report a precise zero.
        if key := getattr(model, "LONGEST_LAG", None):
            usual = option_values("model", self.model.name)[key]
            if getattr(self.model, key) == usual < (self.horizon or 0):
                self.model = replace(self.model, **{key: self.horizon})

    @property
    def is_map(self) -> bool:
        return self.space == "cells"

    @property
    def space(self) -> str:
        return getattr(self.dataset, "space", "mean")

    @property
    def by_place(self) -> bool:
        """Whether each place gets a fit of its own."""
        return self.space in ("cells", "pooled")


def implementation(group: str, name: str) -> ModuleType:
    """The module behind one option of a group."""
    return importlib.import_module(f"scevae_cli.{GROUPS[group]}.{name}")


@cache
def _parsed(text: str) -> Any:
    return OmegaConf.to_container(OmegaConf.create(text))


def _read(path: Path) -> Any:
    return copy.deepcopy(_parsed(path.read_text(encoding="utf-8")))


def defaults() -> dict[str, Any]:
    """The top-level settings of `conf/config.yaml`, with each group's default choice."""
    values: Any = _read(CONF / "config.yaml")
    for entry in values["defaults"]:
        if isinstance(entry, dict):
            values.update(entry)
    return {field.name: values[field.name] for field in fields(RunSettings)}


def options(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def unknown_setting(key: str, known: Iterable[str]) -> UserError:
    """The error for a key that is not among the `known` keys beside it."""
    parent, dot, name = key.rpartition(".")
    names = [other for other in known if other not in ("name", "hydra")]
    for group in GROUPS:
        owners = [
            f"{group}={each}" for each in options(group) if name in option_values(group, each)
        ]
        if owners and not parent:
            return UserError(f"{key} is not a setting; did you mean {group}.{name}?")
        if owners and parent == group:
            choices = " or ".join(owners)
            return UserError(f"{key} is not a setting of this {group}; add {choices}, or drop it")
    if nearest := difflib.get_close_matches(name, names, n=1):
        return UserError(f"{key} is not a setting; did you mean {parent}{dot}{nearest[0]}?")
    if not names:
        return UserError(f"{key} is not a setting; this {parent} has none")
    return UserError(f"{key} is not a setting; {parent or 'the top level'} has {', '.join(names)}")


def _literal(value: Any) -> Any:
    """Keep OmegaConf from reading `${` in a value that is already resolved."""
    if isinstance(value, list | tuple):
        return [_literal(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _check(schema: Any, values: Mapping[str, Any], prefix: str) -> Any:
    """Build the dataclass `schema` from `values`, converting each to its field's type."""
    config = OmegaConf.structured(schema)
    for key, value in values.items():
        if key not in config.keys():  # noqa: SIM118, as `in` skips keys that have no value yet
            raise unknown_setting(f"{prefix}{key}", config.keys())
        try:
            config[key] = _literal(value)
        except OmegaConfBaseException as error:
            reason = str(error).splitlines()[0]
            raise UserError(f"{prefix}{key}={value} has the wrong type: {reason}") from error
    for key in OmegaConf.missing_keys(config):
        raise UserError(f"{prefix}{key} has no value; give it with {prefix}{key}=...")
    return OmegaConf.to_object(config)


def typed(group: str, values: Mapping[str, Any]) -> Any:
    """Check one group's values against its module's schema, and return that dataclass."""
    advice = f"choose with {group}=NAME, from {', '.join(options(group))}"
    require(isinstance(values, Mapping) and "name" in values, f"no {group} is chosen; {advice}")
    name = str(values["name"])
    require(name.isidentifier(), f"{group}.name={name} is unknown; {advice}")
    found = importlib.util.find_spec(f"scevae_cli.{GROUPS[group]}.{name}")
    schema = getattr(implementation(group, name), "Settings", None) if found else None
    require(schema, f"{group}.name={name} is unknown; {advice}")
    return _check(schema, values, f"{group}.")


def option_values(group: str, choice: str) -> dict[str, Any]:
    """What `conf/GROUP/CHOICE.yaml` holds."""
    known = options(group)
    require(choice in known, f"{group}={choice} is unknown; use one of {', '.join(known)}")
    values: Any = _read(CONF / group / f"{choice}.yaml")
    for base in values.pop("defaults", ()):  # an option may extend another of its group
        values = values if base == "_self_" else option_values(group, base) | values
    return values


def option(group: str, choice: str, **changes: Any) -> Any:
    """An option's typed settings, with some changed."""
    return typed(group, option_values(group, choice) | changes)


def run_settings(values: Mapping[str, Any]) -> RunSettings:
    """Check a whole resolved config."""
    require(isinstance(values.get("cache"), Mapping), "set cache.enabled or cache.dir, not cache")
    plain = {**values, **dict.fromkeys(GROUPS)}
    plain["cache"] = _check(CacheSettings, values["cache"], "cache.")
    groups = {group: typed(group, values.get(group, {})) for group in GROUPS}
    return replace(_check(RunSettings, plain, ""), **groups)
