"""Choosing where torch runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from solar_stream import limits
from solar_stream.errors import InputError


def choose(name: str) -> torch.device:
    """Return the torch device for "auto", "cpu", "cuda" or "cuda:N"."""
    if limits.device(name) == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= count:
        raise InputError(f"there is no device {name}: torch finds {count} GPUs. Use --device cpu.")
    return torch.device("cuda", index)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Set how many threads torch uses for one operation, until the `with` block ends."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
