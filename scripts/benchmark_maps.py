"""Accuracy, speed and memory of a map, on the simulated grid of confounded_grid.py.

    python scripts/benchmark_maps.py [--singles N] [OVERRIDE ...]
    python scripts/benchmark_maps.py --null      instead, p-values where there is only noise

It maps 10 and 100 cells of 1,000 steps, and times `scevae run` on a few of those cells, one after
the other. Every command is timed whole, with the cache off. An OVERRIDE, such as model=regression
or device=cuda, goes to all of them. Run it on an idle machine, where scevae is installed.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import joblib
import numpy as np
import xarray as xr
from benchmark_speed import run_together
from confounded_grid import PROXY_GAINS, confounded_grid

import scevae_cli


def time_run(data: xr.Dataset, folder: Path, overrides: list[str]) -> tuple[float, int]:
    """Seconds, and the peak bytes of the largest process."""
    path = folder.with_suffix(".nc")
    data.to_netcdf(path)
    command = [
        *("scevae", "run", "dataset=file", f"dataset.path={path}", "cache.enabled=false"),
        *("dataset.cause=w", "dataset.effect=y", f"dataset.proxies=[{','.join(PROXY_GAINS)}]"),
        f"hydra.run.dir={folder}",
    ]
    return run_together([[*command, *overrides]], folder.with_suffix(".log"))


def print_accuracy(maps: xr.Dataset, truth: xr.DataArray) -> None:
    real = truth.values != 0
    covered = (maps["effect_total_lower"] <= truth) & (truth <= maps["effect_total_upper"])
    print(f"{'':12}{'mean absolute error':>21}{'true cells found':>18}{'others flagged':>16}")
    for label, name, flag in (
        ("scevae", "effect_total", "significant"),
        ("unadjusted", "unadjusted_total", "unadjusted_total_significant"),
    ):
        error, flags = np.abs(maps[name] - truth).values.mean(), maps[flag].values
        print(f"{label:12}{error:21.3f}{flags[real].mean():18.0%}{flags[~real].mean():16.0%}")
    print(f"The 95% interval covers the truth in {covered.values.mean():.0%} of the cells")
    print("Verdicts:", maps["verdict"].to_series().value_counts().to_dict())


def print_null_rates() -> None:
    for steps in (40, 70, 300):
        cause, effect = np.random.default_rng(steps).standard_normal((2, steps, 50, 60))
        axes = ("time", "row", "column")
        noise = xr.Dataset({"w": (axes, cause), "y": (axes, effect)}, {"time": np.arange(steps)})
        maps = scevae_cli.estimate(noise, "w", "y", space="cells", model="regression").arrays
        p = maps["effect_total_p_value"].values
        shares = ", ".join(f"{(p < bar).mean():.2%} under {bar}" for bar in (0.05, 0.01, 0.001))
        print(f"{steps} steps: {shares}; {maps['significant'].values.sum()} cells significant")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--singles", type=int, default=3, help="single runs to time")
    parser.add_argument("--null", action="store_true", help="map 3,000 cells of white noise")
    parser.add_argument("overrides", nargs="*", metavar="OVERRIDE")
    arguments = parser.parse_args()
    if arguments.null:
        print_null_rates()
        return
    grid, overrides = confounded_grid(10, 10, 1000), arguments.overrides
    as_map = ["dataset.space=cells", *overrides]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # First, to compile anything that is not yet cached.
        time_run(grid.isel(lat=0, lon=0), folder / "first", ["checks=none", *overrides])
        columns = np.linspace(0, 9, arguments.singles).astype(int)
        singles = [
            time_run(grid.isel(lat=0, lon=column), folder / f"single{number}", overrides)[0]
            for number, column in enumerate(columns)
        ]
        few = time_run(grid.isel(lat=[0]), folder / "few", as_map)
        many = time_run(grid, folder / "many", as_map)
        print_accuracy(xr.load_dataset(folder / "many" / "results.nc"), grid["true_total"])

    cores, single = joblib.cpu_count(), statistics.mean(singles)
    print(f"\n{f'{cores} cores':20}{'seconds':>9}{'peak MB a process':>19}")
    for label, (seconds, peak) in (("map of 10 cells", few), ("map of 100 cells", many)):
        print(f"{label:20}{seconds:9.1f}{peak / 1e6:19.0f}")
    print(f"{'100 single runs':20}{100 * single:9.1f}   scaled from {len(singles)}, not measured")
    print(f"Speed-up over one run after another: {100 * single / many[0]:.1f}x")
    print(
        f"Ten times the cells cost {many[0] / few[0]:.1f} times the time "
        f"and {many[1] / few[1]:.2f} times the memory"
    )


if __name__ == "__main__":
    main()
