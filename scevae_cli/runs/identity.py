"""What makes a run the run that it is, also after settings are added or defaults change."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from scevae_cli.errors import UserError
from scevae_cli.settings import GROUPS, RunSettings, defaults, option_values, options, run_settings

Record = dict[str, Any]
_CHOSEN = "chosen"  # the dotted keys that were not at their default
_ABSENT = "absent"


def identity(settings: RunSettings) -> Record:
    """The settings that make a run what it is. Where it is computed and cached is not one."""
    values = asdict(settings)
    del values["cache"], values["device"]
    record = json.loads(json.dumps(values), parse_constant=str)
    return {**record, _CHOSEN: _departures(record, _defaults_today())}


def is_identity(content: Any) -> bool:
    """Whether scevae wrote this, and not another program that also keeps a `settings.json`."""
    return (
        isinstance(content, dict)
        and {"seed", "checks", "tiles"} <= content.keys()
        and all(isinstance(content.get(each), dict) and "name" in content[each] for each in GROUPS)
    )


def difference(earlier: Record, now: Record) -> str:
    """In words, how the two are different runs; or "".

    A setting agrees if it has the same value, or the value that the earlier choices give today.
    """
    there, here = _flat(earlier), _flat(now)
    keys = [key for key in there | here if there.get(key, _ABSENT) != here.get(key, _ABSENT)]
    today = _flat(_as_of_today(earlier)) if keys else {}
    for key in keys:
        if today.get(key, _ABSENT) != here.get(key, _ABSENT):
            return f"{key} is {there.get(key, _ABSENT)} there and {here.get(key, _ABSENT)} here"
    return ""


def _flat(record: Record) -> Record:
    flat = {f"{group}.{key}": value for group in GROUPS for key, value in record[group].items()}
    return flat | {key: value for key, value in record.items() if key not in (*GROUPS, _CHOSEN)}


def _defaults_for(record: Record, known: Record) -> Record:
    """The `known` defaults, for the record's dataset, intervention and model."""
    names = {group: record[group]["name"] for group in GROUPS}
    return known | {g: {**known[g].get(name, {}), "name": name} for g, name in names.items()}


def _departures(record: Record, known: Record) -> list[str]:
    usual = _flat(_defaults_for(record, known))
    return [key for key, value in _flat(record).items() if usual.get(key, _ABSENT) != value]


def _as_of_today(record: Record) -> Record:
    """The identity that the record's choices give on top of today's defaults."""
    chosen = record[_CHOSEN] if _CHOSEN in record else _departures(record, _first_defaults())
    values, flat = _defaults_for(record, _defaults_today()), _flat(record)
    for key in flat.keys() & chosen:
        group, _, name = key.rpartition(".")
        if group:
            values[group][name] = flat[key]
        elif key in values:
            values[key] = flat[key]
    # Such as the checksum by which a notebook tells its data.
    beside = {key: value for key, value in record.items() if key not in (*values, _CHOSEN)}
    try:
        return identity(run_settings(values)) | beside
    except UserError:  # no command gives it today
        return record


@cache
def _defaults_today() -> Record:
    """Laid out as the file of the first defaults: each group's by the `name` of the option."""
    known = defaults()
    for group in GROUPS:
        every = (option_values(group, choice) for choice in reversed(options(group)))
        known[group] = {values["name"]: values for values in every}
    return known


@cache
def _first_defaults() -> Record:
    return yaml.safe_load(Path(__file__).with_name("defaults_0.1.0.yaml").read_bytes())
