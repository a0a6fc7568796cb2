"""The parts that dialects make their records from."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, time
from typing import Any, NamedTuple

from solar_stream.formats import cells
from solar_stream.formats.columns import snake
from solar_stream.formats.dialects.export import Export, Values

_DAYS = ("%m/%d/%y", "%d/%m/%y", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%d.%m.%Y")
_DIGIT = re.compile(r"\d([.,]0+)?(e\+0+)?")
_NO = ("0", "false", "no", "n")


class Offer(NamedTuple):
    """What one variant costs a shopper, now and when it is not on sale."""

    price: Any
    usual: Any = None

    @classmethod
    def of(cls, usual: Any, sale: Any) -> "Offer":
        """Shop systems write 0 for no sale."""
        on_sale = sale and (not usual or sale < usual)
        return cls(sale, usual or None) if on_sale else cls(usual)


def cheapest(offers: Iterable[Offer]) -> Values:
    """Return the fields of the lowest price."""
    priced = (each for each in offers if each.price is not None)
    best = min(priced, key=lambda each: each.price, default=Offer(None))
    return {"price": best.price, "compare_at_price": best.usual}


def total(numbers: Iterable[Any]) -> Any:
    """Return the sum of those that are known, or None if none is."""
    known = [each for each in numbers if each is not None]
    return sum(known) if known else None


def is_now(start: Any, end: Any, export: Export) -> bool:
    """Return whether a sale's period includes now. A missing end is open, and a last day counts.

    If that depends on whether days or months come first, the sale is left out, and counted.
    """
    now = datetime.now(UTC)
    begun = {first <= now for first, _ in _readings(start)} if _is_given(start) else {True}
    unfinished = {now <= last for _, last in _readings(end)} if _is_given(end) else {True}
    if len(found := {a and b for a in begun for b in unfinished}) != 1:
        export.count("sale prices whose dates are unclear")
    return found == {True}


def _is_given(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip()) and not str(cell).startswith("0000")


def _readings(cell: Any) -> list[tuple[datetime, datetime]]:
    """Return the first and the last moment of each time that a cell may mean."""
    text, found = str(cell).strip(), []
    with suppress(ValueError):
        found.append(datetime.fromisoformat(text))
    for form in _DAYS:
        with suppress(ValueError):
            found.append(datetime.strptime(text.split()[0].rstrip(","), form))
    return [
        (each, each)
        if each.tzinfo
        else (each.replace(tzinfo=UTC), datetime.combine(each, time.max, UTC))
        for each in found
    ]


def first(row: Values, *names: str) -> Any:
    """Return the value of the first of these columns that the row has, or None."""
    return next((row[name] for name in names if name in row), None)


def lower(row: Values, *names: str) -> str:
    """Return what `first` does as a keyword in lower case, or "". The number 2.0 is "2"."""
    value = first(row, *names)
    text = "" if value is None else unicodedata.normalize("NFKC", str(value)).lower().strip(" .")
    return text[0] if _DIGIT.fullmatch(text) else text


def is_off(row: Values, *names: str) -> bool:
    """Return whether a flag is there, and says no."""
    return lower(row, *names) in _NO


def listed(value: Any) -> list[str]:
    """Return the items in a cell."""
    items = cells.split("" if value is None else str(value))
    return list(map(str, items)) if isinstance(items, list) else [str(value)]


def codes(values: Iterable[Any]) -> list[str]:
    """Return the distinct values as ids, such as SKUs.

    The leading apostrophe that makes a spreadsheet keep one as text is removed.
    """
    texts = (cells.identifier(value).removeprefix("'") for value in values if value is not None)
    return list(dict.fromkeys(texts))


def barcodes(values: Iterable[Any], export: Export) -> list[str]:
    """Like `codes`, without those that a spreadsheet has rounded.

    That happens often, and the product is still of use without them.
    """
    kept = []
    for value in values:
        if "E+" in str(value):
            export.count("barcodes that a spreadsheet has rounded")
        else:
            kept.append(value.removesuffix(".0") if isinstance(value, str) else value)
    return codes(kept)


def record_of(
    fixed: Values,
    options: Iterable[tuple[Any, Any]] = (),
    attributes: Iterable[tuple[Any, Any]] = (),
) -> Values:
    """Return a record without empty fields.

    Each option, such as Colour, becomes a list of its values. So does an attribute with several.
    """
    found: dict[str, dict[str, Any]] = {}
    lists = set()
    for prefix, pairs in (("option", options), ("attribute", attributes)):
        for name, value in pairs:
            if name and value not in (None, ""):
                field = snake(str(name))
                field = f"{prefix}_{field}" if field in (*fixed, "id", "group") else field
                lists |= {field} if prefix == "option" or isinstance(value, list) else set()
                for item in value if isinstance(value, list) else [value]:
                    own = str(item) if prefix == "option" else item
                    found.setdefault(field, {}).setdefault(str(item), own)
    more = {
        n: [*v.values()] if n in lists or len(v) > 1 else v.popitem()[1] for n, v in found.items()
    }
    return {name: value for name, value in (fixed | more).items() if value not in (None, "", [])}
