"""Numba's `njit`, with its machine code kept on disk wherever that is possible."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from llvmlite import binding
from numba import config, njit
from numba.core.codegen import get_host_cpu_features


@cache
def _target() -> bytes:
    """This processor, which sets the width of `neural.lanes`, and what Numba is told to assume."""
    host = binding.get_host_cpu_name(), get_host_cpu_features()
    told = [getattr(config, name) for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    return repr((host, told)).encode()


def compiled(
    signature: Any = None, uses: ModuleType | None = None, **options: Any
) -> Callable[..., Any]:
    """A decorator. `uses` is another module whose code is compiled into the function."""

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba names a function's cache after it, and numbers the files in there without a lock.
        # So two processes that compile it differently at once may each be left the other's code.
        # With a name for each processor and each source, they share no file.
        sources = [inspect.getfile(each) for each in (function, uses) if each is not None]
        content = b"".join(Path(source).read_bytes() for source in sources)
        function.__qualname__ += f"_{hashlib.sha256(_target() + content).hexdigest()[:12]}"
        # Numba refuses to cache if both the package and the user's cache folder are read-only.
        with suppress(RuntimeError):
            return njit(signature, cache=True, **options)(function)
        return njit(signature, **options)(function)

    return decorate
