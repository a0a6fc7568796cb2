"""How kernels are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_CONSTANTS = "hashing terms checkpoints/snapshot index/buckets index/lexicon index/postings"


def _stamp() -> str:
    """Of every file that goes into a kernel."""
    sources = [path.read_bytes() for path in sorted(_PACKAGE.glob("search/*.py"))]
    sources = [each for each in sources if b"@kernel" in each or b"intrinsic" in each]
    sources += [(_PACKAGE / f"{name}.py").read_bytes() for name in _CONSTANTS.split()]
    return hashlib.sha256(b"".join(sources)).hexdigest()


_STAMP = _stamp()


def kernel(function: _F) -> _F:
    """Compile on first use, release the GIL while running, and cache the code between runs."""
    try:
        compiled = numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # Nowhere to write a cache, as on a read-only file system.
        return cast(_F, numba.njit(function, **_OPTIONS))
    # numba watches only the function's own file, and would keep old code from those it calls.
    with suppress(AttributeError):
        compiled._cache._cache_file._source_stamp = _STAMP
    return cast(_F, compiled)
