"""A blob is a safetensors file of named arrays, read by mapping it into memory."""

import json
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import xxhash
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import save_file

from solar_stream import files
from solar_stream.errors import StoreError

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

_KINDS = {"F": "f", "I": "i", "U": "u"}


def write(path: Path, arrays: Arrays) -> str:
    """Write the arrays durably, and return the file's checksum."""
    try:
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)
    except SafetensorError as error:
        raise StoreError(f"cannot write {path}: {error}") from error
    # safetensors leaves its files private, but the server may run as another user.
    path.chmod(path.parent.stat().st_mode & 0o666)
    files.sync(path)
    with _mapped(path) as mapped:
        return xxhash.xxh3_128_hexdigest(mapped)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        try:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except ValueError:
            raise StoreError(f"{path} is damaged: it is empty.") from None


def read(path: Path, checksum: str) -> Arrays:
    """Read-only views of the file, which outlive its deletion.

    The library's own loader copies each array. Mapped, they are shared by every server process.
    """
    mapped = _mapped(path)
    # Summing the mapping also faults its pages in, so that no search has to.
    if xxhash.xxh3_128_hexdigest(mapped) != checksum:
        raise StoreError(f"{path} is damaged: its checksum is wrong.")
    start = 8 + int.from_bytes(mapped[:8], "little")
    arrays = {}
    for name, entry in json.loads(mapped[8:start]).items():
        dtype = np.dtype(f"<{_KINDS[entry['dtype'][0]]}{int(entry['dtype'][1:]) // 8}")
        first, last = entry["data_offsets"]
        flat = np.frombuffer(mapped, dtype, (last - first) // dtype.itemsize, start + first)
        arrays[name] = flat.reshape(entry["shape"])
    return arrays
