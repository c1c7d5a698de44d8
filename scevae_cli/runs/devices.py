"""Which device a fit runs on, and how its process is set up."""

import atexit
import ctypes
import gc
import hashlib
import logging
import os
import platform
import subprocess
import sys
from functools import cache

from scevae_cli.errors import require
from scevae_cli.settings import RunSettings, implementation

log = logging.getLogger(__name__)
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
ONE_THREAD = dict.fromkeys(_THREAD_VARIABLES, "1")

# One of torch's own kernels and one of cuBLAS's. A build without code for the GPU fails here.
_LAUNCH = """
import sys, torch
try:
    ones = torch.ones(2, 2, device=sys.argv[1])
    (ones @ ones).sum().item()
except Exception as error:
    print(str(error).partition("\\n")[0])
    sys.exit(1)
"""


def use_one_thread() -> None:
    """Limit the libraries that are imported from now on, here and in child processes.

    Sums round differently when they are split over threads, so a run gives the same bits alone
    and in a sweep only if both use the same number.
    """
    os.environ.update(ONE_THREAD)


def collect_garbage_rarely() -> None:
    """Python's default walks all of the libraries' objects several times while they are imported,
    and again at exit. That is a quarter of a short run."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


@cache
def gpu_count() -> int:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0  # no NVIDIA driver, which saves the seconds that torch takes to import
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def launch_fault(device: str) -> str:
    """Why nothing can be computed on `device`, or "".

    It is tried in a process of its own, so that this one holds no memory on the GPU.
    """
    command = [sys.executable, "-P", "-c", _LAUNCH, device]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return ""
    return " ".join(done.stdout.split()) or f"trying it ended with status {done.returncode}"


def _fault(index: int) -> str:
    """`launch_fault` once for all workers, which inherit it. Other machines try for themselves."""
    place = repr((platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), sys.executable, index))
    variable = f"SCEVAE_GPU_{hashlib.sha256(place.encode()).hexdigest()[:12].upper()}"
    if variable not in os.environ:
        fault = launch_fault(f"cuda:{index}")
        os.environ[variable] = f"tried:{fault}"
    return os.environ[variable].removeprefix("tried:")


def uses_gpu(settings: RunSettings) -> bool:
    """A model that has no use for torch declares `USES_GPU = False`."""
    return getattr(implementation("model", settings.model.name), "USES_GPU", True)


def _first_that_works() -> str:
    count = gpu_count()
    working = next((index for index in range(count) if not _fault(index)), None)
    device = "cpu" if working is None else f"cuda:{working}"
    if count and working != 0:
        _say_once(f"PyTorch cannot use cuda:0 ({_fault(0)}), so fits run on {device}")
    return device


def _say_once(message: str) -> None:
    """Once for a command, whose workers inherit the variable."""
    if os.environ.get("SCEVAE_GPU_SAID") != message:
        os.environ["SCEVAE_GPU_SAID"] = message
        log.warning(message)


def device_for(settings: RunSettings) -> str:
    """Turn the `device` setting into "cpu" or "cuda:N"."""
    requested = settings.device
    if requested == "cpu":
        return "cpu"
    if requested == "auto":
        return _first_that_works() if uses_gpu(settings) else "cpu"
    index, count = int(requested.partition(":")[2] or 0), gpu_count()
    require(
        count,
        f"device={requested} needs an NVIDIA GPU and a CUDA build of PyTorch, "
        "and no GPU is available here; use device=cpu",
    )
    require(index < count, f"device={requested} does not exist; the last GPU is cuda:{count - 1}")
    if not uses_gpu(settings):
        return "cpu"
    require(
        not _fault(index),
        f"PyTorch cannot use device={requested} ({_fault(index)}); "
        "install a build of PyTorch for this GPU, or use device=cpu",
    )
    return f"cuda:{index}"
