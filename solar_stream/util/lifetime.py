"""Closes resources safely, even while other threads are using them."""

import inspect
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar

from solar_stream.errors import StoreError

_Class = TypeVar("_Class", bound=type)


class Closeable(ABC):
    """A base class that makes an object a context manager, which calls `close` on exit."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Guard:
    """Keeps a resource alive for the calls that are using it. Each call is a `with` block.

    Closing refuses new calls at once, and the last call to finish releases the resource. So it
    never waits, and is safe in a callback or a signal handler.
    """

    def __init__(self, what: str, release: Callable[[], object]) -> None:
        self._what, self._release = what, release
        self._lock, self._users, self._closed = threading.RLock(), 1, False  # The owner is a user.

    def __enter__(self) -> None:
        with self._lock:
            if self._closed:
                raise StoreError(f"{self._what} is closed. Open it again to use it.")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users = left = self._users - 1
        if not left:
            self._release()

    def close(self) -> None:
        with self._lock:
            was_closed, self._closed = self._closed, True
        if not was_closed:
            self.__exit__()


def guarded(kind: _Class) -> _Class:
    """Run each public method of the class, other than `close`, inside its object's `_guard`."""

    def wrap(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(self: Any, /, *arguments: Any, **named: Any) -> Any:
            with self._guard:
                return method(self, *arguments, **named)

        return wraps(method)(call)

    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_") and name != "close":
            setattr(kind, name, wrap(method))
    return kind
