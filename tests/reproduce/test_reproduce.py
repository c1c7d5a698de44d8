"""The whole command, in miniature."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from scevae_cli.reproduce.sweeps import read_sweep
from scevae_cli.reproduce.tables import table_2
from scevae_cli.settings import option_values
from tests.modis_file import EFFECT, write_modis_file

SMALL = ("--quick", "--out", "my out", "dataset.cache_dir=modis", "hydra.launcher.n_jobs=1")


@pytest.fixture
def no_download(monkeypatch):
    """The override that points the download at a server of ours, which has no file."""

    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"dataset.url=http://127.0.0.1:{server.server_port}/clouds.csv"
        server.shutdown()


def test_without_the_cloud_data_everything_else_is_made_and_resumes(scevae, tmp_path, no_download):
    narrow = ("dataset=synthetic_nonlinear", "dataset.b=varying", "intervention=knockoff")
    arguments = (*SMALL, no_download, *narrow, "model.latent_dim=5", "dataset.d2=0.8")
    run, out = scevae("reproduce", *arguments), tmp_path / "my out"
    assert run.returncode == 0, run.stderr
    page = (out / "report.html").read_text(encoding="utf-8")
    for text in (run.stdout, page):
        assert "table2 is missing" in text
        assert "dataset.path=FILE" in text
    assert not list(out.glob("table2*"))
    assert page.count("<img") == 4
    for figure in ("fig3", "fig4", "fig5", "fig6"):
        assert (out / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert (out / f"{figure}.pdf").read_bytes().startswith(b"%PDF")
    for suffix in ("csv", "md", "tex"):
        assert "Not the paper's settings" in (out / f"table1.{suffix}").read_text(encoding="utf-8")

    assert r"\caption{Errors on" in (out / "table1.tex").read_text(encoding="utf-8")

    table = pd.read_csv(out / "table1.csv", index_col="method")
    assert len(table) == 6
    assert list(table.index[table["counterfactual_protocol"] == "refit"]) == [
        "TSdeconf (without)",
        "TSdeconf (with)",
    ]
    first, second = (
        json.loads((out / f"runs/table1/{job}/metrics.json").read_text()) for job in (0, 1)
    )
    for method, score in (("SCEVAE", "rmse_ite"), ('"No effect"', "rmse_ite_zero")):
        assert table.loc[method, "rmse_ite"] == pytest.approx((first[score] + second[score]) / 2)
        assert table.loc[method, "rmse_ite_se"] == pytest.approx(
            abs(first[score] - second[score]) / 2
        )
    assert table.loc["SCEVAE", "published_rmse_ite"] == 0.44
    assert pd.read_csv(out / "runs/fig6/summary.csv")["fit_reused"].all()

    again = scevae("reproduce", "fig6", *arguments)
    assert again.stdout.count("was already done") == 2
    assert "Table 1." in (out / "report.html").read_text(encoding="utf-8")


def test_table_2_by_name_without_the_data_is_an_error(scevae, no_download):
    run = scevae("reproduce", "table2", *SMALL, no_download)
    assert run.returncode == 2
    assert run.stderr.splitlines()[-1].endswith("scevae reproduce table2 dataset.path=FILE")


def test_an_implausible_file_stops_table_2_before_any_job(scevae, tmp_path):
    write_modis_file(tmp_path / "clouds.csv", days=60, effect=1000)
    run = scevae("reproduce", "table2", *SMALL, "dataset.path=clouds.csv", "dataset.aod_max=0.9")
    assert run.returncode == 2
    assert "column 'cod' of clouds.csv seems to be in another unit" in run.stderr
    assert len(run.stderr.splitlines()) == 1
    assert not (tmp_path / "my out/runs").exists()


def test_another_file_recovers_its_planted_effect_and_is_not_called_table_2(scevae, tmp_path):
    write_modis_file(tmp_path / "clouds.csv")
    run = scevae("reproduce", "table2", *SMALL, "seed=0", "dataset.path=clouds.csv")
    assert run.returncode == 0, run.stderr
    out = tmp_path / "my out"
    for name in ("table2.csv", "table2.md", "table2.tex", "report.html"):
        assert "another file than the published one" in (out / name).read_text(encoding="utf-8")
    assert (out / "table2.md").read_text(encoding="utf-8").startswith("Not the paper's Table 2.")
    table = pd.read_csv(out / "table2.csv", index_col=["method", "intervention", "proxy"])
    assert len(table) == 8
    assert "published_ate_test" not in table
    assert (table["ate_test"] >= 0).all()
    informed = table.loc["Structured", "knockoff", "meteorological"]
    assert informed["effect_total"] == pytest.approx(EFFECT, rel=0.25)
    assert table.loc[("Structured", "knockoff", "uniform"), "verdict"] != "1 identified"

    # The same results, as if they were the published file's.
    ours = hashlib.sha256((tmp_path / "clouds.csv").read_bytes()).hexdigest()
    for path in [*out.glob("runs/table2/*/provenance.json"), out / "runs/table2/sweep.json"]:
        path.write_text(path.read_text().replace(ours, option_values("dataset", "modis")["sha256"]))
    _, genuine = table_2(read_sweep(out / "runs/table2"))
    assert genuine.caption.startswith("Table 2.")
    assert genuine.rows[0][genuine.header.index("published")] == "0.09 ± 0.08"
