import os

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st

from scevae_cli.cli.quoting import quote_override


def read(override, sweeping=False):
    """What Hydra makes of it: one value for each job."""
    parser = OverridesParser.create()
    parsed = parser.parse_override(quote_override(override, sweeping))
    if not parsed.is_sweep_override():
        return [parsed.value()]
    return [parser.parse_override(f"k={text}").value() for text in parsed.sweep_string_iterator()]


NAMES = [
    "my data.csv", "données/été.csv", "a=b.csv", "x~y", "run (1).csv", "[2020] rain.csv", "T [°C]",
    "it's.csv", 'say "a"', "1e3", "2020", "true", "INF", "a)b", "(a", "100%", "C:\\data\\a.csv",
    "a&b;c#d!",
]  # fmt: skip


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("key", ["dataset.path", "dataset.cause", "hydra.run.dir"])
def test_a_name_arrives_as_typed(key, name):
    assert read(f"{key}={name}") == [name]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_arrives_as_typed_in_lists_and_sweeps(name):
    assert read(f"dataset.proxies=[a, {name},b]") == [["a", name, "b"]]
    assert read(f"dataset.path={name},b", sweeping=True) == [name, "b"]
    assert read(f"dataset.proxies=[{name}],[a,b],[]", sweeping=True) == [[name], ["a", "b"], []]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.from_regex(r"[aé1][aé1 =~'\"#._-]{0,6}[aé1]", fullmatch=True), min_size=1))
def test_any_list_of_names_arrives_as_typed(names):
    assert read(f"dataset.proxies=[{','.join(names)}]") == [names]


@pytest.mark.parametrize(
    "override",
    [
        "seed=range(0,3)", "seed=0,1", "dataset.b=0.5", "dataset.time=null", "~model", "+a={b:1}",
        "dataset.path='a,b'", "dataset.proxies=['a,b',\"c d\"]", "dataset.path=a\\,b",
        "model=glob(*)", "hydra.launcher.gres=gpu:1", "dataset.proxies=[]",
    ],
)  # fmt: skip
def test_hydras_own_syntax_is_left_alone(override):
    assert quote_override(override, sweeping=True) == override


def test_a_comma_in_a_name_starts_no_sweep(tmp_path):
    first, second = tmp_path / "Paris, France.csv", tmp_path / "b.csv"
    first.touch()
    assert read(f"dataset.path={first},{second}", sweeping=True) == [str(first), str(second)]
    assert read("hydra.sweep.dir=a,b", sweeping=True) == ["a,b"]
    assert read("dataset.cause=temp, daily mean") == ["temp, daily mean"]
    assert read("dataset.proxies=[T (min, max),b]") == [["T (min, max)", "b"]]


def test_a_name_arrives_as_typed_in_a_mapping():
    assert read("dataset.select={station: Zürich, level: 500}") == [
        {"station": "Zürich", "level": 500}
    ]


def test_the_home_folder_is_expanded():
    assert read("dataset.path=[~/a.nc,b.nc]") == [[os.path.expanduser("~/a.nc"), "b.nc"]]


@pytest.mark.parametrize("label", ["3_1", "1.10", "1e3", "true"])
def test_a_label_that_looks_like_a_number_stays_a_label(label):
    assert read(f"dataset.select={{plot:{label}}}") == [{"plot": label}]
