"""Which sweeps a request needs, and which of the user's overrides each of them takes."""

import re
from collections.abc import Sequence
from typing import Any

from scevae_cli.errors import require
from scevae_cli.settings import GROUPS, option_values

# What can be asked for, and the experiment behind it. Figure 4 is a formula and needs none.
EXPERIMENT_OF = {
    "table1": "table1",
    "table2": "table2",
    "fig3": "fig3",
    "fig4": None,
    "fig5": "fig3",
    "fig6": "fig6",
}
EXPERIMENTS = tuple(dict.fromkeys(filter(None, EXPERIMENT_OF.values())))
QUICK_FLAG = "--quick"
QUICK = ("seed=0,1", "dataset.length=200", "model.steps=20")
CLOUD_FILE_KEYS = ("dataset.path", "dataset.url", "dataset.sha256", "dataset.cache_dir")

_SEVERAL_VALUES = re.compile(r"[\w.+ -]+(,[\w.+ -]+)+|(range|choice)\(.*\)")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def changes_results(override: str) -> bool:
    """False for what only says where the work runs and where the files are."""
    return not key_of(override).startswith(("hydra", "cache.", "device", *CLOUD_FILE_KEYS))


def requested(names: Sequence[str]) -> list[str]:
    for name in names:
        require(name in EXPERIMENT_OF, f"{name} is unknown; use {', '.join(EXPERIMENT_OF)}")
    return [name for name in EXPERIMENT_OF if name in names or not names]


def _axes(experiment: str) -> dict[str, list[str]]:
    params: Any = option_values("experiment", experiment)["hydra"]["sweeper"]["params"]
    return {key: str(values).split(",") for key, values in params.items()}


def _as_taken_by(experiment: str, override: str) -> str | None:
    """The part of an override that fits the experiment, if any does."""
    axes, key, value = _axes(experiment), key_of(override), override.partition("=")[2]
    if key in GROUPS:  # narrows the experiment to some of its options
        kept = [choice for choice in value.split(",") if choice in axes[key]]
        return f"{key}={','.join(kept)}" if kept else None
    if _SEVERAL_VALUES.fullmatch(value) and key not in axes and changes_results(override):
        return None  # its table or figure would average over the values unseen
    group, _, setting = key.partition(".")
    if group in GROUPS:
        known = any(setting in option_values(group, choice) for choice in axes[group])
        return override if known else None
    return override


def overrides_for(experiment: str, overrides: Sequence[str]) -> list[str]:
    """Each key once, at its last value. One that fits no experiment at all is refused."""
    taken = {}
    for override in overrides:
        key = key_of(override)
        require(
            key not in ("experiment", "hydra.sweep.dir", "hydra.run.dir"),
            f"scevae reproduce sets {key} itself; name what you want, and the folder with --out",
        )
        require(
            any(_as_taken_by(each, override) for each in EXPERIMENTS),
            f"{override} fits none of the paper's experiments; check its spelling, and give "
            "several values only for a setting that one of them sweeps",
        )
        if part := _as_taken_by(experiment, override):
            taken[key] = part
    return list(taken.values())
