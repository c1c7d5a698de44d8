import pytest

from scripts.confounded_grid import confounded_grid


@pytest.fixture
def grid():
    """3 by 4 cells. The proxy x1 is made exact, so that the quick regression is right too."""
    data = confounded_grid(3, 4, 300)
    hidden = confounded_grid(3, 4, 300, seed=1)["x1"]
    return data.assign(
        w=hidden + data["x2"],
        y=hidden * 2 + (hidden + data["x2"]) * data["true_total"] + 0.2 * data["x3"].roll(lon=1),
        x1=hidden,
    )


@pytest.fixture
def arguments():
    return [
        *("run", "dataset=file", "dataset.path=grid.nc", "dataset.space=cells", "model=regression"),
        *("dataset.cause=w", "dataset.effect=y", "dataset.proxies=[x1]"),
    ]


@pytest.fixture
def run_map(scevae, grid, arguments):
    """Map grid.nc, which holds `grid` until a test replaces it, in this process."""
    grid.to_netcdf("grid.nc")

    def run(*overrides, into="out"):
        folders = f"hydra.run.dir={into}", f"hydra.sweep.dir={into}"
        return scevae(*arguments, "hydra.launcher.n_jobs=1", *folders, *overrides)

    return run
