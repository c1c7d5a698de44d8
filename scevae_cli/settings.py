"""Typed settings. The defaults live in `conf/`, the types beside the code that uses them.

Each option of a group is one YAML file and one module. The file's `name` is the module's, and the
module's `Settings` dataclass is the file's schema, so it must import without torch.
"""

import importlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from omegaconf import OmegaConf

from scevae_cli.errors import require

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout has it at the top level.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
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
    horizon: int
    checks: str
    cache: CacheSettings

    def __post_init__(self) -> None:
        require(self.seed >= 0, f"seed={self.seed} is negative; use 0 or more")
        require(
            re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device),
            f"device={self.device} is unknown; use auto, cpu, cuda or cuda:N",
        )
        require(20 <= self.horizon <= 1000, f"horizon={self.horizon} must be from 20 to 1000")
        require(
            self.checks in ("none", "quick", "all"),
            f"checks={self.checks} is unknown; use none, quick or all",
        )


def implementation(group: str, name: str) -> ModuleType:
    """The module behind one option of a group."""
    return importlib.import_module(f"scevae_cli.{GROUPS[group]}.{name}")


def typed(group: str, values: Mapping[str, Any]) -> Any:
    """Check one group's values against its module's schema, and return that dataclass."""
    schema = OmegaConf.structured(implementation(group, values["name"]).Settings)
    return OmegaConf.to_object(OmegaConf.merge(schema, values))


def option(group: str, choice: str, **changes: Any) -> Any:
    """The settings in `conf/GROUP/CHOICE.yaml`, with some changed."""
    values: Any = OmegaConf.merge(OmegaConf.load(CONF / group / f"{choice}.yaml"), changes)
    return typed(group, values)
