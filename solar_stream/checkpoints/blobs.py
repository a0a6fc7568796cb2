"""A blob is a safetensors file of named arrays, read by mapping it into memory."""

import json
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import xxhash
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import save_file

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Blobs: TypeAlias = Mapping[str, Arrays]

_KINDS = {"F": "f", "I": "i", "U": "u"}


def write(path: Path, arrays: Arrays) -> None:
    try:
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)
    except SafetensorError as error:
        raise OSError(str(error)) from error


def mapped(file: BinaryIO) -> mmap.mmap | bytes:
    """It outlives the file's deletion."""
    try:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except ValueError:  # An empty file cannot be mapped.
        return b""


def checksum(content: mmap.mmap | bytes) -> str:
    """Summing a mapping also faults its pages in, so that no search has to."""
    return xxhash.xxh3_128_hexdigest(content)


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(mapped(file))


def arrays_in(mapped: mmap.mmap | bytes) -> Arrays:
    """Read-only views. The library's own loader would copy them into every server process."""
    start = 8 + int.from_bytes(mapped[:8], "little")
    arrays = {}
    for name, entry in json.loads(mapped[8:start]).items():
        dtype = np.dtype(f"<{_KINDS[entry['dtype'][0]]}{int(entry['dtype'][1:]) // 8}")
        first, last = entry["data_offsets"]
        flat = np.frombuffer(mapped, dtype, (last - first) // dtype.itemsize, start + first)
        arrays[name] = flat.reshape(entry["shape"])
    return arrays


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """As if it were mapped, because numba compiles a kernel again for a writable array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def frozen(blobs: Blobs) -> Blobs:
    return {blob: {name: read_only(each) for name, each in blobs[blob].items()} for blob in blobs}
