"""The arguments of one of the console's calls."""

from collections.abc import Mapping
from typing import Any, TypeVar

from solar_stream.analysis.filters import is_text
from solar_stream.errors import InputError, shown

_T = TypeVar("_T")


class Arguments:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def get(self, name: str, default: _T) -> _T:
        """Return an argument, which must have the type of its default."""
        value = self._values.get(name, default)
        if type(value) is not type(default) or (isinstance(value, str) and not is_text(value)):
            raise InputError(f"{name} must be like {default!r}, not {shown(value)}.")
        return value

    def rows(self, name: str, width: int) -> list[list[str]]:
        """Return an argument that is a list of rows of texts."""
        found: list[Any] = self.get(name, [])
        for row in found:
            if not (isinstance(row, list) and len(row) == width and all(map(is_text, row))):
                raise InputError(f"{name} must hold lists of {width} texts, not {shown(row)}.")
        return found
