import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from scevae_cli.data import modis, modis_days
from scevae_cli.data.modis_settings import Implausible
from scevae_cli.errors import UserError
from scevae_cli.settings import option
from tests.modis_file import EFFECT, FIRST_DAY, modis_table


@pytest.fixture
def on_disk(tmp_path):
    def settings(table, **changes):
        table.to_csv(path := tmp_path / "modis.csv")
        return option("dataset", "modis", path=str(path), cache_dir=str(tmp_path), **changes)

    return settings


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server with the file. `server.sent` is what it sends of it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    content = modis_table(days=60).to_csv().encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests += 1
            self.send_response(200 if httpd.sent else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(httpd.sent)

    httpd = HTTPServer(("127.0.0.1", 0), Handler)
    httpd.sent, httpd.requests = content, 0
    httpd.settings = option(
        "dataset",
        "modis",
        url=f"http://127.0.0.1:{httpd.server_port}/modis.csv",
        sha256=hashlib.sha256(content).hexdigest(),
        cache_dir=str(tmp_path),
    )
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    yield httpd
    httpd.shutdown()
    httpd.server_close()


def test_the_file_is_downloaded_once(server):
    assert modis.is_available(server.settings)
    loaded = modis.load(server.settings, 0)
    assert (server.requests, len(loaded.series)) == (1, 60)
    assert loaded.checksum == server.settings.sha256


def test_a_failed_download_says_why_and_what_to_do(server):
    server.sent = b""
    assert not modis.is_available(server.settings)
    with pytest.raises(modis.Unavailable, match=r"answered 404.*dataset\.path"):
        modis.load(server.settings, 0)


def test_days_are_filtered_area_weighted_means_with_gaps(on_disk):
    table = modis_table(days=80, shape=(3, 2))
    table["lats"] = 20 * (table["lats"] + 39.5)
    day = (table["timestamp"] - FIRST_DAY) // 86_400
    table["timestamp"] += 3600 * (table.index % 23 - 11) - 1
    table = table[day != 7]
    series = modis.load(on_disk(table, aod_max=0.5), 0).series
    kept = table.query("0.07 <= tot_aod <= 0.5 and precip < 0.5")
    weight = np.cos(np.radians(kept["lats"]))
    expected = (weight * kept["cod"]).groupby(day).sum() / weight.groupby(day).sum()
    assert_allclose(series.effect, expected.reindex(range(80)))
    assert_array_equal(series.time, pd.date_range("2004", periods=80))
    assert series.hold_out


def test_adjusting_for_the_proxies_finds_the_planted_effect(on_disk):
    series = modis.load(on_disk(modis_table(days=3000)), 0).series
    design = np.c_[series.cause, series.proxies, np.ones(3000)]
    seen = np.isfinite(series.cause)
    assert np.linalg.lstsq(design[seen], series.effect[seen])[0][0] == pytest.approx(
        EFFECT, abs=1.5
    )
    assert np.polyfit(series.cause[seen], series.effect[seen], 1)[0] > EFFECT + 5


def test_the_daily_series_is_cached_for_one_file_and_filter(on_disk, monkeypatch):
    table = modis_table(days=60)
    first = modis.load(on_disk(table), 0)
    for changed in (on_disk(table, precip_max=0.2), on_disk(table.assign(cod=2 * table["cod"]))):
        assert not np.array_equal(modis.load(changed, 0).series.effect, first.series.effect)
    monkeypatch.delattr(modis_days, "_read_rows")
    again = modis.load(on_disk(table), 0)
    assert_array_equal(again.series.effect, first.series.effect)
    assert again.notes == first.notes


def test_the_uniform_proxy_follows_the_seed(on_disk):
    settings = on_disk(modis_table(), proxy="uniform")
    first, again, other = (modis.load(settings, seed).series.proxies for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert abs(np.corrcoef(first[:, 0], other[:, 0])[0, 1]) < 0.2
    assert (first.mean(), first.var()) == pytest.approx((1 / 2, 1 / 12), rel=0.15)


def test_odd_timestamps_and_missing_columns_are_named(on_disk):
    table = modis_table(days=60)
    early = table.assign(timestamp=table["timestamp"] - FIRST_DAY)
    notes = modis.load(on_disk(early, implausible="warn"), 0).notes
    assert "read as 1970-01-01 to 1970-03-01" in " ".join(notes)
    with pytest.raises(UserError, match="must be Unix seconds"):
        modis.load(on_disk(early.assign(timestamp=early["timestamp"] / 86_400)), 0)
    with pytest.raises(UserError, match="no column 'EIS'"):
        modis.load(on_disk(table.drop(columns="EIS")), 0)


def one_cell(name, value):
    return lambda table: table.assign(**{name: table[name].mask(table.index == 9, value)})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda t: t.assign(cod=100 * t["cod"]), "'cod' .* another unit"),
        (lambda t: t.assign(whoi_sst=1.8 * t["whoi_sst"] - 459.67), "'whoi_sst' .* another unit"),
        (one_cell("whoi_sst", 20.0), "row 11, column 'whoi_sst'.* temperature in K"),
        (one_cell("cod", -1.0), r"row 11, column 'cod'.*\(1 row outside 0 to 200"),
        (lambda t: t.assign(timestamp=t["timestamp"] - FIRST_DAY), "from 2000 to today"),
        (lambda t: t.assign(timestamp=3 * t["timestamp"] - 2 * FIRST_DAY), "only 60 of .* 178"),
    ],
)
def test_what_cannot_be_right_stops_the_run_unless_it_is_allowed(on_disk, damage, cause):
    table = damage(modis_table(days=60, absent=0).assign(precip=0.0))
    notes = modis.load(on_disk(table, implausible="warn"), 0).notes
    assert re.search(f"Warning: .*{cause}", " ".join(notes))
    with pytest.raises(Implausible, match=f"{cause}.*dataset.implausible=warn"):
        modis.load(on_disk(table), 0)


def test_a_scaled_cause_is_named_before_the_filters_drop_it(on_disk):
    table = modis_table(days=60)
    with pytest.raises(Implausible, match=r"'tot_aod' .* another unit"):
        modis.load(on_disk(table.assign(tot_aod=1000 * table["tot_aod"])), 0)


def test_other_units_known_codes_and_dropped_rows_raise_no_doubt(on_disk):
    table = modis_table(days=60, absent=0)
    table = table.assign(whoi_sst=table["whoi_sst"] - 273.15, RH700=table["RH700"] / 100)
    table.loc[3, "cod"], table.loc[7, ["cod", "precip"]] = -9999, (500, 3)
    assert "Warning" not in " ".join(modis.load(on_disk(table), 0).notes)


def test_the_published_file_must_hold_the_papers_years(on_disk, monkeypatch):
    published = option("dataset", "modis").sha256
    monkeypatch.setattr(modis_days.formats, "checksum", lambda _: published)
    table = modis_table(days=60)
    with pytest.raises(Implausible, match="only 60 of the record's 5,844 days"):
        modis.load(on_disk(table), 0)
    with pytest.raises(Implausible, match="from about 2004 to 2019"):
        modis.load(on_disk(table.assign(timestamp=table["timestamp"] - 10**8)), 0)
    assert len(modis.load(on_disk(modis_table(days=5844, shape=(1, 2))), 0).series) == 5844


def test_cells_hold_their_own_rows(on_disk):
    table = modis_table(days=60, shape=(2, 3), absent=0)
    grid = modis.open_grid(on_disk(table, precip_max=None), 0)
    (cell,) = grid.cells([4])
    assert (grid.dims, grid.shape, cell.hold_out) == (("lats", "lons"), (2, 3), True)
    assert_allclose(cell.effect, table["cod"][4::6])
