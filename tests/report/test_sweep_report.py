import base64
import re

import numpy as np
import pandas as pd
import pytest

from scevae_cli.data import synthetic
from scevae_cli.experiment import true_effect
from scevae_cli.report.sweep import sweep_page, sweep_table
from scevae_cli.runs.summary import summarise
from scevae_cli.settings import option

SWEPT = ["dataset.cause", "seed"]


@pytest.fixture
def summary():
    return pd.DataFrame(
        {
            "job": range(6),
            "status": ["done", "done", "done", "done", "failed", "unfinished"],
            "error": ["", "", "", "", "no <column>", ""],
            "dataset.cause": ["rain"] * 3 + [r"<b>$\nope$"] * 3,
            "seed": [0, 1, 2] * 2,
            "effect_total": [1, 2, 6, 5, None, None],
            "effect_total_lower": [0, 1, 2, None, None, None],
            "effect_total_upper": [3, 4, 8, None, None, None],
            "rmse_y": [0.1, 0.2, 0.3, 0.5, None, None],
            "rmse_ite": None,
            "verdict": ["identified", "weak", "identified", "not_identified", None, None],
        }
    )


def test_table_has_mean_and_standard_error_over_the_finished_seeds(summary):
    table = sweep_table(summary, SWEPT)
    rows = [re.split(r"\s{3,}", line.strip()) for line in table.splitlines()]
    assert ["rain", "3", "3.0 ± 1.5", "1.0 to 5.0", "2 identified, 1 weak"] in rows  # sqrt(7 / 3)
    assert [r"<b>$\nope$", "1 of 3", "5.00", "unbounded", "1 not identified"] in rows
    assert ["rain", "0.200 ± 0.058"] in rows
    assert "RMSE ITE" not in table
    assert table.endswith("4 of 6 jobs done, 1 failed, 1 unfinished.")


def test_rows_in_different_units_name_their_own(summary):
    summary["effect_unit"] = ["y per mm"] * 3 + ["log y per mm", None, None]
    caption, header, first, second, *_ = sweep_table(summary, SWEPT).splitlines()
    assert "per mm" not in caption
    last_cells = [re.split(r"\s{3,}", line)[-1] for line in (header, first, second)]
    assert last_cells == ["Unit", "y per mm", "log y per mm"]


def test_page_plots_each_setting_and_lists_the_failures_as_text(summary):
    page = sweep_page(summary, SWEPT)
    assert page.count("<img") == 1
    assert "no &lt;column&gt;" in page
    assert "<b>" not in page


def test_page_links_to_the_folders_that_the_jobs_have(summary):
    page = sweep_page(summary, SWEPT, folders={job: f"seed {job}/a" for job in range(6)})
    assert '<a href="./seed%203/a/report.html">3</a>' in page


def test_sweep_in_which_nothing_finished_still_has_a_report(summary):
    nothing = summary.loc[4:, ["job", "status", "error", *SWEPT]]
    assert sweep_table(nothing, SWEPT) == "0 of 2 jobs done, 1 failed, 1 unfinished."
    assert "0 of 2 jobs done" in sweep_page(nothing, SWEPT)


@pytest.mark.parametrize("swept", [[], ["seed"]])
def test_sweep_over_no_setting_is_one_row(summary, swept):
    assert "3.0 ± 1.5" in sweep_table(summary[:3], swept)
    assert sweep_page(summary[:3], swept).count("<img") == len(swept)


@pytest.mark.parametrize("dataset", ["synthetic_linear", "synthetic_nonlinear"])
def test_the_true_effect_is_the_simulators_mean_response_to_an_impulse(dataset):
    system = option("dataset", dataset, length=120, d1=0.9)
    loaded = synthetic.load(system, seed=0)
    cause, effect = loaded.series.cause, loaded.series.effect
    slopes = np.array([loaded.truth(cause + 1e-6 * at) - effect for at in np.eye(120)]) / 1e-6
    by_lag = [np.diagonal(slopes, lag).mean() for lag in range(6)]
    expected = {"immediate": by_lag[0], "total": sum(by_lag)}
    assert true_effect(system, cause, 5) == pytest.approx(expected, rel=1e-4)


def test_a_simulated_sweep_shows_the_true_effect_for_its_rise(scevae, tmp_path):
    done = scevae(
        "run", "-m", "hydra/launcher=basic", "hydra.sweep.dir=s", "model=regression", "per=2",
        "dataset=synthetic_linear", "dataset.g=0.5", "dataset.d1=0.5", "dataset.d2=0,5",
        "intervention=shift", "checks=none",
    )  # fmt: skip
    header, sound, confounded = (
        re.split(r"\s{3,}", line) for line in done.stdout.partition("seeds\n")[2].splitlines()[:3]
    )
    assert [header[at] for at in (2, 4, 7)] == ["True immediate", "True total", "Holds the truth"]
    assert (sound[2], sound[4], sound[7], confounded[7]) == ("1.00", "2.00", "1 of 1", "0 of 1")
    assert summarise(tmp_path / "s")[0]["effect_true_total"].tolist() == pytest.approx([1, 1])
    [image] = re.findall('base64,(.*?)"', (tmp_path / "s/report.html").read_text(encoding="utf-8"))
    assert b">true<" in base64.b64decode(image)
    assert re.search(r"True, by the simulator +1.00 +2.00", scevae("report", "s/0").stdout)


def test_a_sweep_of_counts_states_ratios_for_its_rise():
    job = {"job": 0, "status": "done", "verdict": "weak", "ratio_name": "rate ratio", "per": 10}
    job |= {"rise_size": 10, "rise_words": "10 mm of w", "rise_unit": "y per 10 mm of w"}
    for key in ("immediate", "total", "total_lower", "total_upper"):
        job |= {f"effect_{key}": 0.3, f"effect_ratio_{key}": 1.22}
    jobs = pd.DataFrame([job, job | {"job": 1, "ratio_name": None, "per": 11}])
    text = " ".join(sweep_table(jobs, ["per"]).split())
    assert "10 1 1.22 1.22" in text and "rate ratio per 10 mm of w" in text
    assert "11 1 3.00 3.00" in text and "y per 10 mm of w" in text


def test_a_model_without_intervals_gets_no_column_or_note_about_them(summary):
    bounds = dict.fromkeys(["effect_total_lower", "effect_total_upper"])
    table = sweep_table(summary.assign(verdict="unchecked", effect_true_total=1, **bounds), SWEPT)
    assert "True total" in table
    assert "interval" not in table and "Holds" not in table
