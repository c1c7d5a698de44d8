from pathlib import Path

import pandas as pd
import pytest

from scevae_cli.maps.cells import Cell
from scevae_cli.maps.journal import open_journal
from scevae_cli.runs.folder import load_run

pytestmark = pytest.mark.usefixtures("without_figures")
RUN = ("run", "model=regression", "intervention=shift", "dataset.length=60", "checks=none")


def zero_second_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_a_cache_entry_that_is_half_zeros_is_fitted_again(scevae):
    scevae(*RUN, "hydra.run.dir=first")
    [entry] = Path("outputs/cache").rglob("*.safetensors")
    zero_second_half(entry)
    scevae(*RUN, "hydra.run.dir=second")
    assert load_run("second")[0].metrics == load_run("first")[0].metrics


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("results.nc", truncate),
        ("results.nc", zero_second_half),
        ("weights.safetensors", zero_second_half),
        ("metrics.json", truncate),
        ("provenance.json", truncate),
        ("report.html", truncate),
    ],
)
def test_the_same_command_rebuilds_a_damaged_result(scevae, name, damage):
    command, path = (*RUN, "cache.enabled=false", "hydra.run.dir=out"), Path("out", name)
    scevae(*command)
    whole = path.read_bytes()
    damage(path)
    if name not in ("weights.safetensors", "report.html"):  # a report needs neither
        refused = scevae("report", "out")
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert f"{name} is damaged" in refused.stderr
    assert scevae(*command).returncode == 0
    assert path.stat().st_size == len(whole)
    assert not path.read_bytes().endswith(bytes(len(whole) // 2))
    assert "already finished" in scevae(*command).stdout


def test_a_sweep_leaves_out_a_job_with_an_altered_number(scevae):
    scevae(*RUN, "-m", "hydra/launcher=basic", "seed=0,1", "hydra.sweep.dir=sweep")
    path = Path("sweep/0/metrics.json")
    path.write_text(path.read_text().replace('"estimate": 0.', '"estimate": 8.'))
    assert "1 of 2 jobs done" in scevae("report", "sweep").stdout
    assert "damaged" in pd.read_csv("sweep/summary.csv")["error"][0]


def test_a_maps_journal_ends_at_an_altered_number(tmp_path):
    path, replayed = tmp_path / "cells.jsonl", []
    with open_journal(path, print) as record:
        for index in range(3):
            record(index, Cell("weak", "why", [index + 0.5]))
    path.write_bytes(path.read_bytes().replace(b"[1.5]", b"[9.5]"))
    with open_journal(path, lambda index, cell: replayed.append(cell.numbers)):
        assert replayed == [[0.5]]
