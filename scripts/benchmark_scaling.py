"""Wall time and peak memory of each feature, whole process, by length and number of proxies.

    python -m scripts.benchmark_scaling [--steps 100 1000 10000 100000] [--jobs 1]

Every run reads a file, fits, makes the default checks and writes its report, with the cache off.
Cells are seconds/megabytes, the latter of the largest process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from scripts.systems import System

SEED = 2000
WRITERS = {
    "csv": lambda table, path: table.to_csv(path),
    "nc": lambda table, path: table.to_xarray().to_netcdf(path),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path),
}
NOTEBOOK = """
import sys, pandas, scevae_cli
table = pandas.read_csv(sys.argv[1])
scevae_cli.estimate(table, "w", "y", list(table.filter(regex="^x")), model=sys.argv[2])
"""
MODELS = ("structured", "paper", "tsdeconf", "regression")
INTERVENTIONS = ("gaussian", "temporal_knockoff", "shift", "column")
# (interface, model, intervention, format, proxies); the quickest model shows the other parts best.
CASES = [
    *(("run", model, "knockoff", "csv", proxies) for model in MODELS for proxies in (1, 10, 50)),
    *(("run", "regression", intervention, "csv", 10) for intervention in INTERVENTIONS),
    *(("run", "regression", "knockoff", kind, 10) for kind in WRITERS if kind != "csv"),
    *((way, "regression", "knockoff", "csv", 10) for way in ("sweep of 2", "estimate()")),
    *((way, "structured", "knockoff", "csv", 1) for way in ("sweep of 2", "estimate()")),
]


def write_input(folder: Path, kind: str, proxies: int, steps: int) -> Path:
    path, loadings = folder / f"{proxies}-{steps}.{kind}", np.linspace(1, 0.3, proxies)
    table = System(view=lambda z: z * loadings).draw(SEED, steps).table
    WRITERS[kind](table.round(5).rename_axis("t"), path)
    return path


def command_for(way: str, model: str, intervention: str, path: Path, proxies: int) -> list[str]:
    if way == "estimate()":
        return [sys.executable, "-c", NOTEBOOK, str(path), model]
    names = ",".join(f"x{j + 1}" for j in range(proxies))
    return [
        *("scevae", "run", *(["-m", "seed=0,1"] if way != "run" else [])),
        *("dataset=file", f"dataset.path={path}", "dataset.time=t", "dataset.cause=w"),
        *("dataset.effect=y", f"dataset.proxies=[{names}]", "cache.enabled=false"),
        *(f"model={model}", f"intervention={intervention}"),
        *(["intervention.column=w_hat"] if intervention == "column" else []),
    ]


def measure(command: list[str], folder: Path) -> str:
    started = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return "failed" if status else f"{time.perf_counter() - started:.2f}/{megabytes:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, nargs="+", default=[100, 1000, 10_000, 100_000])
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time, at most one a core")
    parser.add_argument("--model", choices=MODELS, nargs="+", default=MODELS)
    arguments = parser.parse_args()
    cases, lengths = [case for case in CASES if case[1] in arguments.model], arguments.steps
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Written by other processes, since a child's peak memory starts from its parent's.
        inputs = list({(*case[3:], steps) for case in cases for steps in lengths})
        written = Parallel(2)(delayed(write_input)(folder, *key) for key in inputs)
        paths = dict(zip(inputs, written, strict=True))
        commands = {
            (way, model, intervention, kind, proxies, steps): command_for(
                way, model, intervention, paths[kind, proxies, steps], proxies
            )
            for way, model, intervention, kind, proxies in cases
            for steps in lengths
        }
        cells = {}
        # A sweep takes every core, so it runs alone.
        for sweeps, jobs in ((False, arguments.jobs), (True, 1)):
            keys = [key for key in commands if key[0].startswith("sweep") == sweeps]
            timed = Parallel(jobs, prefer="threads")(
                delayed(measure)(commands[k], folder) for k in keys
            )
            cells.update(zip(keys, timed, strict=True))
        print("scevae --help:", measure(["scevae", "--help"], folder).split("/")[0], "s")
    rows = [[*case, *(cells[*case, steps] for steps in lengths)] for case in cases]
    heads = ["interface", "model", "intervention", "file", "proxies", *lengths]
    print(pd.DataFrame(rows, columns=heads).to_string(index=False))


if __name__ == "__main__":
    main()
