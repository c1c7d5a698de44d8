import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

from scevae_cli.report.map_figures import Canvas, unwrapped

LAT, LON = {"standard_name": "latitude"}, {"standard_name": "longitude"}


@pytest.mark.parametrize(
    ("given", "drawn"),
    [
        ([170, 175, -180, -175], [170, 175, 180, 185]),
        ([0, 5, 350, 355], [360, 365, 350, 355]),
        ([0, 90, 180, 270], [0, 90, 180, 270]),
        ([-20, 0, 20], [-20, 0, 20]),
        ([7], [7]),
    ],
)
def test_a_region_is_drawn_in_one_piece(given, drawn):
    assert unwrapped(np.array(given, float)).tolist() == drawn


def test_north_is_up_and_east_is_right_whatever_the_file_order():
    coords = {"x": ("x", [-175, 175.0], LON), "y": ("y", [20, 10, 0.0], LAT)}
    maps = xr.Dataset({"verdict_code": (("x", "y"), np.zeros((2, 3), int))}, coords)
    ax = Figure().subplots()
    Canvas(maps).paint(ax, (maps["x"] % 360 + maps["y"] / 100).values)
    rows_from_the_south = [[175, 185], [175.1, 185.1], [175.2, 185.2]]
    np.testing.assert_allclose(ax.collections[0].get_array(), rows_from_the_south)


def test_a_curvilinear_grid_is_drawn_at_its_own_places():
    north, east = np.array([[0.0, 1], [5, 6]]), np.array([[10.0, 20], [11, 21]])
    coords = {"a": (("j", "i"), north, LAT), "b": (("i", "j"), east.T, LON)}
    ax = Figure().subplots()
    Canvas(xr.Dataset({"verdict_code": (("j", "i"), np.zeros((2, 2)))}, coords)).paint(ax, north)
    assert ax.collections[0].get_offsets().tolist() == [[10, 0], [20, 1], [11, 5], [21, 6]]
