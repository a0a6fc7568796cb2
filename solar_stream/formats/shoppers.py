"""Reads who a row's shopper is, and which arm of an experiment they were in."""

import re
from functools import lru_cache
from typing import Any

from solar_stream.errors import InputError
from solar_stream.formats import cells, columns
from solar_stream.formats.click_columns import Mapped
from solar_stream.records import parse_id

_BLANK = {*cells.NOTHING, "", "(not set)", "not set", "(none)", "undefined", "nil", "<na>"}
_NOBODY = {*_BLANK, "-1", "guest", "anonymous", "anon", "unknown", "false", "[object object]"}
_ZEROS = re.compile(r"[0.-]+")  # Such as the UUID of a device that may not be tracked.
_ARM = re.compile(
    r"[a-d]|(control|treatment|test|baseline|holdout|challenger|variant|arm)[ _-]?\w?",
    re.IGNORECASE,
)


def user(row: dict[str, Any], mapped: Mapped) -> str | None:
    """Return the id of a row's shopper, or None.

    A placeholder such as "guest" is no id, as it would make one shopper out of many.
    """
    for path in mapped.users:
        value = columns.value_at(row, path)
        if isinstance(value, dict):
            value = value.get(columns.find(map(str, value), ("id", "user_id")))
        try:
            id_ = _real_id(value if type(value) is str else _text(value, "the user"))
        except InputError:
            if "user" in mapped.sure:
                raise
            continue
        if id_:
            return id_
    return None


@lru_cache(maxsize=1_024)
def _real_id(text: str) -> str:
    id_ = _text(text, "the user")
    return "" if id_.strip().lower() in _NOBODY or _ZEROS.fullmatch(id_) else id_


def variant(row: dict[str, Any], mapped: Mapped) -> str | None:
    """Return the arm of an experiment that a row names, or None."""
    value = mapped.get(row, "variant")
    if "variant" not in mapped.sure:
        return value if is_arm(value) else None
    name = _text(str(value).lower() if isinstance(value, bool) else value, "the variant")
    return None if name.lower() in _BLANK else name


def is_arm(value: object) -> bool:
    """Return whether a value is named like an experiment's arm, and unlike a product's variant."""
    return isinstance(value, str) and bool(_ARM.fullmatch(value))


def _text(value: object, what: str) -> str:
    if value is None or value is False or (isinstance(value, str) and not value.strip()):
        return ""
    if isinstance(value, float):  # Google Analytics' ids look like decimals.
        value = repr(value).upper()
    text = parse_id(value, what)
    # A column of numbers with a gap in it is often saved with 123.0.
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else cells.identifier(text)
