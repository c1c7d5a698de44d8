"""Numba's `njit`, with its machine code kept on disk wherever that is possible."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import njit


def compiled(
    signature: Any = None, uses: ModuleType | None = None, **options: Any
) -> Callable[..., Any]:
    """A decorator. `uses` is another module whose code is compiled into the function."""

    def decorate(function: Callable[..., Any]) -> Any:
        if uses is not None:
            # Numba watches only the function's own file, but names its cache after the function.
            source = Path(str(uses.__file__)).read_bytes()
            function.__qualname__ += f"_{hashlib.sha256(source).hexdigest()[:12]}"
        # Numba refuses to cache if both the package and the user's cache folder are read-only.
        with suppress(RuntimeError):
            return njit(signature, cache=True, **options)(function)
        return njit(signature, **options)(function)

    return decorate
