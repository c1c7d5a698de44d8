"""Time a `model=paper` sweep against the plain transcription, whole process, side by side.

    python scripts/benchmark_speed.py                    16 seeds; both sides use every core
    python scripts/benchmark_speed.py --device cuda      20 seeds; the plain one seed after seed

Run it on an idle machine, in the environment where scevae is installed.
"""

import argparse
import csv
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil

from scevae_cli.settings import option

PLAIN = Path(__file__).with_name("plain_scevae.py")


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int  # resident memory of the largest process, sampled five times a second
    rmse_y: list[float]


def run_together(commands: list[list[str]], log: Path) -> tuple[float, int]:
    """Wall seconds until all the commands end, and the peak memory of any one process."""
    started, peak = time.perf_counter(), 0
    with log.open("a") as output:
        running = [subprocess.Popen(command, stdout=output) for command in commands]
    for process in running:
        while process.poll() is None:
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, child.memory_info().rss)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
    if failed := [process.args for process in running if process.returncode]:
        sys.exit(f"{log.read_text()}\nfailed: {failed}")
    return time.perf_counter() - started, peak


def time_scevae(seeds: int, steps: int, device: str, folder: Path) -> Timing:
    command = [
        *("scevae", "run", "-m", "model=paper", "dataset=synthetic_nonlinear"),
        *(f"seed=range({seeds})", f"model.steps={steps}", f"device={device}"),
        *("cache.enabled=false", f"hydra.sweep.dir='{folder}'"),
    ]
    seconds, peak = run_together([command], folder.with_suffix(".log"))
    with (folder / "summary.csv").open() as summary:
        return Timing(seconds, peak, [float(row["rmse_y"]) for row in csv.DictReader(summary)])


def time_plain(seeds: int, timed: int, steps: int, device: str, workers: int, log: Path) -> Timing:
    """Runs `timed` of the seeds. The others are charged at the pace of the quickest of those."""
    command = [sys.executable, str(PLAIN), f"--device={device}", f"--steps={steps}"]
    shares = [range(worker, timed, workers) for worker in range(min(workers, timed))]
    seconds, peak = run_together([[*command, *map(str, share)] for share in shares], log)
    runs = [json.loads(line) for line in log.read_text().splitlines()]
    rounds_left = math.ceil(seeds / workers) - math.ceil(timed / workers)
    seconds += rounds_left * min(run["seconds"] for run in runs)
    return Timing(seconds, peak, [run["rmse_y"] for run in runs])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seeds", type=int, help="16 on a CPU, 20 on a GPU")
    parser.add_argument("--steps", type=int, default=option("model", "paper").steps)
    parser.add_argument("--plain-seeds", type=int, help="time only this many, and scale to --seeds")
    arguments = parser.parse_args()
    device, steps = arguments.device, arguments.steps
    seeds = arguments.seeds or {"cpu": 16, "cuda": 20}[device]
    workers = joblib.cpu_count() if device == "cpu" else 1
    # A process's first seed pays for warming up, so the pace must come from a later one.
    timed = min(max(arguments.plain_seeds or seeds, 2 * workers), seeds)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = time_scevae(1, 1, device, folder / "first")
        ours = time_scevae(seeds, steps, device, folder / "sweep")
        plain = time_plain(seeds, timed, steps, device, workers, folder / "plain.log")

    print(f"{seeds} seeds of {steps:,} steps on {device}, with {joblib.cpu_count()} cores")
    print(f"A one-step run came first, to compile anything not yet cached: {first.seconds:.1f} s")
    print(f"{'':8}{'seconds':>9}{'peak MB a process':>19}{'mean RMSE Y':>13}")
    for label, timing in (("plain", plain), ("scevae", ours)):
        score, megabytes = statistics.mean(timing.rmse_y), timing.peak_bytes / 1e6
        print(f"{label:8}{timing.seconds:9.1f}{megabytes:19.0f}{score:13.3f}")
    if timed < seeds:
        print(f"The plain time is scaled from {timed} of the seeds, with start-up counted once.")
    print(f"Speed-up: {plain.seconds / ours.seconds:.1f}x")


if __name__ == "__main__":
    main()
