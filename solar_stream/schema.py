"""What each product field holds, and whether it is searched, filtered and returned.

A field's type is that of the first value seen, unless a user sets it. A list has its items' type.
A value inside an object has a dotted path, such as `attributes.colour`, and its object's settings
unless a user sets others.
"""

import copy
import dataclasses
import functools
import re
from collections.abc import Container, Iterator, Mapping
from typing import Any, Literal, TypeAlias, get_args

from solar_stream import limits
from solar_stream.errors import InputError, shown
from solar_stream.util import field_names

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
_AS_THEY_ARE: dict[str, set[type]] = {"number": {int, float}, "boolean": {bool}}
_FLAGS = ("searched", "filtered", "returned")
_LONGEST_PATH = 400  # In bytes. It must fit in a key of the index.

TITLE_WEIGHT, _LABEL_WEIGHT, _USUAL_WEIGHT = 2, 2, 1


@dataclasses.dataclass(frozen=True, slots=True)
class Field:
    """How the store treats one product field.

    `searched` says whether queries match its words, `filtered` whether filters may name it, and
    `returned` whether hits show it. A word in it counts `weight` times, and one in a title twice.
    """

    name: str
    type: FieldType
    searched: bool
    filtered: bool
    returned: bool
    weight: int = dataclasses.field(default=_USUAL_WEIGHT, compare=False)


def check_override(name: object, override: object) -> dict[str, Any]:
    """Check and return a user's settings for a field: its type, its weight or its three flags."""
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
        if key == "weight":
            limits.whole_number("a field's weight", value, 1, limits.FIELD_WEIGHT)
        elif key != "type" and (key not in _FLAGS or not isinstance(value, bool)):
            raise InputError(f"a field has no setting {shown(key)} that can be {shown(value)}.")
    return override


def holds_paths(field: Field) -> bool:
    """Whether a field's values are paths of categories, such as "Home > Lamps"."""
    return field.type == "text" and field_names.holds_categories(field.name)


def check_returned(field: Field) -> None:
    """Refuse a use that would show the values of a hidden field."""
    if not field.returned:
        raise InputError(f"the field {field.name!r} is not returned. See `solar-stream set-field`.")


class Schema:
    """The catalog's fields, each resolved from its inferred type and a user's overrides."""

    def __init__(
        self,
        inferred: Mapping[str, FieldType],
        overrides: Mapping[str, Any],
        earlier: "Schema | None" = None,
    ) -> None:
        """An `earlier` schema of the same catalog saves resolving the fields that it shares."""
        self.inferred = dict(inferred)
        self.overrides = dict(overrides)
        known = earlier._plain_fields(self) if earlier else {}
        names = self.inferred | self.overrides
        self.fields: dict[str, Field] = {n: known.get(n) or self._resolve(n) for n in names}
        self._paths: dict[str, Field] = {}
        returned = frozenset(name for name, field in self.fields.items() if field.returned)
        self.returned = None if len(returned) == len(self.fields) else returned
        """The fields that hits show, or None for all. It is not updated by `observe`."""
        self._typed = {name for name, field in self.fields.items() if field.type in _AS_THEY_ARE}
        hidden = self.fields.keys() - returned
        self._hidden_paths = {name for name in hidden if self._object_around(name)}

    @functools.cached_property
    def highlighted(self) -> list[str]:
        """The fields that hits show and queries match, heaviest first."""
        found = [field for field in self.fields.values() if field.searched and field.returned]
        return [field.name for field in sorted(found, key=lambda field: -field.weight)]

    def _plain_fields(self, later: "Schema") -> dict[str, Field]:
        """Return the fields that have the same type in both, and a user's settings in neither."""
        kept = dict(self.fields)
        for name, _ in self.inferred.items() - later.inferred.items():
            del kept[name]
        for name in self.overrides | later.overrides:
            kept.pop(name, None)
        return kept

    def _resolve(self, name: str) -> Field:
        override, around = self.overrides.get(name, {}), self._object_around(name)
        if around:
            parents = [n for n in self.overrides if name.startswith(f"{n}.")]
            for parent in sorted(parents, key=len, reverse=True):
                override = {**self.overrides[parent], "type": None} | override
        kind = override.get("type") or self.inferred.get(name, "object" if around else "text")
        returned = override.get("returned", True)
        # `group` holds an id, whose words would only add noise.
        searched = (kind == "text" and name != "group") or field_names.holds_searched_numbers(name)
        usual: dict[str, Any] = {
            "searched": returned if kind == "object" else searched,
            "filtered": returned or kind != "object",
            "returned": returned,
            "weight": _LABEL_WEIGHT if field_names.holds_labels(name) else _USUAL_WEIGHT,
        }
        return Field(name, kind, **{key: override.get(key, usual[key]) for key in usual})

    def _object_around(self, name: str) -> str | None:
        """Return the field of objects that this is a path into, if it is one."""
        while name not in self.inferred and "." in name:
            if self.inferred.get(name := name.rpartition(".")[0]) == "object":
                return name
        return None

    def _at(self, path: str) -> Field:
        if (field := self._paths.get(path)) is None:
            if len(self._paths) >= limits.SCHEMA_FIELDS:
                self._paths.clear()
            field = self._paths[path] = self._resolve(path)
        return field

    def copy(self) -> "Schema":
        """Return a schema that `observe` may change. It is quick, as every write makes one."""
        other = copy.copy(self)
        other.inferred, other.fields = dict(self.inferred), dict(self.fields)
        other._paths, other._typed = {}, set(self._typed)
        return other

    def overridden(self, name: str, override: Mapping[str, Any]) -> "Schema":
        """Return a copy in which this override replaces any that the field had."""
        return Schema(self.inferred, self.overrides | {name: override}, self)

    def field(self, name: str) -> Field:
        """Return a field or a path into one, or raise an error that suggests a similar name."""
        if self._object_around(name):
            return self._at(name)
        if name not in self.fields:
            from rapidfuzz import fuzz, process

            typed = str(name)[: limits.FIELD_NAME_BYTES]
            close = process.extractOne(typed, list(self.fields), scorer=fuzz.ratio, score_cutoff=60)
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
                inner = [each for each in self.overrides if each.startswith(f"{name}.")]
                self.fields |= {each: self._resolve(each) for each in (name, *inner)}
                self._typed |= {name} if self.fields[name].type in _AS_THEY_ARE else set()
            kind = self.fields[name].type
            if not fits(kind, value):
                misfits.append(
                    f"the field {name!r} has the type {kind}, which {shown(value)} is not. "
                    "Change the value, or the type with `solar-stream set-field`."
                )
        return misfits

    def flattened(self, fields: Mapping[str, Any]) -> Iterator[tuple[Field, Any]]:
        """Yield each of a product's fields with its value, and each path with a list of its values.

        They go in order of name, so that equal products give equal results.
        """
        for name in sorted(fields):
            if (field := self.fields.get(name)) and field.type != "object":
                yield field, fields[name]
            elif field:
                inner = _by_path(name, fields[name], {})
                if self.overrides.get(name, {}).get("filtered"):  # Any value within then passes.
                    inner[name] = scalars(fields[name])
                yield from ((self._at(path), inner[path]) for path in sorted(inner))

    def searched_values(self, field: Field, value: Any) -> list[str]:
        """Return a value's items as text. Within an object, numbers are searched only on request,
        or if shoppers type them."""
        if isinstance(value, str):
            return [value]
        numbers = field.type != "object" or field_names.holds_searched_numbers(field.name)
        numbers = numbers or self._asked_to_search(field.name)
        return [as_text(each) for each in scalars(value) if numbers or isinstance(each, str)]

    def _asked_to_search(self, path: str) -> bool:
        names = path, self._object_around(path) or path
        return any(self.overrides.get(name, {}).get("searched") for name in names)

    def value_of(self, name: str, fields: Mapping[str, Any]) -> Any:
        """Return a product's value of a field, or its values at a path."""
        if name in fields or not (around := self._object_around(name)):
            return fields.get(name)
        return _by_path(around, fields.get(around), {}).get(name)

    def visible(self, fields: Mapping[str, Any], names: Container[str] | None) -> Mapping[str, Any]:
        """Return the named fields, or with None all, without the paths that are not returned."""
        if names is None:
            return fields
        return {n: self._without_hidden(value, n) for n, value in fields.items() if n in names}

    def _without_hidden(self, value: Any, path: str) -> Any:
        if not self._hidden_paths or not isinstance(value, dict | list):
            return value
        if isinstance(value, list):
            return [self._without_hidden(item, path) for item in value]
        inner = ((key, f"{path}.{key}") for key in value)
        return {
            k: self._without_hidden(value[k], at) for k, at in inner if at not in self._hidden_paths
        }

    def converted(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Convert each value to its field's type. The index keeps values as they were sent."""
        found = dict(fields)
        for name in self._typed.intersection(fields):
            if type(value := found[name]) not in _AS_THEY_ARE[kind := self.fields[name].type]:
                found[name] = convert(kind, value)
        return found


def _by_path(path: str, value: Any, found: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Add each text, number and boolean within a value to the list of its path."""
    if isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{key}"
            _by_path(inner if len(inner.encode()) <= _LONGEST_PATH else path, item, found)
    elif isinstance(value, list):
        for item in value:
            _by_path(path, item, found)
    elif value is not None:
        found.setdefault(path, []).append(value)
    return found


def as_text(value: str | float | bool) -> str:
    """Return a value as text. JSON and gRPC may have made the code 8830142 into 8830142.0."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) <= EXACT
    return str(int(value) if whole else value)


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


def converted(kind: FieldType, values: Mapping[int, Any]) -> Mapping[int, Any]:
    """`convert` each of many values, if any needs it."""
    if kind not in _AS_THEY_ARE or _AS_THEY_ARE[kind].issuperset(map(type, values.values())):
        return values
    return {key: convert(kind, value) for key, value in values.items()}


def fits(kind: FieldType, value: Any) -> bool:
    """Return whether a field of this type can hold the value, after conversion."""
    if kind == "object" or type(value) in _PLAIN[kind]:
        return True
    if kind == "number" and type(value) is int:
        return abs(value) <= EXACT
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
