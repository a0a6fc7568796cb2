"""Products, events and queries: what they are, and which values are valid."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal, Self, TypeAlias

from solar_stream import limits
from solar_stream.errors import InputError, numbered, shown
from solar_stream.util import pseudonyms

_YEAR_3000 = 32_503_680_000
_FLOAT32_MAX = 3.4e38


@dataclass(frozen=True, slots=True)
class SparseVector:
    """A query given as the non-zero entries of a vector."""

    indices: Sequence[int]
    values: Sequence[float]

    def __post_init__(self) -> None:
        values = _vector_values(self.values)
        indices = tuple(_integer("an index", i, 2**32 - 1) for i in _items("indices", self.indices))
        if len(indices) != len(values):
            raise InputError(f"the query has {len(indices)} indices but {len(values)} values.")
        if len(set(indices)) != len(indices):
            raise InputError("the query repeats an index.")
        _assign(self, indices=indices, values=values)


@dataclass(frozen=True, slots=True)
class DenseVector:
    """A query given as a vector, such as a transformer's embedding of its text."""

    values: Sequence[float]

    def __post_init__(self) -> None:
        _assign(self, values=_vector_values(self.values))


Query: TypeAlias = str | SparseVector | DenseVector


@dataclass(frozen=True, slots=True)
class Product:
    """One catalog entry. Its id is opaque text, and `fields` holds any JSON values.

    >>> Product(123, "Trail shoe", {"price": 59.9}).to_record()
    {'id': '123', 'title': 'Trail shoe', 'price': 59.9}
    """

    id: str
    title: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", parse_id(self.id))
        object.__setattr__(self, "title", _title(self.title))
        object.__setattr__(self, "fields", _fields(self.fields))

    @classmethod
    def from_record(cls, record: object) -> Self:
        """Read the flat form that files and Kafka hold: `id`, `title`, and fields beside them."""
        fields = dict(_object(record, "id"))
        return cls(fields.pop("id"), fields.pop("title", ""), fields)

    @classmethod
    def of(cls, given: object) -> Self:
        """Return a product as it is, or make one from a record."""
        return given if isinstance(given, cls) else cls.from_record(given)

    def to_record(self) -> dict[str, Any]:
        """Return the flat form that `from_record` reads."""
        return {"id": self.id, **({"title": self.title} if self.title else {}), **self.fields}


Action: TypeAlias = Literal["click", "cart", "purchase"]
ACTIONS: Mapping[Action, float] = {"click": 1.0, "cart": 3.0, "purchase": 5.0}
"""What each action is worth, in clicks."""


@dataclass(frozen=True, slots=True)
class Event:
    """A query, the page that was shown for it, and the products that a shopper chose.

    `shown` is the page in order, and with it `products` may be empty. A `search_id` from a tracked
    search stands in for the query and the page. `user` is stored only as a keyed hash, and
    `variant` names the arm of an experiment.

    `time` is in seconds since 1970; without it the log's append time counts. An event with a
    `source` counts only if its `seq` is higher than any before it from that source.

    >>> Event("red sneakers", ["04433"], weight=3).to_record()
    {'query': 'red sneakers', 'products': ('04433',), 'weight': 3.0}
    >>> Event("tent", ["92"], shown=["17", "92"], action="cart").to_record()
    {'query': 'tent', 'products': ('92',), 'shown': ('17', '92'), 'action': 'cart'}
    """

    query: Query = ""
    products: Sequence[str] = ()
    _: KW_ONLY
    weight: float = 1.0
    time: float | None = None
    source: str | None = None
    seq: int | None = None
    shown: Sequence[str] | None = None
    action: Action = "click"
    user: str | None = None
    variant: str | None = None
    search_id: str | None = None
    matches: int | None = None
    """With a page: how many products matched. By default, only an empty page had none."""
    pinned: Sequence[str] = ()
    """Those on the page that a rule put there. Nothing is learnt about them from it."""
    later_page: bool = False
    """Whether the page is not its search's first."""

    def __post_init__(self) -> None:
        for name in _NAMES:
            if (value := getattr(self, name)) is not None:
                _assign(self, **{name: None if value == "" else parse_id(value, f"the {name}")})
        query = parse_query(self.query)
        if isinstance(query, str) and not query.strip():
            if not self.search_id:
                raise InputError("the query is empty.")
            query = ""
        products = _ids("products", self.products, "the event", limits.EVENT_PRODUCTS)
        if self.shown is not None:
            _assign(self, shown=_ids("shown", self.shown, "the page", limits.HITS))
        elif not products:
            raise InputError("the event names no product.")
        if self.matches is not None or self.pinned != () or self.later_page is not False:
            self._check_page()
        if not isinstance(self.action, str) or self.action not in ACTIONS:
            raise InputError(
                f"the action must be click, cart or purchase, not {shown(self.action)}."
            )
        _assign(
            self,
            query=query,
            products=products,
            weight=_number("the weight", self.weight, 0, limits.WEIGHT),
            time=parse_time(self.time),
        )
        if (self.source is None) != (self.seq is None):
            raise InputError("source and seq go together: give both or neither.")
        if self.source is not None:
            _assign(self, source=parse_id(self.source, "the source"))
            _assign(self, seq=_integer("seq", self.seq, 2**63 - 1))

    def _check_page(self) -> None:
        _assign(self, pinned=_ids("pinned", self.pinned, "the page", limits.HITS))
        if self.matches is not None:
            _assign(self, matches=_integer("matches", self.matches, 2**32 - 1))
        if not isinstance(self.later_page, bool):
            raise InputError(f"later_page must be true or false, not {shown(self.later_page)}.")

    @classmethod
    def from_record(cls, record: object) -> Self:
        """Read the form that files and Kafka hold. Unknown keys are ignored."""
        found = _object(record)
        given = {key: found[key] for key in _EVENT_KEYS if found.get(key) is not None}
        if "query" not in given and "search_id" not in given:
            _object(record, "query")
        if "products" not in given and "shown" not in given:
            _object(record, "products")
        # Alone it is some other "source", such as mobile or web, which click logs often have.
        if "seq" not in given:
            given.pop("source", None)
        return cls(**given)

    @classmethod
    def of(cls, given: object) -> Self:
        """Return an event as it is, or make one from a record."""
        return given if isinstance(given, cls) else cls.from_record(given)

    def to_record(self) -> dict[str, Any]:
        """Return the form that `from_record` reads, without the keys that have their defaults."""
        record: dict[str, Any] = {"query": query_record(self.query)} if self.query else {}
        record["products"] = self.products
        for key, default in _EVENT_DEFAULTS:
            if (value := getattr(self, key)) != default:
                record[key] = value
        return record


_NAMES = ("user", "variant", "search_id")
_EVENT_KEYS = [each.name for each in fields(Event)]
_EVENT_DEFAULTS = [(each.name, each.default) for each in fields(Event) if each.kw_only]


def pseudonymised(event: Event, secret: bytes) -> Event:
    """Return the event with a keyed hash in place of its user's id."""
    if event.user is None or (hashed := pseudonyms.of(event.user, secret)) == event.user:
        return event
    return replace(event, user=hashed)


def _ids(key: str, given: object, whose: str, most: int) -> tuple[str, ...]:
    limits.at_most(whose, len(items := _items(key, given)), most, "products")
    return tuple(dict.fromkeys(map(parse_id, items)))


def parse_id(value: object, what: str = "the id") -> str:
    """Check an id, and return it as text. The number 123 is the id "123"."""
    if type(value) is str and len(value) <= limits.ID_BYTES and value.isascii() and value.strip():
        return value
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise InputError(f"{what} must be text or a whole number, not {shown(value)}.")
        value = str(value)
    if not value.strip():
        raise InputError(f"{what} is empty.")
    limits.at_most(what, _utf8_size(what, value), limits.ID_BYTES, "bytes")
    return value


def parse_users(given: str | Iterable[str]) -> list[str]:
    """Check one user's id, or a list of them."""
    if isinstance(given, str | Integral):
        return [parse_id(given, "the user")]
    if isinstance(given, bytes):  # It would pass for a list of numbers.
        raise InputError(f"the user must be text or a whole number, not {shown(given)}.")
    return list(numbered("user", given, parse_id))


def parse_query(value: object) -> Query:
    """Check a query, which may be text, a vector, or a vector's record form."""
    if isinstance(value, str):
        limits.at_most("the query", len(value), limits.QUERY_CHARACTERS, "characters")
        _utf8_size("the query", value)
        return value
    if isinstance(value, SparseVector | DenseVector):
        return value
    if isinstance(value, Mapping):
        if value.keys() == {"dense"}:
            return DenseVector(value["dense"])
        if value.keys() == {"indices", "values"}:
            return SparseVector(value["indices"], value["values"])
    raise InputError(
        'the query must be text, {"indices": [...], "values": [...]} or {"dense": [...]}, '
        f"not {shown(value)}."
    )


def query_record(query: Query) -> object:
    """Return a query in the form that records hold."""
    if isinstance(query, SparseVector):
        return {"indices": query.indices, "values": query.values}
    return {"dense": query.values} if isinstance(query, DenseVector) else query


def _assign(frozen: object, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(frozen, name, value)


def _object(record: object, *required: str) -> Mapping[str, Any]:
    if not isinstance(record, (dict, Mapping)):
        raise InputError(f"a record must be an object, not {shown(record)}.")
    for key in required:
        if record.get(key) is None:
            present = [name for name in record if record[name] is not None]
            raise InputError(f'the record has no "{key}", only {shown(present)}.')
    return record


def _items(what: str, value: Any) -> Sequence[Any]:
    if isinstance(value, (list, tuple)):
        return value
    if getattr(value, "ndim", None) == 1:  # A numpy array.
        return list(value.tolist())
    raise InputError(f"{what} must be a list, not {shown(value)}.")


def _utf8_size(what: str, text: str) -> int:
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        raise InputError(f"{what} is not valid Unicode: {shown(text)}.") from None


def _integer(what: str, value: object, high: int) -> int:
    if not isinstance(value, int) and isinstance(value, Integral):
        value = int(value)
    return limits.whole_number(what, value, 0, high)


def _number(what: str, value: Any, low: float, high: float) -> float:
    real = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not real or not low <= value <= high:
        raise InputError(f"{what} must be a number from {low:,} to {high:,}, not {shown(value)}.")
    return float(value)


def _vector_values(values: object) -> tuple[float, ...]:
    items = _items("a vector's values", values)
    limits.at_most("the query", len(items), limits.VECTOR_VALUES, "values")
    return tuple(_number("a vector's value", v, -_FLOAT32_MAX, _FLOAT32_MAX) for v in items)


def parse_time(value: object) -> float | None:
    """Return seconds since 1970, from those, milliseconds, ISO 8601 or a datetime."""
    if value is None:
        return None
    moment = value
    if isinstance(moment, str):
        try:
            moment = datetime.fromisoformat(moment.strip())
        except ValueError:
            raise InputError(
                f"the time {shown(value)} is not ISO 8601, such as 2026-01-31T12:00:00Z."
            ) from None
    if isinstance(moment, datetime):
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    elif isinstance(moment, int | float) and 1e11 <= moment < 1e14:
        moment /= 1000  # As seconds this would be past the year 5000, so it is milliseconds.
    return _number("the time, in seconds since 1970,", moment, 0, _YEAR_3000)


def _title(value: object) -> str:
    if type(value) is str and len(value) <= limits.TITLE_CHARACTERS and value.isascii():
        return value
    if value is None:
        return ""
    if isinstance(value, int) and not isinstance(value, bool):  # A book may be called 1984.
        return str(value)
    if not isinstance(value, str):
        raise InputError(f"the title must be text, not {shown(value)}.")
    limits.at_most("the title", len(value), limits.TITLE_CHARACTERS, "characters")
    _utf8_size("the title", value)
    return value


def _fields(fields: object) -> dict[str, Any]:
    if not isinstance(fields, (dict, Mapping)):
        raise InputError(f"fields must map names to values, not {shown(fields)}.")
    if not fields:
        return {}
    limits.at_most("the product", len(fields), limits.FIELDS, "fields")
    return {
        parse_field_name(name): value
        if (type(value) is str and value.isascii())
        or (type(value) in (int, float) and -1e18 < value < 1e18)
        else _json_value(name, value, 1)
        for name, value in fields.items()
    }


@lru_cache(maxsize=4_096)
def parse_field_name(name: object) -> str:
    if not isinstance(name, str) or name in ("", "id", "title"):
        raise InputError(f"a field cannot be called {shown(name)}.")
    size = _utf8_size("a field's name", name)
    limits.at_most("a field's name", size, limits.FIELD_NAME_BYTES, "bytes")
    return name


def _json_value(name: str, value: object, depth: int) -> Any:
    """Copy the value into JSON's own types, so that every API can return it."""
    if isinstance(value, str):
        if not value.isascii():
            _utf8_size(f"the field {name!r}", value)
        return value
    if value is None or isinstance(value, bool):
        return value
    if type(value) is list and depth <= limits.NESTING:  # First, as the checks below are slow.
        return [
            item if type(item) is str and item.isascii() else _json_value(name, item, depth + 1)
            for item in value
        ]
    if type(value) is not float and isinstance(value, (int, Integral)):
        if -(2**63) <= int(value) < 2**63:
            return int(value)
    elif isinstance(value, (float, Real)):
        if math.isfinite(value):
            return float(value)
    elif depth > limits.NESTING:
        raise InputError(f"the field {name!r} is nested too deeply; the limit is {limits.NESTING}.")
    elif isinstance(value, (list, tuple)):
        return [_json_value(name, item, depth + 1) for item in value]
    elif isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {
            _json_value(name, k, depth): _json_value(name, v, depth + 1) for k, v in value.items()
        }
    raise InputError(
        f"the field {name!r} holds {shown(value)}; use text, a finite 64-bit number, true, false, "
        "null, a list or an object."
    )
