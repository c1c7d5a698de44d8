"""Where a reproduction keeps its sweeps, and whether a folder is one's."""

from pathlib import Path

from scevae_cli.errors import UserError, require
from scevae_cli.reproduce.plan import EXPERIMENT_OF, EXPERIMENTS, TABLES
from scevae_cli.runs.claims import REPORT, RUN_RECORD, SWEEP_RECORD

_OUTPUTS = [REPORT, "claims.md"] + [
    f"{name}.{suffix}"
    for name in EXPERIMENT_OF
    for suffix in (("csv", "md", "tex") if name in TABLES else ("png", "pdf"))
]
_TITLE = b"<title>Reproduction of the SCEVAE paper</title>"


def sweep_folder(out: Path, experiment: str) -> Path:
    return out / "runs" / experiment


def require_own(out: Path) -> None:
    """Refuse a folder in which a table, figure or page would replace someone else's."""
    require(not out.is_file(), f"{out} is a file; give --out a folder")
    require(
        not any((out / record).exists() for record in (RUN_RECORD, SWEEP_RECORD)),
        f"{out} holds a run or sweep, whose report would be lost; give --out another folder",
    )
    found = [name for name in _OUTPUTS if (out / name).exists()]
    begun = any((sweep_folder(out, each) / SWEEP_RECORD).exists() for each in EXPERIMENTS)
    # Figure 4 needs no sweep, so the page may be the only sign.
    if found and not begun and not (REPORT in found and _TITLE in (out / REPORT).read_bytes()):
        raise UserError(
            f"{out} already holds other results ({found[0]}); give --out another folder"
        )
