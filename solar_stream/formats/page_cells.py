"""Reads what a row of a click log says was shown: a whole page, or one position on it."""

import re
from typing import Any

from solar_stream import limits
from solar_stream.errors import InputError, shown
from solar_stream.formats import cells, columns
from solar_stream.formats.click_columns import PRODUCT, Mapped

_COUNT = re.compile(r"\d{1,3},\d{3}")


def ids(items: list[Any]) -> list[str]:
    """Return the ids in a list of products, each of which is an id or an object that has one."""
    return [cells.identifier(_within(item) if isinstance(item, dict) else item) for item in items]


def _within(item: dict[str, Any]) -> Any:
    return item["id"] if "id" in item else item.get(columns.find(item, ("id", *PRODUCT)) or "id")


def is_list(value: object) -> bool:
    """Return whether a value is plainly a list, and cannot be a count of results or a flag."""
    if not isinstance(value, str):
        return isinstance(value, list)
    return value.startswith("[") or (len(cells.split(value)) > 1 and not _COUNT.fullmatch(value))


def listed(row: dict[str, Any], mapped: Mapped, is_cell: bool) -> list[str] | None:
    """Return the page that a row lists, or None. In a cell, a number is a page of one product."""
    value, sure = mapped.get(row, "shown"), "shown" in mapped.sure
    if value in (None, "", *cells.NO_VALUE) or not (sure or is_list(value)):
        return None
    items = [value] if is_cell and type(value) in (int, float) else cells.split(value)
    try:
        if not isinstance(items, list):
            column = shown(mapped.roles["shown"])
            raise InputError(f"{column} must list the products shown, not hold {shown(value)}.")
        # An engine may log more hits than any shopper sees.
        return ids(items if mapped.own else items[: limits.HITS])
    except InputError:
        if sure:
            raise
        return None


def position(row: dict[str, Any], mapped: Mapped) -> int | None:
    """Return the position of a row's product on its page, counted from 0 or 1, or None."""
    value = mapped.get(row, "position")
    try:
        if isinstance(value, str) and value.isdecimal() and len(value) < 9:
            return int(value)
        if (number := cells.number(mapped.roles["position"], value, ".")) is None:
            return None
        if not (0 <= number < 1e9 and number == int(number)):
            raise InputError(f"a position must be a whole number from 0, not {shown(value)}.")
    except InputError:
        if "position" in mapped.sure:
            raise
        return None
    return int(number)
