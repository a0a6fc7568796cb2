"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., Any])


def kernel(function: _F) -> _F:
    """Compile on first use, release the GIL while running, and cache the code between runs."""
    try:
        return cast(_F, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:  # Nowhere to write a cache, as on a read-only file system.
        return cast(_F, numba.njit(function, nogil=True, error_model="numpy"))
