"""How kernels are compiled."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from solar_stream.index import postings
from solar_stream.kernels import linking, precompiled
from solar_stream.util import hashing

_logger = logging.getLogger(__name__)
_F = TypeVar("_F", bound=Callable[..., Any])

# Unless `_nrt` is set, a kernel takes it from its first caller, which may be a `leaf`.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}
_SEARCH = "solar_stream.kernels.", "solar_stream.search."


def stamp(package: Path) -> str:
    """Return a hash of everything that compiled code can depend on.

    A kernel inlines functions and constants from other modules, so an edit or a move anywhere in
    the package must compile it again. So must switching numba's bounds checks on or off.
    """
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for path in sorted(package.rglob("*.py")):
        digest.update(f"\0{path.relative_to(package)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


_STAMP = stamp(Path(__file__).parents[1])
PRECOMPILED = precompiled.Folder(_STAMP)

for _function in (hashing.mix, hashing.row, hashing.signature, postings.head_key):
    register_jitable(_function)


class _Notice(event.Listener):  # type: ignore[misc]
    """Warns once that kernels are being compiled, to explain why the first search is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith(_SEARCH):
            self.given = True
            _logger.warning("Compiling the search kernels. It takes a minute or two, once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def _saver(cache: Any) -> Callable[[object, object], None]:
    """numba writes its index before the code, and numbers the code's files in order of arrival.
    So a crash or a second process could pair an entry with old code, or with another entry's."""
    name_of, save_code = cache._data_name, cache._save_data
    load_index, save_index = cache._load_index, cache._save_index

    def save(key: object, code: object) -> None:
        save_code(name := name_of(hashing.key(repr(key))), code)
        save_index(load_index() | {key: name})

    return save


def kernel(function: _F, **options: object) -> _F:
    """Compile on first use, release the GIL while running, and cache the code between runs."""
    options = _OPTIONS | options
    try:
        compiled = numba.njit(function, cache=True, **options)
    except RuntimeError:  # Nowhere to write a cache, as on a read-only file system.
        compiled = numba.njit(function, **options)
    linking.link(compiled)
    # numba would compile it again for each constant that another kernel passes to it.
    template = compiled.get_call_template
    compiled.get_call_template = lambda given, named: template(
        tuple(map(numba.types.unliteral, given)), named
    )
    # numba watches only the function's own file, and would keep old code from those it calls.
    with suppress(AttributeError):
        cache = compiled._cache._cache_file
        cache._source_stamp = cache._source_stamp, _STAMP
        cache.save = _saver(cache)
    compiled._cache = precompiled.Cache(PRECOMPILED, compiled)
    return cast(_F, compiled)


def leaf(function: _F) -> _F:
    """Like `kernel`, for one that has no list, and neither makes nor is returned an array. It need
    not count references, which can take longer than a short kernel's own work."""
    return kernel(function, _nrt=False)


def external(name: str, arguments: int) -> Any:
    """Return a function of C for kernels to call. It takes and returns addresses or integers."""
    return numba.types.ExternalFunction(name, numba.int64(*[numba.int64] * arguments))


def loose_kernel(function: _F) -> _F:
    """Like `kernel`, but let the compiler add floats in any order, so that sums can use SIMD."""
    return kernel(function, fastmath={"reassoc", "contract"})
