"""Lets several commands share a group of options that is declared once."""

import inspect
from collections.abc import Callable, Container
from functools import wraps
from typing import Any

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def option_group(name: str, make: Callable[..., Any], unused: Container[str] = ()) -> Decorator:
    """Give a command the parameters of `make` in place of its own parameter with this name. That
    one then receives what `make` returns."""
    ours = {n: each for n, each in inspect.signature(make).parameters.items() if n not in unused}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            command(**{name: make(**{each: given.pop(each) for each in ours})}, **given)

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for each in (ours.values() if own.name == name else [own])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
