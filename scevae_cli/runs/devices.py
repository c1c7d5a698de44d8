"""Which device a fit runs on, and with how many threads."""

import ctypes
import os
import sys
from functools import cache

from scevae_cli.errors import require
from scevae_cli.settings import RunSettings, implementation

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def use_one_thread() -> None:
    """Limit the libraries that are imported from now on, here and in child processes.

    Sums round differently when they are split over threads, so a run gives the same bits alone
    and in a sweep only if both use the same number.
    """
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))


@cache
def gpu_count() -> int:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0  # no NVIDIA driver, which saves the seconds that torch takes to import
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def uses_gpu(settings: RunSettings) -> bool:
    """A model that has no use for torch declares `USES_GPU = False`."""
    return getattr(implementation("model", settings.model.name), "USES_GPU", True)


def device_for(settings: RunSettings) -> str:
    """Turn the `device` setting into "cpu" or "cuda:N"."""
    requested = settings.device
    if requested == "cpu":
        return "cpu"
    if requested == "auto":
        return "cuda:0" if uses_gpu(settings) and gpu_count() else "cpu"
    index, count = int(requested.partition(":")[2] or 0), gpu_count()
    require(
        count,
        f"device={requested} needs an NVIDIA GPU and a CUDA build of PyTorch, "
        "and no GPU is available here; use device=cpu",
    )
    require(index < count, f"device={requested} does not exist; the last GPU is cuda:{count - 1}")
    return f"cuda:{index}" if uses_gpu(settings) else "cpu"
