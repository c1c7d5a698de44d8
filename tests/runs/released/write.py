"""Write small folders with a released scevae, as the archive that the tests open.

    python tests/runs/released/write.py PATH_OF_THAT_SCEVAE tests/runs/released/0.1.0.tar.xz

Two things are taken out: the pages' images, for their size, and the writer's own paths.
"""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

COLUMNS = ["dataset=file", "dataset.cause=w", "dataset.effect=y", "dataset.proxies=[x]"]
TABLE = [*COLUMNS, "dataset.path=station.csv", "intervention=shift"]
GRID = [*COLUMNS, "dataset.path=grid.nc", "dataset.space=cells", "model=regression"]
NETWORK = ["dataset.length=60", "intervention=shift", "model.steps=2", "model.hidden=2"]
RUNS = {
    "structured": TABLE,
    "regression": ["model=regression", "dataset.length=60", "intervention=gaussian", "horizon=25"],
    "paper": ["model=paper", *NETWORK, "model.layers=1", "checks=none"],
    "tsdeconf": ["model=tsdeconf", *NETWORK, "model.passes=2", "checks=none"],
    "map": GRID,
}
SWEEPS = {"sweep": ["-m", *TABLE, "model=regression", "seed=0,1"], "tiles": [*GRID, "tiles=2"]}


def write_inputs(folder):
    z, *noise = np.random.default_rng(0).standard_normal((4, 80, 2, 2))
    w = z + noise[0]
    values = {"w": w, "y": 0.5 * w + z + 0.3 * noise[1], "x": z + 0.1 * noise[2]}
    grid = xr.Dataset(
        {name: (("time", "lat", "lon"), value.round(3)) for name, value in values.items()},
        {"time": pd.date_range("2020-01-01", periods=80), "lat": [0.0, 1], "lon": [0.0, 1]},
    )
    grid.to_netcdf(folder / "grid.nc")
    grid.isel(lat=0, lon=0, drop=True).to_dataframe().to_csv(folder / "station.csv")


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(scevae, archive):
    commands = {name: ["run", *words, f"hydra.run.dir={name}"] for name, words in RUNS.items()}
    commands |= {name: ["run", *words, f"hydra.sweep.dir={name}"] for name, words in SWEEPS.items()}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_inputs(folder)
        for words in commands.values():
            subprocess.run([scevae, *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        (folder / "commands.json").write_text(json.dumps(commands, indent=2))
        for path in folder.rglob("*"):
            if path.suffix in (".html", ".yaml", ".log"):
                text = path.read_text(encoding="utf-8").replace(temporary, "/project")
                text = re.sub(r"path: /\S+/conf\b", "path: /scevae/conf", text)
                path.write_text(re.sub(r'src="data:[^"]*"', 'src=""', text), encoding="utf-8")
        with tarfile.open(archive, "w:xz") as packed:
            for name in [*commands, "commands.json", "grid.nc", "station.csv"]:
                packed.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
