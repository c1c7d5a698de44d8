"""The paper's Figures 3 to 6, at the width of a page. Call them inside `plotting.style()`."""

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from scevae_cli.data.synthetic import proxy_gain
from scevae_cli.effects.result import Result
from scevae_cli.report.figures import draw_outcomes, draw_training
from scevae_cli.report.plotting import BLUE
from scevae_cli.report.sweep_figures import draw_means
from scevae_cli.reproduce.sweeps import Sweep
from scevae_cli.runs.folder import load_run
from scevae_cli.settings import option

CAPTIONS = {
    "fig3": "Figure 3. The outcome and SCEVAE's expectation of it (left), and the same for the "
    "counterfactual under a knockoff (right): the last 100 steps, nonlinear link.",
    "fig4": "Figure 4. The time-varying gain b of the proxy.",
    "fig5": "Figure 5. RMSE of Y on the training and test periods during training: nonlinear link, "
    "time-varying b.",
    "fig6": "Figure 6. Factual and counterfactual RMSE under the Gaussian intervention, against "
    "the strength of confounding d2, for each latent dimension D_Z: mean ± standard deviation "
    "over seeds.",
}


def _figure(width: float, height: float = 2.8) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def _first_run(sweep: Sweep) -> Result:
    return load_run(sweep.jobs["folder"].iloc[0])[0]


def figure_3(sweep: Sweep) -> Figure:
    figure = _figure(7)
    draw_outcomes(figure.subplots(1, 2), _first_run(sweep))
    return figure


@mpl.rc_context({"text.parse_math": True})
def figure_4() -> Figure:
    figure = _figure(4.5)
    gain = proxy_gain(option("dataset", "synthetic_nonlinear"))
    ax = figure.subplots()
    ax.plot(np.arange(len(gain)), gain, color=BLUE)
    ax.set(xlabel="Time step $t$", ylabel="$b_t$", xlim=(0, len(gain)), ylim=(0, None))
    return figure


def figure_5(sweep: Sweep) -> Figure:
    figure = _figure(4.5)
    draw_training(figure.subplots(), _first_run(sweep).arrays)
    return figure


@mpl.rc_context({"text.parse_math": True})
def figure_6(sweep: Sweep) -> Figure:
    figure = _figure(7, 3)
    lines = sweep.jobs["model.latent_dim"].map("$D_Z = {}$".format)
    axes = figure.subplots(1, 2, sharey=True)
    scores = {"Factual": "rmse_y", "Counterfactual": "rmse_y_counterfactual"}
    for ax, (title, score) in zip(axes, scores.items(), strict=True):
        draw_means(ax, sweep.jobs, "dataset.d2", score, lines, error="std")
        ax.set(title=title, xlabel="Strength of confounding $d_2$")
    axes[0].set_ylabel("RMSE (standard deviations of Y)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
