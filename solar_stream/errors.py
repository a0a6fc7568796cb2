"""The errors that solar-stream raises on purpose. Each message is one line and names its cause."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class SolarStreamError(Exception):
    """The base of every error below. Commands exit with 1."""


class InputError(SolarStreamError, ValueError):
    """A bad argument, record or file. Nothing was changed. Commands exit with 2."""


class NotFoundError(InputError):
    """The product that was named is not in the catalog."""


class StoreError(SolarStreamError):
    """Something stored is damaged, missing, foreign or too new, or the store has been closed."""


class GapError(StoreError):
    """The log has lost records that a view has yet to read, until an operator accepts that."""


class UnavailableError(SolarStreamError):
    """A service did not answer in time, or a disk is full. The call may be tried again."""


class ConflictError(SolarStreamError):
    """Another process is already doing the same work."""


def shown(value: object, limit: int = 60) -> str:
    """A user's value for a message: quoted, escaped and cut short."""
    try:
        text = repr(value)
    except RecursionError:
        return f"a deeply nested {type(value).__name__}"
    return text if len(text) <= limit else f"{text[:limit]}..."


def numbered(noun: str, items: Iterable[_In], convert: Callable[[_In], _Out]) -> Iterator[_Out]:
    """Convert each item of a caller's list, and say which one was bad."""
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"expected a list, not {shown(items)}.")
    for number, item in enumerate(items, 1):
        try:
            converted = convert(item)
        except InputError as error:
            raise type(error)(f"{noun} {number}: {error}") from None
        yield converted


def check_format(what: str, found: object, supported: int) -> None:
    """Refuse stored state in a format that this release cannot read. It reads all earlier ones."""
    if found in range(1, supported + 1):
        return
    if isinstance(found, int) and found > supported:
        raise StoreError(
            f"{what} has format {found}, and this release reads format {supported}. "
            "Upgrade solar-stream."
        )
    raise StoreError(f"{what} is damaged: its format is {shown(found)}, not {supported}.")
