"""Choosing where torch runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from solar_stream.errors import InputError, shown


def choose(name: str) -> torch.device:
    """The device for auto, cpu, cuda or cuda:N."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    if not (match := re.fullmatch(r"cuda(?::(\d{1,3}))?", name)):
        raise InputError(f"the device must be auto, cpu or cuda:N, not {shown(name)}.")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise InputError(f"there is no device {name}: torch finds {count} GPUs. Use --device cpu.")
    return torch.device("cuda", index)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Set how many threads torch uses for one operation, and put it back for the caller."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
