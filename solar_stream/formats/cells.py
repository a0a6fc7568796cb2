"""Parses the text of one cell: a number as people write it, a list, a time or an id."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from solar_stream.errors import InputError, shown
from solar_stream.log.codec import parse_json
from solar_stream.records import parse_id
from solar_stream.schema import as_number

NOTHING = {"n/a", "#n/a", "na", "nan", "null", "none", "-", "\u2013", "\u2014", "\\n"}
"""Text that means a missing value in a column of numbers. Elsewhere it is ordinary text."""

NO_VALUE = ("NULL", "\\N", "(not set)", "(other)", "(not provided)", "(data deleted)")
"""A missing value in a click log, as databases and Google Analytics write it. Its (other) is the
sum of all the rows that did not fit in a report."""

_LARGEST = 1e300  # JSON can hold whole numbers that no float can.
_CURRENCY = r"(?:[A-Z]{3}|[A-Z]{0,2}[$\u20ac\xa3\xa5\u20b9]|kr\.?|z\u0142)"
_MONEY = re.compile(rf"([-+]?)({_CURRENCY})?\s*([-+]?[\d.,'\u2019\s]*\d)\s*({_CURRENCY})?")
_GROUPS = re.compile(r"(?<=\d)['\u2019\s](?=\d{3}(?!\d))")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_FORMS = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?", re.ASCII),
}
_EXPONENT = re.compile(r"[-+]?\d([.,]\d+)?[eE][-+]\d{1,2}", re.ASCII)
# 20260131 and 2026013112. As seconds or milliseconds, these would be years from now.
_DIGITS = re.compile(r"(20[0-3]\d)(\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d)?")


class Numeral(NamedTuple):
    """A number as it was written, before the file's decimal sign is known."""

    digits: str
    decimal: str | None
    """The decimal sign that the digits prove.

    It is "" for a plain whole number, and None where either sign is possible, as in 1,234.
    """
    currency: str = ""

    def value(self, decimal: str | None) -> int | float:
        """Return the number. `decimal` is the file's decimal sign, which ambiguous digits need."""
        if (decimal := decimal if self.decimal is None else self.decimal) is None:
            raise InputError(
                f"{shown(self.digits)} may be in thousands or have decimals. Say which sign is "
                "the decimal one, with --decimal . or --decimal ,"
            )
        plain = _plain(self.digits, decimal)
        return int(plain) if plain.lstrip("+-").isdigit() else float(plain)


def _plain(digits: str, decimal: str) -> str:
    """Rewrite digits with a decimal point, and without thousands separators."""
    return digits.replace("." if decimal == "," else ",", "").replace(",", ".")


def numeral(text: str, quantity: bool) -> Numeral | None:
    """Parse text as a number, or return None if it is not one.

    With `quantity`, it may also have a currency, an exponent, and spaces between its thousands.
    """
    currency = ""
    if len(text) > 40:
        return None
    if quantity and not text.isdigit():
        text = text.replace("\u2212", "-")
        if _EXPONENT.fullmatch(text):
            return Numeral(text.replace(",", "."), ".")
        if money := _MONEY.fullmatch(text):
            text, currency = money[1] + _GROUPS.sub("", money[3]), money[2] or money[4] or ""
    if _EITHER.fullmatch(text):
        return Numeral(text, None, currency)
    for decimal, form in _FORMS.items():
        # What has the form but is no number is a code, such as 04433.
        if form.fullmatch(text) and as_number(_plain(text, decimal)) is not None:
            return Numeral(text, decimal if "." in text or "," in text else "", currency)
    return None


def number(column: str, value: Any, decimal: str | None) -> Any:
    """Return a cell's number, or None if it stands for no value. Other text raises InputError."""
    if isinstance(value, str):
        if found := numeral(value := value.strip(), quantity=True):
            return found.value(decimal)
        if not value or value.lower() in NOTHING:
            return None
    elif value is None or (isinstance(value, int | float) and not abs(value) > _LARGEST):
        return value
    raise InputError(f"the column {shown(column)} holds numbers, which {shown(value)} is not.")


def structured(text: str) -> Any:
    """Return the list or object that a cell holds as JSON, or else its text."""
    if text[:1] + text[-1:] in ("[]", "{}"):
        with suppress(InputError):
            return parse_json(text)
    return text


def split(value: Any) -> Any:
    """Split text such as "red, wide" or "red|wide" into a list.

    An escaped comma, \\, as WooCommerce writes it, stays inside its item.
    """
    if not isinstance(value, str) or not isinstance(value := structured(value), str):
        return value
    if re.fullmatch(r"\[\s*('[^']*',?\s*)*\]", value):  # As pandas writes a list.
        return re.findall(r"'([^']*)'", value)
    items = value.split("|") if "|" in value else re.split(r"(?<!\\)[,;]", value)
    return [item.strip().replace("\\,", ",") for item in items if item.strip()]


def identifier(value: Any) -> str:
    """Return a cell as an id.

    The number 123.0 is the id 123, because a column of numbers with a gap in it is often saved that
    way.
    """
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    elif isinstance(value, str) and "E+" in value and _EXPONENT.fullmatch(value):
        raise InputError(
            f"the id {shown(value)} is a long number that a spreadsheet has rounded. Export it "
            "again, with that column as text."
        )
    return parse_id("" if value is None else value)


def moment(value: Any, time_format: str | None) -> Any:
    """Convert a cell's time to a form that `Event` takes: a datetime, or a number since 1970."""
    if isinstance(value, str):
        value = value.strip()
        if time_format:
            try:
                return datetime.strptime(value, time_format)
            except (ValueError, re.error):
                raise InputError(f"the time {shown(value)} is not {shown(time_format)}.") from None
        if not re.fullmatch(r"\d{9,19}([.,]\d+)?", value, re.ASCII):
            try:
                iso = value.upper().removesuffix("UTC").strip().replace("/", "-")
                return datetime.fromisoformat(iso)
            except ValueError:
                raise InputError(
                    f"the time {shown(value)} is neither ISO 8601 nor seconds since 1970. Give "
                    "its form, as in --time-format '%d/%m/%Y %H:%M'."
                ) from None
        value = float(value.replace(",", "."))
    if isinstance(value, int | float):
        if date := _DIGITS.fullmatch(str(value).removesuffix(".0")):
            with suppress(ValueError):
                return datetime(*(int(part or 0) for part in date.groups()))  # type: ignore[arg-type]
        if 36_526 <= value < 73_051:  # Days from 2000 to 2099. As seconds, it is 1 January 1970.
            raise InputError(f"the time {value} looks like a spreadsheet's. Format it as a date.")
        while 1e14 <= value < 1e20:  # Microseconds, or nanoseconds.
            value /= 1_000
    return value
