"""Machine code that was made when the package was built, so that no first search waits for numba.

`hatch_build.py` makes it. It is used only by the same source, numba and Python, on a processor with
the same instructions. Any other kernel is compiled when it is first called.
"""

import pickle
import platform
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from solar_stream.util import files, hashing

ROOT = Path(__file__).with_name("compiled")
_FEATURES = "features"


class Folder:
    """The precompiled kernels of one version of the source, which has this stamp."""

    def __init__(self, stamp: str) -> None:
        made_by = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
        self.path = (
            ROOT / f"{hashing.key(repr((stamp, made_by, sys.platform, platform.machine()))):x}"
        )
        self.is_being_filled = False

    def load(self, name: str, context: Any) -> Any:
        try:
            needed, code = (self.path / _FEATURES).read_text(), (self.path / name).read_bytes()
        except FileNotFoundError:
            return None
        if not set(needed.split()) <= _features_of(context.codegen()):
            return None
        context.refresh()
        return CompileResult._rebuild(context, *pickle.loads(code))

    def save(self, name: str, result: Any) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        files.replace(
            self.path / _FEATURES, " ".join(sorted(_features_of(result.codegen))).encode()
        )
        files.replace(self.path / name, dumps(result._reduce()))


def _features_of(codegen: Any) -> set[str]:
    _, _, features = codegen.magic_tuple()
    return {each for each in features.split(",") if each.startswith("+")}


class Cache:
    """Stands before numba's own cache of one kernel."""

    def __init__(self, folder: Folder, dispatcher: Any) -> None:
        function, self._folder, self._own = dispatcher.py_func, folder, dispatcher._cache
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _file(self, signature: Any) -> str:
        return f"{self._name}.{hashing.key(repr(tuple(signature))):x}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = self._folder.load(self._file(signature), context)
        if found or self._folder.is_being_filled:
            return found
        return self._own.load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._folder.is_being_filled:
            self._folder.save(self._file(signature), result)
        else:
            self._own.save_overload(signature, result)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)
