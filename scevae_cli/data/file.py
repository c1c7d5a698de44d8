"""A user's own file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scevae_cli.data.series import Array, Loaded, Series, Variable
from scevae_cli.errors import require


@dataclass
class Settings:
    name: str
    path: Any
    cause: str | None
    effect: str | None
    proxies: list[str]
    controls: list[str]
    time: Any

    def __post_init__(self) -> None:
        require(self.cause, "dataset.cause is not set; name the column of the cause")
        require(self.effect, "dataset.effect is not set; name the column of the effect")


def load(settings: Settings, seed: int, columns: Sequence[str] = ()) -> Loaded:
    import pandas as pd

    require(settings.path, "dataset.path is not set; name your file")
    path = Path(settings.path).expanduser()
    require(path.is_file(), f"{path} is not a file; check dataset.path")
    return from_memory(pd.read_csv(path), settings, columns)


def from_memory(data: Any, settings: Settings, columns: Sequence[str] = ()) -> Loaded:
    def read(*names: Any) -> Array:
        for name in names:
            require(name in data, f"there is no column {name}")
        return data[list(names)].to_numpy(float)

    def describe(name: str) -> Variable:
        binary = set(data[name].dropna()) == {0, 1}
        return Variable(name, kind="binary", levels=("0", "1")) if binary else Variable(name)

    values = read(settings.cause, settings.effect, *settings.proxies)
    series = Series(
        time=np.arange(len(data)),
        cause=values[:, 0],
        effect=values[:, 1],
        proxies=values[:, 2:],
        controls=read(*settings.controls),
        calendar=np.linspace(-1.7, 1.7, len(data))[:, None],
        selected=np.ones(len(data), dtype=bool),
        cause_variable=Variable(str(settings.cause)),
        effect_variable=Variable(str(settings.effect)),
        proxy_variables=tuple(map(describe, settings.proxies)),
        control_variables=tuple(map(Variable, settings.controls)),
    )
    checksum = hashlib.sha256(values.tobytes()).hexdigest()
    extra = {name: read(name)[:, 0] for name in columns}
    return Loaded(series, checksum, (f"Read {len(data):,} rows.",), columns=extra)
