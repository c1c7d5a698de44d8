from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from scevae_cli.report.figures import _time_axis
from scevae_cli.report.plotting import panels, style
from scevae_cli.report.rulers import rulers


@pytest.mark.parametrize(
    "x",
    [np.arange(50.0), 1e9 + np.arange(50.0), np.datetime64("2001-03-01") + np.arange(50)],
    ids=["steps", "offset", "dates"],
)
@pytest.mark.parametrize("limits", [(-3e-6, 7e-6), (4.6, -0.6)])
def test_ticks_say_what_matplotlibs_do_and_stand_where_they_do(x, limits):
    with style():
        figure, (_, ax) = panels(2)
        ax.plot(_time_axis(ax, x), np.linspace(*limits))
        ax.set(ylim=limits, xlabel="a <b>", ylabel="two\nlines")
        svg = ElementTree.fromstring(rulers(ax))
        figure.set_dpi(72)
        FigureCanvasAgg(figure).draw()
        expected, texts = [], ["a <b>", "two", "lines", ax.xaxis.offsetText.get_text()]
        for side, axis in enumerate((ax.xaxis, ax.yaxis)):
            low, high = sorted(axis.get_view_interval())
            for tick in (t for t in axis.get_major_ticks() if low <= t.get_loc() <= high):
                place = ax.transData.transform((tick.get_loc(),) * 2)[side]
                expected.append(figure.bbox.height - place if side else place)
                texts.append(tick.label1.get_text())
    marks = [mark.split() for mark in svg.find("path").get("d").split("M")[1:]]
    places = [float(x if "v" in y else y.partition("h")[0]) for x, y in marks]
    assert places == pytest.approx(expected, abs=0.01)
    assert sorted(svg.itertext()) == sorted(filter(None, texts))
