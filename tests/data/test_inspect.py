"""`scevae inspect`, through the command."""

import shlex
from unittest.mock import patch

import pandas as pd
import pytest

from scevae_cli.cli import main
from scevae_cli.data import file
from scevae_cli.errors import UserError


@pytest.fixture
def inspect(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("scevae_cli.runs.devices.use_one_thread", lambda: None)

    def run(*arguments):
        status, printed = main(["inspect", *arguments]), capsys.readouterr()
        return status, printed.out, printed.err

    return run


def suggested_series(printed):
    """What the last line reads, once a shell and Hydra have had it."""
    scevae, *words = shlex.split(printed.splitlines()[-1])
    load, loaded = file.load, []

    def load_and_stop(*arguments):
        loaded.append(load(*arguments))
        raise UserError("no fit is needed")

    with patch.object(file, "load", load_and_stop):
        assert (scevae, main(words)) == ("scevae", 2)
    return loaded[0].series


def test_it_shows_the_time_and_each_column(inspect, table):
    table = table.assign(sky=["sun", "rain", "fog"] * 30, lab=["<1", *range(89)]).drop(5)
    table.loc[2, "x"] = None
    table.rename(columns={"y": "y (mm)"}).to_csv("a.csv", index=False)
    status, printed, _ = inspect("a.csv")
    shown = " ".join(printed.split())
    assert status == 0
    assert "90 steps of 1 day from 2020-01-01 to 2020-03-30 (column 'date'" in shown
    assert f"y numbers mm {table.y.min():g} to {table.y.max():g} 0" in shown
    assert f"x numbers {table.x.min():g} to {table.x.max():g} 1" in shown
    assert "sky categorical fog, rain, sun" in shown and "'<1' is not a number" in shown


@pytest.mark.parametrize(
    "name",
    ["a b", "$(touch x)", "${oc.env:HOME}", 'it\'s "so"', "a,b", "[a]", "1e3", "null", r"a\${b}"],
)
def test_names_stay_text_in_the_command(inspect, table, name):
    table.rename(columns={"w": name}).to_csv(path := f"{name}.csv", index=False)
    series = suggested_series(inspect(path)[1])
    assert (series.cause_variable.name, list(series.cause)) == (name, list(table["w"]))


def test_patterns_and_settings_carry_over_to_the_command(inspect, table):
    table[:40].to_csv("a1.csv", index=False)
    table[40:].to_csv("a2.csv", index=False)
    for files in ("a*.csv", "[a1.csv,a2.csv]"):
        series = suggested_series(inspect(files, "dataset.cause=x", "dataset.step=2D")[1])
        assert (len(series), series.cause_variable.name, series.effect_variable.name) == (
            45,
            "x",
            "w",
        )


def test_an_unreadable_file_shows_its_columns_before_the_error(inspect, table, refusal):
    table.to_csv("a.csv", index=False, header=False)
    status, printed, error = inspect("a.csv")
    assert (status, error.count("\n")) == (2, 1)
    assert "column_4" in printed and "no header" in error
    assert "scevae inspect a.csv" in refusal(path="a.csv")
    assert "did you mean dataset.header" in inspect("a.csv", "dataset.heder=1")[2]


def test_roles_are_said_to_be_only_the_first_columns(inspect, table):
    table.to_csv("a.csv", index=False)
    assert "your own cause and effect: this command only takes the first" in inspect("a.csv")[1]
    assert "only takes" not in inspect("a.csv", "dataset.cause=x", "dataset.effect=y")[1]


def test_a_repeated_time_names_the_column_that_tells_the_rows_apart(inspect, table, refusal):
    table["date"] = table["date"].dt.strftime("%Y%m%d")
    cities = pd.concat([table.assign(land="CH", city=city) for city in ("Basel", "Bern")])
    cities.to_csv("a.csv", index=False)
    _, printed, error = inspect("a.csv")
    assert "20200101 to 20200330" in printed
    for message in (error, refusal(cities)):
        assert message.index("set dataset.station=city") < message.index("dataset.repeats")
    assert "station=" not in refusal(cities.assign(city="Basel"))


def test_an_empty_proxy_is_said_to_have_no_values(read, table):
    assert "proxy x, which has no values" in " ".join(read(table.assign(x=None), proxies="x").notes)
