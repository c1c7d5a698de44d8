"""Ratios, curves, groups and several causes, as a user asks for them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from scevae_cli import estimate
from scevae_cli.effects.curves import dose_grid
from scevae_cli.errors import UserError
from scripts.example_deaths import deaths, log_ratio
from scripts.place_systems import places
from scripts.systems import System

QUICK = {"checks": "none", "intervention": "shift"}


def holds(interval, truth):
    return interval["lower"] < truth < interval["upper"]


@pytest.fixture(scope="module")
def city():
    return deaths().reset_index()


@pytest.fixture(scope="module")
def heat(city):
    options = {"outcome": "count", "exogenous": True, "horizon": 21, "reference": 20}
    # PM10 rises with the weather, and `log_ratio` leaves out what acts through it.
    return estimate(city, "temperature", "deaths", controls=["pm10"], **options, **QUICK)


def test_a_curved_response_leads_with_its_curve(heat):
    assert (heat.metrics["curved"], heat.metrics["reference"], heat.verdict) == (
        True,
        20,
        "identified",
    )
    assert "is curved, so one slope misleads" in repr(heat).splitlines()[0]
    assert heat.metrics["least_risk"]["estimate"] == pytest.approx(20, abs=3)
    for point in (heat.metrics["doses"][0], heat.metrics["doses"][-1]):
        assert holds(point["ratio"], np.exp(log_ratio(point["dose"]).sum()))


def test_heat_acts_at_once_and_cold_late(heat):
    by_lag = np.log(heat.arrays.dose_lag_ratio)
    for dose in (-5, 28):
        np.testing.assert_allclose(by_lag.sel(dose=dose), log_ratio(dose), atol=0.025)
    np.testing.assert_allclose(by_lag.sum("lag"), np.log(heat.arrays.dose_ratio), atol=1e-9)
    assert heat.arrays.dose_ratio_upper.sel(dose=20) == 1


def test_the_curve_in_deaths_is_the_ratio_on_the_deaths_at_the_reference(heat):
    curve = heat.arrays.drop_sel(dose=20)
    base = curve.dose_response / (curve.dose_ratio - 1)
    np.testing.assert_allclose(base, base.mean())
    assert 0.8 < base.mean() / heat.arrays.effect.mean() < 1


def test_every_array_and_axis_has_units(heat):
    assert all(v.attrs["units"] for name, v in heat.arrays.variables.items() if name != "time")
    assert heat.arrays.dose.attrs["units"] == "°C"


def test_a_notebook_gets_html_a_tidy_table_and_figures(heat):
    assert "one slope misleads" in heat._repr_html_()
    row = heat.table().query("kind == 'dose'").iloc[0]
    assert (row.estimate, row.unit) == (
        heat.metrics["doses"][0]["ratio"]["estimate"],
        "rate ratio against 20 °C",
    )
    assert isinstance(heat.figure("surface"), Figure)
    with pytest.raises(UserError, match="use one of comparison, responses, surface"):
        heat.figure("contour")


def test_no_label_leaves_its_figure_or_hits_another(city):
    names = {
        name: f"{name} {'as it was recorded ' * 6}(units of it)"
        for name in ("temperature", "deaths")
    }
    table = city[:1100].rename(columns=lambda name: names.get(name.split()[0], name))
    table[list(names.values())] *= 1e4
    table["area"] = [f"WEST MIDLANDS {day % 12} METROPOLITAN AREA" for day in range(1100)]
    found = estimate(
        table, names["temperature"], names["deaths"], exogenous=True, by="area", **QUICK
    )
    for name in found.figures:
        figure = found.figure(name)
        figure.draw_without_rendering()
        boxes = [ax.get_tightbbox() for ax in figure.axes]
        assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes), name
        assert all(box.count_overlaps(boxes) == 1 for box in boxes), name
        for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
            boxes = [tick.get_window_extent() for tick in axis.get_ticklabels()]
            assert all(box.count_overlaps(boxes) == 1 for box in boxes), name
    assert len({tick.get_text() for tick in found.figure("groups").axes[0].get_yticklabels()}) == 12


def test_a_ratio_is_stated_for_the_rise_and_the_effect_for_one_unit(city):
    options = {"controls": "temperature", "outcome": "count", "horizon": 0, **QUICK}
    found = estimate(city, "pm10", "deaths", per=10, **options)
    ratio, slope = found.metrics["effect_ratio"]["total"], found.effect["total"]["estimate"]
    assert holds(ratio, 1.005) and found.metrics["curved"] is False
    assert slope == pytest.approx(np.log(ratio["estimate"]) / 10 * city.iloc[:, 1].mean(), rel=0.01)
    assert f"rate ratio of {ratio['estimate']:.4f} (" in repr(found)
    assert ") per 10 µg/m³ of pm10" in repr(found)
    assert "No checks were run: checks=none was set." in repr(found)


def test_each_winter_of_its_own_is_no_effect():
    rng, days = np.random.default_rng(0), pd.date_range("1990-01-01", periods=3650)
    winters = (
        np.cos(np.pi * np.arange(3650) / 365.25) ** 8
        * rng.normal(size=11)[(np.arange(3650) + 182) // 365]
    )
    w, y = 2 * winters + rng.normal(size=(2, 3650))
    table = pd.DataFrame({"date": days, "w": w, "y": y})
    found = estimate(table, "w", "y", exogenous=True, **QUICK).metrics
    assert found["unadjusted"]["total"]["lower"] > 0.4
    assert holds(found["effect"]["total"], 0) and holds(found["adjusted"]["total"], 0)


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_groups_get_their_own_effects_and_a_test(model):
    table = System(memory=0, view=lambda z: z, proxy_noise=0.05).draw(0, 1500).table
    table["arm"] = np.random.default_rng(0).choice(list("abc"), 1500)
    alike = estimate(table, "w", "y", "x1", by="arm", model=model, **QUICK).metrics
    table["y"] += 0.3 * table.w * (table.arm == "b")
    apart = estimate(table, "w", "y", "x1", by="arm", model=model, **QUICK).metrics
    assert apart["groups_p_value"] < 0.001 and alike["groups_p_value"] > 0.05
    found = {group["name"]: group["effect"]["immediate"]["estimate"] for group in apart["groups"]}
    assert found == pytest.approx({"a": 0.6, "b": 0.9, "c": 0.6}, abs=0.08)


def test_each_cause_is_taken_with_the_others_held_fixed():
    draw, rng = System(memory=0).draw(0, 2000), np.random.default_rng(1)
    table = draw.table.assign(v=0.7 * draw.table.w + rng.normal(size=2000))
    table["arm"] = np.array(list("abc"))[np.digitize(table.w + rng.normal(size=2000), [-1, 1])]
    table["y"] += -0.4 * table.v + table.arm.map({"a": 0, "b": 0.5, "c": -1})
    found = estimate(table, ["w", "v", "arm"], "y", draw.proxies, **QUICK)
    causes = {cause["name"]: cause["effect"] for cause in found.metrics["causes"]}
    for name, truth in {"w": 0.6, "v": -0.4, "arm=b": 0.5, "arm=c": -1}.items():
        assert holds(causes[name]["immediate"], truth), name
    assert (found.effect, found.metrics["controls"]) == (causes["w"], [])
    assert "per change of arm from a to c" in repr(found)


@pytest.mark.parametrize(
    ("step", "steps", "horizon"), [("D", 400, 30), ("MS", 400, 12), ("YS", 70, 5), ("D", 60, 15)]
)
def test_the_default_horizon_suits_the_step_and_the_length(step, steps, horizon):
    table = (
        System().draw(0, steps).table.assign(date=pd.date_range("1900", periods=steps, freq=step))
    )
    assert estimate(table, "w", "y", model="regression", **QUICK).metrics["horizon"] == horizon


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outcome": "count", "model": "paper"}, "model=paper cannot fit dataset.outcome=count"),
        ({"by": "season", "model": "tsdeconf"}, "cannot fit dataset.by=season"),
        ({"reference": 900}, "is not a value that pm10 takes"),
        ({"reference": "median"}, "use mean, minimum or a value"),
        ({"per": 0}, "above zero"),
    ],
)
def test_what_cannot_be_given_is_refused(city, options, words):
    with pytest.raises(UserError, match=words):
        estimate(city, "pm10", "deaths", **options)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.floats(-1e4, 1e4), st.floats(1e-3, 1e6), st.integers(0, 99))
def test_doses_are_even_and_within_the_data(centre, spread, seed):
    observed = centre + spread * np.random.default_rng(seed).standard_t(3, 500)
    doses = dose_grid(observed, 60)
    assert 30 < len(doses) < 100 and observed.min() <= doses[0] < doses[-1] <= observed.max()
    np.testing.assert_allclose(np.diff(doses), doses[1] - doses[0], rtol=1e-6)


@pytest.mark.parametrize("model", ["structured", "regression"])
def test_a_long_horizon_finds_an_effect_that_late(model):
    table = System(view=lambda z: z, proxy_noise=0.05, memory=0).draw(0, 3000).table
    table["y"] += table.w.shift(30).rolling(30).mean().fillna(0)
    found = estimate(table, "w", "y", "x1", horizon=80, model=model, **QUICK)
    assert found.effect["total"]["estimate"] == pytest.approx(1.6, abs=0.25)


def test_a_map_of_counts_has_ratios():
    table = places(2, 400, 0)
    table["y"] = np.random.default_rng(0).poisson(50 * np.exp(0.03 * table.w))
    found = estimate(table, "w", "y", space="cells", outcome="count", exogenous=True, per=2)
    np.testing.assert_allclose(found.arrays.effect_ratio_immediate, np.exp(0.06), atol=0.025)
    assert "Total rate ratio per 2 units of w" in repr(found)
    assert len(found.table()) == 2 and found.figures == ["total", "immediate", "verdict"]


def test_a_falling_baseline_is_no_change_of_the_effect():
    table = System(memory=0).draw(0).table
    table["y"] = np.random.default_rng(0).poisson(np.linspace(100, 10, 1000) * np.exp(table.y / 5))
    found = estimate(table, "w", "y", ["x1", "x2", "x3"], outcome="count", intervention="shift")
    assert found.verdict == "identified"


def test_a_text_outcome_names_its_event():
    table = System().draw(0, 300).table.assign(y=lambda t: np.where(t.x1 > 0, "case", "control"))
    found = estimate(table, "w", "y", outcome="binary", model="regression", **QUICK)
    assert "effect of w on y being control is an odds ratio" in repr(found)


def test_the_unadjusted_effect_of_a_category_is_against_the_first_alone():
    rng = np.random.default_rng(0)
    arm = pd.Series(rng.choice(list("abc"), 900))
    table = pd.DataFrame(
        {"arm": arm, "y": arm.map({"a": 0, "b": 1, "c": 3}) + rng.normal(size=900)}
    )
    found = estimate(table, "arm", "y", model="regression", **QUICK)
    assert holds(found.metrics["unadjusted"]["immediate"], 1)


def test_a_stack_is_standardised_as_one_of_its_places_would_be():
    dates = pd.date_range("2000", periods=1100)
    table = System().draw(0, 1100).table.assign(date=dates)
    table["y"] += 6 * np.cos(2 * np.pi * np.arange(1100) / 365)
    twins = pd.concat([table.assign(city="a"), table.assign(city="b", y=table.y + 50)])
    for data, options in ((table, {}), (twins, {"space": "stacked", "station": "city"})):
        found = estimate(data, "w", "y", model="regression", **options, **QUICK).metrics
        slope, scaled = (found[k]["total"]["estimate"] for k in ("effect", "effect_standardised"))
        assert scaled / slope == pytest.approx(table.w.std() / table.y.std())


def test_the_ratio_and_the_difference_are_one_mean_of_a_curves_slope(heat):
    for span, ratio in heat.metrics["effect_ratio"].items():
        levels = [heat.effect[span][part] / np.log(ratio[part]) for part in ratio]
        assert levels == pytest.approx([float(heat.arrays.effect.mean())] * 3, rel=0.01)


@pytest.mark.parametrize(("flip", "words"), [(0, "no step"), (1, "every step")])
def test_a_dose_without_events_is_never_called_consistent_with_no_effect(flip, words):
    rng = np.random.default_rng(0)
    arm = np.where(rng.random(1000) < 0.08, "treated", "control")
    y = ((rng.random(1000) < 0.3) & (arm == "control")) ^ flip
    table = pd.DataFrame({"arm": arm, "y": y})
    options = {"outcome": "binary", "exogenous": True, **QUICK}
    found = estimate(table, "arm", "y", **options)
    assert f"Warning: {words} at which arm is treated has an event" in repr(found)
    assert found.metrics["separated"] and "also consistent" not in repr(found)
    mixed = estimate(table.assign(y=rng.permutation(y)), "arm", "y", **options)
    assert not mixed.metrics["separated"]
