"""CPU time and peak memory of reading, imports included, for the table in docs/data.md.

python scripts/benchmark_reading.py FOLDER [CHECKOUT ...]

The inputs are written to FOLDER once. Each CHECKOUT is measured in turn; by default this one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WRITE = """
import sys, numpy as np, pandas as pd
rows, columns = map(int, sys.argv[2:])
names = ["w", "y", *(f"x{n}" for n in range(columns))]
values = np.random.default_rng(0).standard_normal((rows, len(names))).round(4)
time = pd.date_range("1980", periods=rows, freq="10min" if rows > 100_000 else "D", name="time")
pd.DataFrame(values, time, names).to_csv(sys.argv[1])
"""
READ = """
import sys
from scevae_cli.settings import implementation, option
name, path, proxies, cache = sys.argv[1:]
roles = dict(cause="w", effect="y", proxies=[f"x{n}" for n in range(int(proxies))])
chosen = option("dataset", name, path=path, **(roles if name == "file" else {"cache_dir": cache}))
implementation("dataset", name).load(chosen, 0)
"""
# Rows, further columns, and how many of those are proxies.
TABLES = {
    "CSV, 1,000 rows": (1000, 3, 3),
    "CSV, 5,000 rows and 200 proxies": (5000, 200, 200),
    "CSV, 1,000 rows and 5,000 unused columns": (1000, 5000, 0),
    "CSV, 2,000,000 rows at 10 minutes": (2_000_000, 3, 3),
}


def measure(checkout: Path, *arguments: object) -> str:
    command = [sys.executable, "-P", "-c", READ, *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    _, status, usage = os.wait4(subprocess.Popen(command, env=environment).pid, 0)
    if status:
        return "failed"
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def written(path: Path, *writer: object, sizes: tuple[int, ...]) -> Path:
    """By another process, as a child's peak memory starts at its parent's."""
    if not path.exists():
        subprocess.run([sys.executable, *map(str, [*writer, path, *sizes])], check=True)
    return path


def main(folder: Path, checkouts: list[Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for title, (rows, columns, proxies) in TABLES.items():
        path = written(folder / f"{rows}x{columns}.csv", "-c", WRITE, sizes=(rows, columns))
        figures = (measure(each, "file", path, proxies, "") for each in checkouts)
        print(title, *figures, sep=" | ", flush=True)
    path = written(folder / "modis.csv", ROOT / "tests/modis_file.py", sizes=(5570, 14, 15))
    caches = [folder / f"cache{number}" for number in range(len(checkouts))]
    for title in ("MODIS layout", "The same from the cache"):
        pairs = zip(checkouts, caches, strict=True)
        figures = (measure(each, "modis", path, 0, cache) for each, cache in pairs)
        print(title, *figures, sep=" | ", flush=True)
    for cache in caches:
        shutil.rmtree(cache)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]] or [ROOT])
