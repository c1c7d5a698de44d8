import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from scevae_cli.data import synthetic
from scevae_cli.data.series import Variable
from scevae_cli.effects.evaluate import evaluate
from scevae_cli.effects.sizes import adjusted_fit
from scevae_cli.interventions import knockoff
from scevae_cli.report.page import run_page
from scevae_cli.report.plotting import BINS, thin, told_apart
from scevae_cli.report.terminal import run_summary
from scevae_cli.settings import option

NAME = r"<i>$\nope_$ 雨"
PROVENANCE = {
    "command": f"scevae run dataset.cause='{NAME}'",
    "versions": {"scevae": "9.9"},
    "device": "cpu",
    "input_checksum": "abc123",
    "seed": 0,
}
UNBOUNDED = {"estimate": 1.5, "lower": None, "upper": None}


@pytest.fixture(scope="module")
def result():
    loaded = synthetic.load(option("dataset", "synthetic_linear", length=300), 0)
    series = replace(loaded.series, cause_variable=Variable(NAME, "mm"))
    loaded, rng = replace(loaded, series=series), np.random.default_rng(0)
    intervention = knockoff.intervene(loaded, option("intervention", "knockoff"), rng)
    return evaluate(loaded, adjusted_fit(series), intervention, "regression", 30)


def both(interval):
    return {"immediate": interval, "total": interval}


def figure_texts(page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [" ".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in images]


def test_identified_summary_opens_with_the_answer(result):
    effect = both({"estimate": 0.8312, "lower": 0.7111, "upper": 0.9512})
    lines = run_summary(result.metrics | {"verdict": "identified", "effect": effect}).splitlines()
    assert lines[0].endswith(f"is 0.83 units of Y per mm of {NAME} (95% interval 0.71 to 0.95).")
    assert lines[1].startswith("Verdict: identified.")


@pytest.mark.parametrize("verdict", ["weak", "not_identified", "unchecked"])
def test_any_other_summary_opens_with_the_verdict(result, verdict):
    summary = run_summary(result.metrics | {"verdict": verdict, "effect": both(UNBOUNDED)})
    assert summary.startswith(f"Verdict: {verdict.replace('_', ' ')}.")
    assert ("1.50 (no interval)" if verdict == "unchecked" else "1.50 (unbounded)") in summary
    assert ("do not quote" in summary) == (verdict == "not_identified")


def test_a_failed_check_is_named_once_in_the_opening_line(result):
    checks = [{"name": "placebo", "outcome": "failed", "message": "It has an effect."}]
    for reason in ("It cannot tell.", "A check failed: placebo."):
        summary = run_summary(result.metrics | {"checks": checks, "verdict_reason": reason})
        assert summary.splitlines()[0].count("placebo") == 1


def test_a_period_without_selected_steps_is_left_out_of_the_mean_ite(result):
    summary = run_summary(result.metrics | {"ate_train": 0.5, "ate_test": None})
    assert "is 0.500 in training, in standard deviations" in summary


def test_summary_gives_percent_checks_warnings_and_the_trivial_score(result):
    changes = {
        "effect_percent": both({"estimate": 2.0, "lower": -1.0, "upper": 5.0}),
        "effect_percent_unit": "% of Y per mm",
        "checks": [
            {"name": "placebo", "outcome": "failed", "message": "It has an effect."},
            {"name": "halves", "outcome": "passed", "message": "They agree."},
        ],
        "notes": ["Read 300 rows.", "Warning: dropped X2."],
        "extrapolates": True,
        "outside_range": 0.25,
        "rmse_ite": 0.45,
        "rmse_ite_zero": 0.32,
    }
    summary = run_summary(result.metrics | changes)
    assert "2.0% of Y per mm (95% interval -1.0 to 5.0); the data are also consistent" in summary
    assert summary.splitlines()[2] == "Warning: dropped X2."
    assert re.search(r'0\.450 +0\.320 by answering "no effect", which is no worse', summary)
    for text in ("placebo: It has an effect.", "passed: halves", "25.0% of the steps", "300 rows"):
        assert text in summary


def test_page_is_offline_and_keeps_names_as_text(result):
    page = run_page(result, PROVENANCE)
    assert "<i>" not in page
    assert "scevae run dataset.cause=&#39;&lt;i&gt;" in page
    assert not re.search(r"https?:|<script|<link", page)
    assert "Quality of the knockoff" in page
    assert sum(NAME in text for text in figure_texts(page)) == 4


def test_page_shows_the_confounder_and_the_training_where_there_are_any(result):
    arrays = result.arrays.drop_vars("confounder").assign(
        confounder=(("time", "latent"), np.ones((300, 7))),
        rmse_train=("step", [1.0, 0.8]),
        rmse_test=("step", [1.1, 0.9]),
    )
    metrics = result.metrics | {"proxies": [{"name": "X", "lag": 100, "strength": 0.34}]}
    page = run_page(replace(result, metrics=metrics, arrays=arrays), PROVENANCE)
    texts = " ".join(figure_texts(page))
    assert "Inferred confounder" in texts
    assert "Optimiser step" in texts
    assert "<td>X</td><td>100</td><td>34%</td>" in page


@pytest.mark.parametrize(("calendar", "length"), [("standard", 100_000), ("360_day", 2000)])
def test_long_series_with_dates_make_a_small_page(result, calendar, length):
    time = xr.date_range("1990-01-01", periods=length, freq="h", calendar=calendar)
    arrays = result.arrays.isel(time=np.arange(length) % 300).assign_coords(time=time)
    page = run_page(replace(result, arrays=arrays), PROVENANCE)
    assert len(page) < 400_000
    assert "least to the greatest" in page
    assert re.search("199[02]", figure_texts(page)[4])


@pytest.mark.parametrize(("count", "close_up"), [(2, "Time at P1"), (75, "Places, end to end")])
def test_a_stack_is_drawn_against_its_places(result, count, close_up):
    places, days = np.divmod(np.arange(300), 300 // count)
    arrays = result.arrays.assign_coords(
        place=("time", [f"P{place}" for place in places]),
        date=("time", np.datetime64("2001-01-01", "ns") + days.astype("timedelta64[D]")),
    )
    metrics = result.metrics | {"space": "stacked", "place_count": count}
    page = run_page(replace(result, arrays=arrays, metrics=metrics), PROVENANCE)
    outcomes, record = figure_texts(page)[3:5]
    assert close_up in outcomes
    assert "P0" in record and len(re.findall(r"P\d", record)) <= 30
    assert f"300 time steps at {count} places" in page


def test_tiny_response_is_labelled_at_its_true_size(result):
    arrays = result.arrays.copy(deep=True)
    for suffix in ("", "_lower", "_upper"):
        arrays[f"impulse_response{suffix}"].values[:] = np.linspace(0, 2e-6, 31)
    texts = figure_texts(run_page(replace(result, arrays=arrays), PROVENANCE))
    assert "2e\N{MINUS SIGN}06" in texts[1]


def test_thinning_keeps_spikes_and_gaps():
    values = np.ones(BINS * 100)
    values[150], values[200:300], values[300] = 101, np.nan, np.nan
    mean, lowest, highest = thin(values)
    np.testing.assert_array_equal(mean[:4], [1, 2, np.nan, 1])
    np.testing.assert_array_equal(lowest[:4], [1, 1, np.nan, 1])
    np.testing.assert_array_equal(highest[:4], [1, 101, np.nan, 1])


def curved(result, upper_at_lowest, least=(0.5, 0, 1)):
    def interval(*values):
        return dict(zip(("estimate", "lower", "upper"), values, strict=True))

    ends = {1: (-2, interval(-1, -3, upper_at_lowest)), 99: (2, interval(1, -1, 3))}
    doses = [
        {"dose": dose, "percentile": percentile, "response": response, "ratio": None}
        for percentile, (dose, response) in ends.items()
    ]
    changes = {"curved": True, "doses": doses, "reference": 0.25, "least_risk": interval(*least)}
    return run_summary(result.metrics | changes | {"verdict": "identified"})


def test_a_curve_leads_only_where_a_dose_differs_from_the_reference(result):
    assert f"misleads. Against {NAME} = 0.25 mm, over" in curved(result, -0.1).splitlines()[0]
    flat = curved(result, 0.1)
    assert re.match("The total effect .* is curved, and this is its mean slope.\n", flat)
    assert flat.index("Mean slope in") < flat.index(f"Against {NAME} = 0.25 mm")


@pytest.mark.parametrize(
    ("least", "located"), [((0.5, 0, 1), True), ((0, -1.5, 1.5), False), ((-1.5, -2, -1), False)]
)
def test_a_minimum_is_stated_only_if_it_is_located(result, least, located):
    assert ("It is lowest at" in curved(result, -0.1, least)) == located


@pytest.mark.parametrize("estimates", [[], [None], [None, 0.1]])
def test_a_placebo_that_could_not_be_measured_is_not_shown(result, estimates):
    placebos = [
        {"proxy": f"P{at}", "target": "cause", "effect": UNBOUNDED | {"estimate": at}, "acts": True}
        for at in estimates
    ]
    metrics = result.metrics | {"placebos": placebos}
    page = run_page(replace(result, metrics=metrics), PROVENANCE)
    for text in (run_summary(metrics), page, " ".join(figure_texts(page))):
        assert "PNone" not in text and ("P0.1" in text) == any(estimates)
    assert ("No proxy should act" in page) == any(estimates)


@given(st.lists(st.text("ab", max_size=40), min_size=1, max_size=30))
def test_shortened_names_stay_different(names):
    labels = told_apart(names, 12)
    assert len(set(labels)) == len(set(names)) == len(set(zip(names, labels, strict=True)))
    assert max(map(len, labels)) <= 12


def test_long_names_keep_the_part_that_differs():
    names = [f"Wolverhampton station {number} observatory of the region" for number in (1, 22)]
    assert told_apart([*names, "Pooled"], 18) == ["…ation 1 obser…", "…ation 22 obser…", "Pooled"]
