import json
import shlex
import subprocess
import sys

import pytest
import yaml

from scevae_cli.runs import devices

SMALL = ("model=regression", "intervention=shift", "dataset.length=200")
FILE = ("model=regression", "intervention=shift", "dataset=file", "dataset.effect=y")


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run sed=1", "did you mean seed?"),
        ("run +sed=1", "did you mean seed?"),
        ("run seed=abc", "seed=abc has the wrong type"),
        ("run seed=-1", "use 0 or more"),
        ("run dataset.lenght=50", "did you mean dataset.length?"),
        ("run +cache.size=1", "cache has enabled, dir"),
        ("run model=nope", "use one of"),
        ("run model=null", "must be a string"),
        ("run ~seed", "seed has no value"),
        ("run seed=0,1", "add -m"),
        ("run device=tpu", "use auto, cpu, cuda"),
        ("run device=cuda", "use device=cpu"),
        ("run --nope", "unrecognized arguments"),
        ("run seed", "write KEY=VALUE"),
        ("run -m seed=0,abc", "seed=abc has the wrong type"),
        ("run -m seed=0,1 device=cuda", "use device=cpu"),
        ("run -m seed=range(0,0)", "nothing to run"),
        ("run -m seed=range(0,100000000)", "split it"),
        ("run -m seed=0,1 hydra.sweep.subdir=same", "its own folder"),
        ("run -m hydra.launcher.n_jobs=0", "1 or more"),
        ("report nowhere", "not the folder of a run"),
        ("fly", "invalid choice"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(
    scevae, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.setattr(devices, "gpu_count", lambda: 0)
    done = scevae(*arguments.split())
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"hydra", "numpy"}),
        (["run", "--help"], {"torch", "numba", "pandas"}),
        (["run", "model=paper", "seed=abc"], {"torch", "numba", "matplotlib"}),
        (["run", "-m", "seed=0,abc"], {"torch", "numba", "matplotlib"}),
    ],
)
def test_help_and_refusals_skip_the_slow_imports(tmp_path, arguments, unwanted):
    script = (
        "import atexit, sys; from scevae_cli.cli import main;"
        f"atexit.register(lambda: print(*sys.modules)); main({arguments})"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    modules = set(done.stdout.decode().splitlines()[-1].split())
    assert "scevae_cli" in modules
    assert not unwanted & modules


def test_cfg_shows_the_config_wherever_the_flags_stand(scevae):
    shown = yaml.safe_load(scevae("run", "seed=3", "-m", "horizon=40", "--cfg", "job").stdout)
    assert (shown["seed"], shown["horizon"], "hydra" in shown) == (3, 40, False)


def test_runs_get_a_folder_each_and_share_a_fit(scevae, tmp_path):
    for by in (1, 2):
        done = scevae("run", *SMALL, "checks=none", f"intervention.by={by}")
        assert (done.returncode, done.stderr) == (0, "")
    first, second = sorted(path.parent for path in tmp_path.glob("outputs/*/*/metrics.json"))
    assert {path.name for path in first.iterdir()} >= {
        ".hydra", "results.nc", "report.html", "weights.safetensors", "provenance.json",
    }  # fmt: skip
    assert [metrics(folder)["fit_reused"] for folder in (first, second)] == [False, True]
    assert metrics(first)["effect"] == metrics(second)["effect"]

    assert "Deleted 1 stored fits" in scevae("clear-cache").stdout
    scevae("run", *SMALL, "cache.enabled=false", "hydra.run.dir=off")
    assert not metrics(tmp_path / "off")["fit_reused"]
    assert not list(tmp_path.glob("outputs/cache/fits/*"))


def test_a_folder_resumes_its_own_run_and_refuses_another(scevae, tmp_path):
    folder = tmp_path / "out"
    scevae("run", *SMALL, "hydra.run.dir=out")
    before = contents(folder)
    for other in (["seed=1", "hydra.run.dir=out"], ["-m", "hydra.sweep.dir=out"]):
        refused = scevae("run", *SMALL, *other)
        assert refused.returncode == 2
        assert "already holds" in refused.stderr
    assert contents(folder) == before

    assert "already finished" in scevae("run", *SMALL, "hydra.run.dir=out").stdout
    assert contents(folder)[folder / "metrics.json"] == before[folder / "metrics.json"]
    (folder / "results.nc").unlink()
    scevae("run", *SMALL, "hydra.run.dir=out")
    assert (folder / "results.nc").exists()


def test_a_failed_run_leaves_its_folder_to_the_corrected_one(scevae, tmp_path, station):
    station.to_csv(tmp_path / "a.csv", index=False)
    common = ("run", *FILE, "dataset.path=a.csv", "hydra.run.dir=out")
    failed = scevae(*common, "dataset.cause=nope")
    assert (failed.returncode, len(failed.stderr.splitlines())) == (2, 1)
    assert scevae(*common, "dataset.cause=w").returncode == 0
    assert not (tmp_path / "out/error.txt").exists()


def test_changed_data_is_fitted_afresh(scevae, tmp_path, station):
    found = []
    for factor in (1, 2):
        station.assign(y=factor * station.y).to_csv(tmp_path / "a.csv", index=False)
        scevae("run", *FILE, "dataset.path=a.csv", "dataset.cause=w", "hydra.run.dir=out")
        found.append(metrics(tmp_path / "out"))
    first, second = (each["effect"]["immediate"]["estimate"] for each in found)
    assert second == pytest.approx(2 * first)
    assert not found[1]["fit_reused"]


def test_awkward_names_need_no_quotes_and_the_recorded_command_repeats_the_run(
    scevae, tmp_path, station
):
    name, folder = "été a=1 (v2).csv", tmp_path / "résultats [1]"
    station.rename(columns={"w": "débit d'eau", "x": "x ${y}"}).to_csv(tmp_path / name, index=False)
    columns = ("dataset.cause=débit d'eau", r"dataset.proxies=[x \${y}]")
    done = scevae("run", *FILE, f"dataset.path={name}", *columns, f"hydra.run.dir={folder}")
    assert done.returncode == 0, done.stderr
    recorded = json.loads((folder / "provenance.json").read_text())["command"]
    scevae(*shlex.split(recorded)[1:], "hydra.run.dir=again", "cache.enabled=false")
    assert metrics(tmp_path / "again") == metrics(folder)


def test_a_run_repeats_from_its_saved_config(scevae, tmp_path):
    scevae("run", *SMALL, "seed=4", "hydra.run.dir=out")
    assert scevae("run", "--config-path", "out/.hydra", "hydra.run.dir=again").returncode == 0
    assert metrics(tmp_path / "again") == {**metrics(tmp_path / "out"), "fit_reused": True}


def test_report_rebuilds_the_page_and_checks_the_format(scevae, tmp_path):
    folder = tmp_path / "out"
    scevae("run", *SMALL, "hydra.run.dir=out")
    page = (folder / "report.html").read_text()
    (folder / "report.html").unlink()
    assert scevae("report", folder).returncode == 0
    assert (folder / "report.html").read_text() == page

    (folder / "metrics.json").write_text(json.dumps({**metrics(folder), "format_version": 2}))
    refused = scevae("report", folder)
    assert refused.returncode == 2
    assert "format version 2" in refused.stderr


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["dataset.path=a.csv"], "add dataset=file"),
        (["model.steps=5"], "add model=paper or model=tsdeconf"),
        (["dataset=file", "cause=w"], "did you mean dataset.cause?"),
        (["dataset=file", "dataset.proxies=[a,", "b]"], "quote it whole"),
    ],
)
def test_a_newcomers_mistake_gets_its_remedy(scevae, words, remedy):
    refused = scevae("run", *words)
    assert refused.returncode == 2
    assert remedy in refused.stderr
