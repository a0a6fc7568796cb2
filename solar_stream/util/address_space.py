"""Chooses how much of a process's address space an LMDB file may take."""

import mmap

# Growing a map that other processes use is risky, so it starts huge. It is sparse, so uses no disk.
_WANTED, _SMALLEST = 1 << 40, 1 << 24
_SHARE = 10  # A store has five maps, and they leave half of what is free for everything else.


def map_size(file_size: int) -> int:
    """Return 1 TiB, or less under `ulimit -v` or on a CPU with few address bits."""
    size = _WANTED
    while size > max(_SMALLEST, 4 * file_size) and not _is_free(_SHARE * size):
        size //= 2
    return size


def _is_free(size: int) -> bool:
    try:
        mmap.mmap(-1, size, mmap.MAP_PRIVATE, 0).close()  # With no access, it takes no memory.
    except OSError:
        return False
    return True
