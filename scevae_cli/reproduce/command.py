"""Run the sweeps that are asked for, then write their tables and figures."""

from collections.abc import Callable, Sequence
from pathlib import Path

import yaml

from scevae_cli.data import modis
from scevae_cli.data.modis_settings import Implausible
from scevae_cli.errors import UserError, require
from scevae_cli.reproduce import plan
from scevae_cli.reproduce.folder import require_own, sweep_folder
from scevae_cli.runs.claims import REPORT
from scevae_cli.settings import option

_CLOUD_ROW_KEYS = [
    f"dataset.{name}" for name in ("aod_min", "aod_max", "precip_max", "region", "implausible")
]


def _why_no_cloud_data(overrides: Sequence[str]) -> str | None:
    """Read the file once and here: a cluster's jobs may have no network, or all fail alike."""
    changes = {}
    for override in overrides:
        key, value = plan.key_of(override), override.partition("=")[2]
        if key in plan.CLOUD_FILE_KEYS:
            changes[key] = None if value == "null" else value.strip("'\"")
        elif key in _CLOUD_ROW_KEYS:
            try:
                changes[key] = yaml.safe_load(value)
            except yaml.YAMLError as error:
                raise UserError(f"{override} is not a number, a list or null") from error
    changes = {key.removeprefix("dataset."): value for key, value in changes.items()}
    try:
        modis.load(option("dataset", "modis", **changes), seed=0)
    except modis.Unavailable as error:
        return f"{error}, as in: scevae reproduce table2 dataset.path=FILE"
    except Implausible as error:
        return str(error)
    return None


def reproduce(
    names: Sequence[str],
    out: Path,
    overrides: Sequence[str],
    run_sweep: Callable[[list[str]], int],
) -> int:
    """Missing cloud data are an error only where table2 is asked for by name."""
    wanted = plan.requested(names)
    taken = plan.overrides_by_experiment(overrides)
    needed = [each for each in plan.EXPERIMENTS if each in map(plan.EXPERIMENT_OF.get, wanted)]
    require_own(out)
    missing = {}
    if "table2" in needed and (reason := _why_no_cloud_data(taken["table2"])):
        missing["table2"] = reason

    # Only now, so that a mistake is refused without the wait for pandas and matplotlib.
    from scevae_cli.reproduce.outputs import write_outputs
    from scevae_cli.reproduce.sweeps import record_overrides

    statuses = [0]
    for experiment in (each for each in needed if each not in missing):
        folder = sweep_folder(out.absolute(), experiment)
        own = [f"experiment={experiment}", f"hydra.sweep.dir={folder}"]
        statuses.append(run_sweep([*own, *taken[experiment]]))
        record_overrides(folder, taken[experiment])
    (*tables, claims), absent = write_outputs(out, wanted, missing)
    for table in tables:
        print(f"\n{table.text()}")
    print(f"\n{claims.caption}")
    for statement, outcome, evidence in claims.rows:
        print(f"  {statement}: {outcome}. {evidence}")
    print(f"\nReport: {out / REPORT}")
    for name, reason in absent.items():
        require(name not in names or name not in missing, f"{name} is missing: {reason}")
        print(f"{name} is missing: {reason}")
    return max(statuses)
