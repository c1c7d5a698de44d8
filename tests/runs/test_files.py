import csv
import io
import signal
import time

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from scevae_cli.errors import UserError
from scevae_cli.runs import progress
from scevae_cli.runs.atomic import write_atomically
from scevae_cli.runs.claims import claim_run
from scevae_cli.runs.folder import describe, save_arrays
from scevae_cli.runs.summary import write_csv


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as partial:
        partial.write_text("ne")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_until_xarray_has_let_go_of_its_locks(tmp_path, monkeypatch, stop):
    write = xr.Dataset.to_netcdf

    def signalled(*arguments, **options):
        signal.raise_signal(stop)
        write(*arguments, **options)

    monkeypatch.setattr(xr.Dataset, "to_netcdf", signalled)
    arrays, provenance = xr.Dataset({"ite": 1.0}), describe("scevae run", "cpu", "0", 0)
    before = signal.signal(stop, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            save_arrays(tmp_path / "results.nc", arrays, provenance)
    finally:
        assert signal.signal(stop, before) is signal.default_int_handler
    assert [path.name for path in tmp_path.iterdir()] == ["results.nc"]


def test_a_folder_with_someone_elses_results_is_refused_untouched(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UserError, match="other results"):
        claim_run(tmp_path, {"seed": 0})
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


@pytest.mark.parametrize("calendar", ["proleptic_gregorian", "360_day", "noleap"])
def test_the_time_axis_is_cf_and_survives_the_file(tmp_path, calendar):
    time = xr.date_range("2000-02-27", periods=5, freq="D", calendar=calendar)
    arrays = xr.Dataset({"ite": ("time", np.arange(5.0))}, {"time": time, "dose": [0.5, 1.5]})
    path = tmp_path / "results.nc"
    save_arrays(path, arrays, describe("scevae run", "cpu", "0", 0))
    xr.testing.assert_equal(xr.load_dataset(path), arrays)
    assert not arrays["time"].attrs
    with netCDF4.Dataset(path) as raw:
        assert raw.Conventions.startswith("CF-")
        assert (raw["time"].calendar, raw["time"].standard_name) == (calendar, "time")
        assert raw["time"].units.startswith("days since 2000-02-27")
        assert "_FillValue" not in raw["dose"].ncattrs()


def test_text_in_a_csv_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"=x": ["=1+1", "@a", "-b", 'c,"d"'], "n": -1.5}))
    rows = list(csv.reader(io.StringIO((tmp_path / "a.csv").read_text())))
    assert [row[0] for row in rows] == ["'=x", "'=1+1", "'@a", "'-b", 'c,"d"']
    assert rows[1][1] == "-1.5"


@pytest.mark.parametrize("terminal", [True, False])
def test_a_silent_step_still_moves_the_bar_or_the_log(monkeypatch, capsys, terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_TICKS", 0.01)
    log = screen = ""
    with progress.Display("Fitting") as display:
        display.show(0.5)
        for _ in range(1000):
            time.sleep(0.01)
            new = capsys.readouterr()
            log, screen = log + new.out, screen + new.err
            if (log + screen).count("50%") >= 3:
                break
    assert (screen.count("50%|") >= 3, log.count("Fitting: 50%") >= 3) == (terminal, not terminal)
