"""Choosing where torch runs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from solar_stream import limits
from solar_stream.errors import InputError

_logger = logging.getLogger(__name__)


def choose(name: str) -> torch.device:
    """Return the torch device for "auto", "cpu", "cuda" or "cuda:N"."""
    if limits.device(name) == "auto":
        name = next((f"cuda:{index}" for index in usable_gpus()), "cpu")
    if name == "cpu":
        return torch.device("cpu")
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= count:
        raise InputError(f"there is no device {name}: torch finds {count} GPUs. Use --device cpu.")
    if fault := _fault(index):
        raise InputError(f"this torch cannot use {name}: {fault} Use --device cpu.")
    return torch.device("cuda", index)


def has_bfloat16(device: torch.device) -> bool:
    """Whether it has instructions for matrix products in bfloat16. Without them, that is slower."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(torch.cpu._is_avx512_bf16_supported())


@cache
def _fault(index: int) -> str:
    """Return why a GPU fails at a small sum, if it does. torch also lists those that it has no code
    for, and those whose driver is too old."""
    try:
        torch.ones(2, device=torch.device("cuda", index)).sum().item()
    except (RuntimeError, AssertionError) as error:
        first, _, _ = str(error).strip().partition("\n")
        return f"{first.rstrip('.')}."
    return ""


def usable_gpus() -> Iterator[int]:
    """Yield the number of each GPU that works, and warn of the others."""
    for index in range(torch.cuda.device_count()):
        if fault := _fault(index):
            _logger.warning(
                "Not training on cuda:%d, as this torch cannot use it: %s", index, fault
            )
        else:
            yield index


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Set how many threads torch uses for one operation, until the `with` block ends."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
