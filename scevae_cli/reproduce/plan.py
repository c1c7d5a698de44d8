"""Which sweeps a request needs, and which of the user's overrides each of them takes."""

import re
from collections.abc import Mapping, Sequence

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
    "readings": "readings",
}
TABLES = ("table1", "table2", "readings")
_BY_NAME_ONLY = ("readings",)  # no part of the paper
EXPERIMENTS = tuple(dict.fromkeys(filter(None, EXPERIMENT_OF.values())))
PRESETS = "experiment/size"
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
    wanted = names or EXPERIMENT_OF.keys() - _BY_NAME_ONLY
    return [name for name in EXPERIMENT_OF if name in wanted]


def _params(group: str, choice: str) -> dict[str, str]:
    params = option_values(group, choice)["hydra"]["sweeper"]["params"]
    return {key: str(values) for key, values in params.items()}


def _spelt_out(overrides: Sequence[str]) -> dict[str, str]:
    """Each key's last override, with a preset replaced by its settings."""
    lines = []
    for override in overrides:
        if key_of(override) == PRESETS:
            preset = _params(PRESETS, override.partition("=")[2])
            lines += [f"{key}={value}" for key, value in preset.items()]
        else:
            lines.append(override)
    return {key_of(line): line for line in lines}


def _as_taken_by(params: Mapping[str, str], override: str) -> str | None:
    """The part of an override that fits the sweep with these parameters, if any does."""
    key, value = key_of(override), override.partition("=")[2]
    if key in GROUPS:  # narrows the sweep to some of its options
        kept = [choice for choice in value.split(",") if choice in params[key].split(",")]
        return f"{key}={','.join(kept)}" if kept else None
    if _SEVERAL_VALUES.fullmatch(value) and key not in params and changes_results(override):
        return None  # its table or figure would average over the values unseen
    group, _, setting = key.partition(".")
    if group in GROUPS:
        known = any(setting in option_values(group, each) for each in params[group].split(","))
        return override if known else None
    return override


def overrides_by_experiment(overrides: Sequence[str]) -> dict[str, list[str]]:
    """An override goes to the experiments that it fits, and is refused if it fits none."""
    lines = _spelt_out(overrides)
    sweeps = {experiment: _params("experiment", experiment) for experiment in EXPERIMENTS}
    for key, line in lines.items():
        require(
            key not in ("experiment", "hydra.sweep.dir", "hydra.run.dir"),
            f"scevae reproduce sets {key} itself; name what you want, and the folder with --out",
        )
        require(
            any(_as_taken_by(params, line) for params in sweeps.values()),
            f"{line} fits none of the paper's experiments; check its spelling, and give "
            "several values only for a setting that one of them sweeps",
        )
    for params in sweeps.values():
        for group in lines.keys() & GROUPS.keys():
            if narrowed := _as_taken_by(params, lines[group]):
                params[group] = narrowed.partition("=")[2]
    return {
        experiment: [part for line in lines.values() if (part := _as_taken_by(params, line))]
        for experiment, params in sweeps.items()
    }
