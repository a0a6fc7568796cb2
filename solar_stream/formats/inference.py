"""Infers the column types of a table that has only text, from a first pass over all of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from solar_stream.formats import cells
from solar_stream.formats.columns import snake
from solar_stream.schema import FieldType
from solar_stream.util import field_names

_QUANTITY = re.compile(r"price|cost|stock|quantity|qty|rating|weight|clicks|count$|purchases")
# These hold codes even where every value is a number.
_CODE = re.compile(r"(^|_)(ids?|group|zip|code|model|size|version|phone)($|_)")


@dataclass
class _Column:
    values: int = 0
    numerals: int = 0
    booleans: int = 0
    signs: set[str | None] = field(default_factory=set)


class Types:
    """The inferred type of each column of a table, and the table's decimal sign.

    `known` returns the type that the store already has for a column, if any, which is then used
    instead.
    """

    def __init__(
        self,
        rows: Iterable[Mapping[str, Any]],
        delimiter: str,
        decimal: str | None,
        known: Callable[[str], FieldType | None],
    ) -> None:
        seen: dict[str, _Column] = defaultdict(_Column)
        quantity: dict[str, bool] = {}
        for row in rows:
            for name, value in row.items():
                if name not in quantity:
                    quantity[name] = known(name) == "number" or bool(_QUANTITY.search(snake(name)))
                _observe(seen[name], value, quantity[name])
        quantities = {
            name
            for name, c in seen.items()
            if quantity[name] and 2 * c.numerals >= max(c.values, 1)
        }
        plain = {
            name
            for name, column in seen.items()
            if column.numerals == column.values > 0 and not _holds_codes(name)
        }
        # 38,40 may be two sizes, so only quantities prove a decimal comma, unless semicolons do.
        proving = quantities | plain if delimiter == ";" else quantities
        signs = {sign for name in proving if known(name) != "text" for sign in seen[name].signs}
        signs &= {".", ","}
        usual = None if signs or delimiter == ";" else "."
        self.decimal = decimal or (signs.pop() if len(signs) == 1 else usual)
        plain = {name for name in plain if self.decimal == "," or "," not in seen[name].signs}
        self._types: dict[str, FieldType] = {}
        for name, column in seen.items():
            inferred: FieldType = "boolean" if column.booleans == column.values > 0 else "text"
            numeric = name in quantities or name in plain
            self._types[name] = known(name) or ("number" if numeric else inferred)

    def convert(self, name: str, value: Any) -> Any:
        """Convert a cell to its column's type. Returns None if it stands for no value."""
        kind = self._types.get(name, "text")
        if not isinstance(value, str):
            return str(value) if kind == "text" and type(value) in (int, float) else value
        if not isinstance(value := cells.structured(value), str):
            return value
        if kind == "boolean" and value.lower() in ("true", "false"):
            return value.lower() == "true"
        return self.number(name, value) if kind == "number" else value

    def number(self, name: str, value: Any) -> Any:
        """Read a cell as a number, with the table's decimal sign."""
        return cells.number(name, value, self.decimal)


def _holds_codes(name: str) -> bool:
    return bool(_CODE.search(snake(name))) or field_names.holds_codes(name)


def _observe(column: _Column, value: Any, quantity: bool) -> None:
    if not isinstance(value, str):
        column.values += 1
        column.booleans += isinstance(value, bool)
        column.numerals += type(value) in (int, float)
    elif len(value) > 4 or value.lower() not in cells.NOTHING:
        # Once a column has failed both tests, only a quantity is still worth counting.
        if quantity or column.values in (column.numerals, column.booleans):
            column.booleans += value.lower() in ("true", "false")
            if numeral := cells.numeral(value, quantity):
                column.numerals += 1
                column.signs.add(numeral.decimal)
        column.values += 1
