"""A blob is a safetensors file of named arrays, read by mapping it into memory."""

import json
import math
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import xxhash
from numpy.typing import NDArray

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Blobs: TypeAlias = Mapping[str, Arrays]

_KINDS = {"F": "f", "I": "i", "U": "u"}
_ALIGNMENT = 128


def write(path: Path, arrays: Arrays) -> None:
    """Unlike the safetensors writer, start each array on a cache line if its size allows. A row of
    int8 weights then takes two lines, and not three."""
    names = sorted(arrays, key=lambda name: (-math.gcd(arrays[name].nbytes, _ALIGNMENT), name))
    header, end = {}, 0
    for name in names:
        array, start, end = arrays[name], end, end + arrays[name].nbytes
        dtype = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            file.write(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data)


def mapped(file: BinaryIO) -> mmap.mmap | bytes:
    """Map a file into memory, read-only. The mapping stays valid after the file is deleted."""
    try:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except ValueError:  # An empty file cannot be mapped.
        return b""


def checksum(content: mmap.mmap | bytes) -> str:
    """Return the XXH3-128 checksum.

    Computing it also faults a mapping's pages in, so that no search has to.
    """
    return xxhash.xxh3_128_hexdigest(content)


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(mapped(file))


def arrays_in(mapped: mmap.mmap | bytes) -> Arrays:
    """Return a blob's arrays as read-only views of its bytes.

    The safetensors loader would copy them into every server process.
    """
    start = 8 + int.from_bytes(mapped[:8], "little")
    arrays = {}
    for name, entry in json.loads(mapped[8:start]).items():
        dtype = np.dtype(f"<{_KINDS[entry['dtype'][0]]}{int(entry['dtype'][1:]) // 8}")
        first, last = entry["data_offsets"]
        flat = np.frombuffer(mapped, dtype, (last - first) // dtype.itemsize, start + first)
        arrays[name] = flat.reshape(entry["shape"])
    return arrays


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous, read-only view, like an array in a mapped blob.

    For a writable array, numba would compile each kernel a second time.
    """
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def frozen(blobs: Blobs) -> Blobs:
    """Return the blobs with every array read-only, as if they had been loaded from a checkpoint."""
    return {blob: {name: read_only(each) for name, each in blobs[blob].items()} for blob in blobs}
