"""Rate ratios on three published records, beside R's dlnm.

    micromamba create -p dlnm -c conda-forge r-dlnm    # for this benchmark only
    python -m scripts.benchmark_dlnm FOLDER [--rscript dlnm/bin/Rscript]

docs/benchmarks.md says where the files in FOLDER come from. Slopes are per 10, on the same day.
"""

import argparse
import io
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from scevae_cli import Estimate, estimate

Row = tuple[str, float, float, float, float]
COLUMNS = ["name", "ratio", "lower", "upper", "seconds"]


def tables(folder: Path) -> dict[str, pd.DataFrame]:
    chicago = pd.read_csv(folder / "chicago_nmmaps/chicagoNMMAPS.csv")
    chicago["date"] = pd.to_datetime(chicago["date"], format="%m/%d/%y")
    uvira = pd.read_csv(folder / "uvira_cholera/Dataset.csv").dropna(how="all")
    uvira["date"] = pd.to_datetime(uvira["date"], dayfirst=True)
    london = pd.read_stata(folder / "london_ozone/londondataset2002_2006.dta")
    return {"chicago": chicago, "london": london, "uvira": uvira}


def ours(chicago: pd.DataFrame, london: pd.DataFrame, uvira: pd.DataFrame) -> Iterator[Row]:
    def timed(*roles: Any, **options: Any) -> tuple[Estimate, float]:
        start = time.perf_counter()
        return estimate(
            *roles, time="date", outcome="count", **options
        ), time.perf_counter() - start

    def slope(name: str, found: Estimate, seconds: float, cause: int | None = None) -> Row:
        source: Any = found.metrics if cause is None else found.metrics["causes"][cause]
        return name, *source["effect_ratio"]["immediate"].values(), seconds

    def total(name: str, found: Estimate, seconds: float, dose: float) -> Row:
        curve = found.arrays.sel(dose=dose)
        return (
            name,
            *(float(curve[f"dose_ratio{end}"]) for end in ("", "_lower", "_upper")),
            seconds,
        )

    timed(london[:200], "ozone", "numdeaths")  # loads the compiled code
    heat = timed(chicago, "temp", "death", exogenous=True, horizon=21, reference=21)
    yield from (total(f"Chicago, {dose} °C", *heat, dose) for dose in (-15, 29))
    usual = {"controls": "temp", "per": 10}
    yield slope("Chicago, pm10", *timed(chicago, "pm10", "death", **usual))
    both = timed(chicago, ["pm10", "o3"], "death", **usual)
    yield slope("Chicago, pm10 with o3", *both, 0)
    yield slope("Chicago, o3 with pm10", *both, 1)
    yield slope("Chicago, pm10 on resp", *timed(chicago, "pm10", "resp", **usual))
    ozone = timed(london, "ozone", "numdeaths", controls="temperature", per=10)
    yield slope("London, ozone", *ozone)
    yield slope("London, ozone, given temperature's lags", *ozone)
    water = timed(uvira, "volume", "cholera", controls="rain", horizon=12, reference=4790)
    yield total("Uvira, no water", *water, 0)


def theirs(records: dict[str, pd.DataFrame], rscript: str) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        for name, table in records.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        command = [rscript, str(Path(__file__).with_name("dlnm.R")), folder]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return pd.read_csv(io.BytesIO(printed), sep="\t", names=COLUMNS)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds the records")
    parser.add_argument("--rscript", default="Rscript")
    arguments = parser.parse_args()
    records = tables(arguments.folder)
    results = {
        "scevae": pd.DataFrame(ours(**records), columns=COLUMNS),
        "dlnm": theirs(records, arguments.rscript),
    }
    both = pd.concat({name: rows.set_index("name") for name, rows in results.items()}, axis=1)
    print(both.round(4).to_string())


if __name__ == "__main__":
    main()
