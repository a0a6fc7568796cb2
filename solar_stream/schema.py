"""What each product field holds, and whether it is searched, filtered and returned.

A field's type is that of the first value seen, unless a user sets it. A list has its items' type.
"""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from solar_stream import limits
from solar_stream.errors import InputError, shown

FieldType: TypeAlias = Literal["text", "number", "boolean", "object"]

EXACT = 2**53
"""The largest whole number that counts as a number.

Filters and gRPC hold numbers as doubles, so a larger one is taken for a code, and is text.
"""

# A number as people write it. Codes such as 04433 and 12e3 are not.
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,15})(\.\d{1,20})?|\.\d{1,20})", re.ASCII)
# In these fields even a first value of "59.90" means a number. Elsewhere "1.10" may be a version.
_QUANTITY = re.compile(r"price|cost|stock|quantity|qty|rating", re.IGNORECASE)
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_PLAIN: dict[str, set[type]] = {"text": {str}, "number": {float}, "boolean": {bool}}  # Always fit.
_FLAGS = ("searched", "filtered", "returned")


@dataclass(frozen=True, slots=True)
class Field:
    """How the store treats one product field.

    `searched` says whether queries match its words, `filtered` whether filters may name it, and
    `returned` whether hits show it.
    """

    name: str
    type: FieldType
    searched: bool
    filtered: bool
    returned: bool


def check_override(name: object, override: object) -> dict[str, Any]:
    """Check and return a user's settings for a field: any of its type and its three flags."""
    if not isinstance(name, str) or name in ("", "id", "title") or not name.isprintable():
        raise InputError(f"a field cannot be called {shown(name)}.")
    limits.at_most("a field's name", len(name.encode()), limits.FIELD_NAME_BYTES, "bytes")
    if not isinstance(override, dict):
        raise InputError(f"a field's settings must be an object, not {shown(override)}.")
    for key, value in override.items():
        if key == "type" and value not in get_args(FieldType):
            raise InputError(
                f"the type must be text, number, boolean or object, not {shown(value)}."
            )
        if key != "type" and (key not in _FLAGS or not isinstance(value, bool)):
            raise InputError(f"a field has no setting {shown(key)} that can be {shown(value)}.")
    return override


class Schema:
    """The catalog's fields, each resolved from its inferred type and a user's overrides."""

    def __init__(self, inferred: Mapping[str, FieldType], overrides: Mapping[str, Any]) -> None:
        self.inferred = dict(inferred)
        self.overrides = dict(overrides)
        self.fields = {name: self._resolve(name) for name in self.inferred | self.overrides}
        returned = frozenset(name for name, field in self.fields.items() if field.returned)
        self.returned = None if len(returned) == len(self.fields) else returned
        """The fields that hits show, or None for all. It is not updated by `observe`."""

    def _resolve(self, name: str) -> Field:
        override = self.overrides.get(name, {})
        kind = override.get("type") or self.inferred.get(name, "text")
        # `group` holds an id, whose words would only add noise.
        usual = {"searched": kind == "text" and name != "group", "filtered": kind != "object"}
        flags = {flag: override.get(flag, usual.get(flag, True)) for flag in _FLAGS}
        return Field(name, kind, **flags)

    def copy(self) -> "Schema":
        return Schema(self.inferred, self.overrides)

    def overridden(self, name: str, override: Mapping[str, Any]) -> "Schema":
        """Return a copy in which this override replaces any that the field had."""
        return Schema(self.inferred, self.overrides | {name: override})

    def field(self, name: str) -> Field:
        """Return a field, or raise an InputError that suggests a similar name."""
        if name not in self.fields:
            close = difflib.get_close_matches(str(name), self.fields, 1)
            hint = f"Did you mean {shown(close[0])}?" if close else "See `solar-stream fields`."
            raise InputError(f"no product has had a field {shown(name)}. {hint}")
        return self.fields[name]

    def observe(self, fields: Mapping[str, Any]) -> list[str]:
        """Learn the types of a product's new fields.

        Returns a message for each value that does not fit its field's type, and for each new field
        past the limit.
        """
        misfits = []
        for name, value in fields.items():
            if name not in self.inferred:
                typical = convert("number", value) if _QUANTITY.search(name) else value
                if (kind := _infer(typical)) is None:
                    continue
                if len(self.inferred) >= limits.SCHEMA_FIELDS:
                    misfits.append(
                        f"the field {name!r} is one too many; a store's limit is "
                        f"{limits.SCHEMA_FIELDS:,}. Nest rare attributes in one object."
                    )
                    continue
                self.inferred[name] = kind
                self.fields[name] = self._resolve(name)
            kind = self.fields[name].type
            if not fits(kind, value):
                misfits.append(
                    f"the field {name!r} has the type {kind}, which {shown(value)} is not. "
                    "Change the value, or the type with `solar-stream set-field`."
                )
        return misfits

    def searched_text(self, fields: Mapping[str, Any]) -> str:
        """Join the values of a product's searched fields into one text.

        They go in order of name, so that equal products give equal text.
        """
        known, items = self.fields, []
        for name in sorted(fields):
            if name in known and known[name].searched:
                items += scalars(fields[name])
        return " ".join(map(str, items))

    def filtered_value(self, name: str, fields: Mapping[str, Any]) -> Any:
        """Return a product's value in its field's type, or None if the field is not filtered."""
        field = self.fields.get(name)
        return convert(field.type, fields.get(name)) if field and field.filtered else None

    def converted(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Convert each value to its field's type. The index keeps values as they were sent."""
        known = self.fields
        return {
            name: convert(known[name].type, value) if name in known else value
            for name, value in fields.items()
        }


def scalars(value: Any) -> list[Any]:
    """Flatten a value, however it is nested, into a list of its text, numbers and booleans."""
    if not isinstance(value, (list, dict)):
        return [] if value is None else [value]
    if isinstance(value, list) and _PLAIN["text"].issuperset(map(type, value)):
        return value
    items = value.values() if isinstance(value, dict) else value
    return [scalar for item in items for scalar in scalars(item)]


def as_number(text: str) -> int | float | None:
    """Parse a plain decimal number. Returns None for other text, such as the code 04433."""
    if not _NUMBER.fullmatch(text := text.strip()):
        return None
    number = float(text) if "." in text else int(text)
    return number if abs(number) <= EXACT else None


def convert(kind: FieldType, value: Any) -> Any:
    """Convert a value to the type if that is possible, or else return it as it is.

    As a number, "59.90" is 59.9. As a number or a boolean, blank text is None.
    """
    if kind in ("text", "object"):
        return value
    if isinstance(value, list):
        return [convert(kind, item) for item in value]
    if isinstance(value, str) and not value.strip():
        return None
    if kind == "boolean" and isinstance(value, str | int):
        return _BOOLEANS.get(str(value).strip().lower(), value)
    if kind == "number" and isinstance(value, str) and (number := as_number(value)) is not None:
        return number
    return value


def fits(kind: FieldType, value: Any) -> bool:
    """Return whether a field of this type can hold the value, after conversion."""
    if kind == "object" or type(value) in _PLAIN[kind]:
        return True
    if isinstance(value, list):
        return _PLAIN[kind].issuperset(map(type, value)) or all(fits(kind, each) for each in value)
    if kind == "text":
        return not isinstance(value, dict)
    converted = convert(kind, value)
    return converted is None or _infer(converted) == kind


def _infer(value: Any) -> FieldType | None:
    if isinstance(value, list):
        kinds = {kind for item in value if (kind := _infer(item))}
        if len(kinds) > 1:
            return "object" if "object" in kinds else "text"
        return kinds.pop() if kinds else None
    if isinstance(value, str):
        return "text" if value.strip() else None
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "text" if isinstance(value, int) and abs(value) > EXACT else "number"
    return None if value is None else "object"
