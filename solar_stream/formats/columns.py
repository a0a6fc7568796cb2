"""Finding a column by its usual names or by a dotted path, and filtering rows."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from solar_stream.errors import InputError, shown

_NOT_A_WORD = re.compile(r"[\s!-/:-@\[-`{-~]+")


@lru_cache(maxsize=4_096)
def snake(name: str) -> str:
    """Return a name in snake case: `Body (HTML)` becomes body_html."""
    return _NOT_A_WORD.sub("_", unicodedata.normalize("NFKC", name).lower()).strip("_") or name


@lru_cache(maxsize=4_096)
def bare(name: str) -> str:
    """Strip a name of case and separators, so `Product ID`, `product_id` and `productId` match."""
    return snake(name).replace("_", "")


def find(names: Iterable[str], usual: Sequence[str]) -> str | None:
    """Return the column that matches the earliest of the usual names, or None.

    Case and separators are ignored, but an exact match is preferred.
    """
    known = {bare(name): name for name in sorted(names, key=usual.__contains__)}
    return next((known[bare(name)] for name in usual if bare(name) in known), None)


def start(names: Iterable[str], path: str) -> str | None:
    """Return the column that a dotted path names or starts in, or None."""
    return find(names, [path, path.partition(".")[0]])


@lru_cache(maxsize=512)
def _step(keys: tuple[object, ...], path: str) -> tuple[str | None, str | None]:
    """Return the key that a path starts in, and the rest of the path unless it ends there."""
    name = start((key for key in keys if isinstance(key, str)), path)
    return name, None if name is None or bare(name) == bare(path) else path.partition(".")[2]


def value_at(value: Any, path: str) -> Any:
    """Return the value at a dotted path, or None if there is none.

    In a list, a step is an index, or the name in a {"name", "value"} pair, or else is applied to
    each item.
    """
    if isinstance(value, dict):
        if path in value:
            return value[path]
        name, rest = _step(tuple(value), path)
        if name is None:
            return None
        return value[name] if rest is None else value_at(value[name], rest)
    if not isinstance(value, list):
        return None
    step, _, rest = path.partition(".")
    if re.fullmatch(r"[0-9]{1,9}", step):
        found = value[int(step)] if int(step) < len(value) else None
        return value_at(found, rest) if rest else found
    items = [item for item in value if isinstance(item, dict)]
    for item in items:
        if "value" in item and item.get("name", item.get("key")) == step:
            return value_at(item["value"], rest) if rest else item["value"]
    return [found for item in items if (found := value_at(item, path)) is not None] or None


class RowFilter:
    """Tests rows against `--where` conditions.

    Values are compared as text, without letter case, and a missing value is empty text.
    """

    def __init__(self, conditions: Sequence[str]) -> None:
        self._values: dict[tuple[str, bool], set[str]] = {}
        for condition in conditions:
            if not (match := re.fullmatch(r"([^=!<>]+?)\s*(!?)=(?!=)(.*)", condition, re.DOTALL)):
                raise InputError(
                    f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {shown(condition)}."
                )
            self._values.setdefault((match[1], not match[2]), set()).add(_text(match[3]))
        self.paths = [path for path, _ in self._values]

    def passes(self, row: Mapping[str, Any]) -> bool:
        for (path, wanted), values in self._values.items():
            found = value_at(row, path)
            items = found if isinstance(found, list) else [found]
            if values.isdisjoint(map(_text, items)) == wanted:
                return False
        return True


def _text(value: object) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value).strip().casefold()
