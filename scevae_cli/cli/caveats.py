"""Why stored results may no longer be what their command would give today."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from scevae_cli.errors import UserError
from scevae_cli.runs.claims import RUN_RECORD, read_json, recorded_failure
from scevae_cli.runs.fingerprint import all_code
from scevae_cli.runs.folder import Provenance
from scevae_cli.runs.identity import Record, is_identity
from scevae_cli.runs.inputs import input_checksums
from scevae_cli.runs.states import job_states


def run_caveats(folder: Path, provenance: Provenance) -> list[str]:
    settings = None
    with suppress(OSError, UserError):  # the results open without it
        settings = read_json(folder / RUN_RECORD)
    known = [(settings, provenance)] if settings and is_identity(settings) else []
    caveats = _of_data(known, folder / ".hydra/hydra.yaml") + _of_code([provenance])
    if failure := recorded_failure(folder):
        caveats.insert(0, f"These results are older than the last attempt, which failed: {failure}")
    return caveats


def sweep_caveats(folder: Path) -> list[str]:
    done = [state for state in job_states(folder) if state.status == "done"]
    known = [(state.entry["settings"], state.provenance) for state in done]
    return _of_data(known, folder / "multirun.yaml") + _of_code([made for _, made in known])


def _of_code(provenances: Sequence[Provenance]) -> list[str]:
    if all(made["code_checksum"] == all_code() for made in provenances):
        return []
    return ["Another version of scevae or its libraries made these results; a new run may differ."]


def _of_data(runs: Sequence[tuple[Record, Provenance]], hydra_config: Path) -> list[str]:
    """Relative paths start from the working folder, which only Hydra's saved config holds."""
    try:
        working = Path(yaml.safe_load(hydra_config.read_bytes())["hydra"]["runtime"]["cwd"])
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        return []
    now = input_checksums([settings["dataset"] for settings, _ in runs], working)
    then = [made["input_checksum"] for _, made in runs]
    if all(new in (None, old) for new, old in zip(now, then, strict=True)):
        return []
    return ["The data file has changed since these results were made; run the command again."]
