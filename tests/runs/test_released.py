"""Folders that version 0.1.0 wrote, in format 1. `released/write.py` made the archive."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from scevae_cli.runs.folder import load_run
from scevae_cli.runs.summary import summarise
from scevae_cli.runs.weights import load_weights

RUNS = ["structured", "regression", "paper", "tsdeconf"]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "released/0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def commands(unpacked, tmp_path):
    """Each folder's command, with a copy of the folders in the test's own."""
    shutil.copytree(unpacked, tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "commands.json").read_text())


@pytest.mark.parametrize("name", [*RUNS, "map", "tiles"])
def test_results_open_and_are_reported_as_they_were(scevae, commands, name):
    stored = json.loads(Path(name, "metrics.json").read_text())
    Path(name, "report.html").unlink()
    done = scevae("report", name)
    assert done.returncode == 0, done.stderr
    assert "Another version of scevae" in done.stdout
    assert "<img" in Path(name, "report.html").read_text(encoding="utf-8")
    result, provenance = load_run(name)
    assert result.metrics == stored
    assert provenance["versions"]["scevae"] == "0.1.0"
    assert np.isfinite(result.arrays["ite" if name in RUNS else "effect_total"]).all()
    assert name not in RUNS or load_weights(Path(name, "weights.safetensors"))


def test_a_sweep_is_summarised(scevae, commands):
    assert "2 of 2 jobs done" in scevae("report", "sweep").stdout
    rows, swept = summarise("sweep")
    assert swept == ["seed"]
    assert rows["effect_total"][1] == load_run("sweep/1")[0].metrics["effect"]["total"]["estimate"]


@pytest.mark.parametrize("name", [*RUNS, "map", "sweep", "tiles"])
def test_the_same_command_again_brings_the_folder_up_to_date(scevae, commands, monkeypatch, name):
    monkeypatch.setattr("scevae_cli.experiment.run_page", lambda *_: "")
    monkeypatch.setattr("scevae_cli.maps.folder.map_page", lambda *_: "")
    result = f"{name}/1" if name == "sweep" else name
    before = load_run(result)[1]
    done = scevae(*commands[name], "hydra/launcher=basic")
    assert done.returncode == 0, done.stderr
    after = load_run(result)[1]
    assert after["code_checksum"] != before["code_checksum"]
    assert after["input_checksum"] == before["input_checksum"]


@pytest.mark.parametrize("change", ["horizon=40", "seed=1", "model.longest_lag=3"])
def test_another_command_is_refused_also_for_a_setting_that_is_new(scevae, commands, change):
    done = scevae(*commands["regression"], change)
    assert done.returncode == 2
    assert f"another run ({change.partition('=')[0]} is" in done.stderr


def test_a_truncated_file_is_named(scevae, commands):
    path = Path("regression/results.nc")
    path.write_bytes(path.read_bytes()[:5000])
    done = scevae("report", "regression")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "results.nc is damaged" in done.stderr
