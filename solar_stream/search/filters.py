"""Filters on fields: equal, one of, and range."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream import limits
from solar_stream.errors import InputError, shown
from solar_stream.index import columns
from solar_stream.index.catalog import Catalog
from solar_stream.schema import Field, convert, fits
from solar_stream.util.database import Transaction


@dataclass(frozen=True, slots=True, kw_only=True)
class Range:
    """A filter on a number: greater than, at least, less than or at most the bounds that are given.

    >>> [hit.title for hit in store.search("trail", filters={"price": Range(lt=70)}).hits]
    ['Trail shoe']
    """

    gt: float | None = None
    gte: float | None = None
    lt: float | None = None
    lte: float | None = None

    def __post_init__(self) -> None:
        bounds = [bound for bound in (self.gt, self.gte, self.lt, self.lte) if bound is not None]
        if not bounds or not all(_is_number(bound) for bound in bounds):
            raise InputError(f"a range needs a bound, and its bounds must be numbers: {self}.")


Scalar: TypeAlias = str | float | bool
Condition: TypeAlias = Scalar | Sequence[Scalar] | Range


def _is_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and not isinstance(value, bool) and abs(value) < 2**63


def is_text(value: object) -> bool:
    """Whether the value is a string that UTF-8 can encode, which rules out lone surrogates."""
    return isinstance(value, str) and (
        value.isascii() or value == value.encode(errors="replace").decode()
    )


def values_of(condition: Condition) -> Sequence[Any]:
    """Return the values of an "equal" or "one of" condition as a list."""
    return list(condition) if isinstance(condition, list | tuple | set) else [condition]


def check_filters(filters: Mapping[str, Condition]) -> None:
    """Raise `InputError` if the filters are malformed or too large. The schema is not used."""
    if not isinstance(filters, dict | Mapping):
        raise InputError(f"filters must map fields to conditions, not {shown(filters)}.")
    limits.at_most("the request", len(filters), limits.FILTERS, "filters")
    for name, condition in filters.items():
        values = [] if isinstance(condition, Range) else values_of(condition)
        limits.at_most(f"the filter on {shown(name)}", len(values), limits.BATCH, "values")
        for value in values:
            if not (is_text(value) or isinstance(value, bool) or _is_number(value)):
                raise InputError(
                    f"the filter on {shown(name)} takes text, a number, a boolean, a list of them "
                    f"or a Range, not {shown(value)}."
                )


def passing(
    catalog: Catalog, txn: Transaction, filters: Mapping[str, Condition]
) -> NDArray[np.bool_]:
    """Return, for each doc id, whether its product passes every filter. A field that holds a list
    passes if any of its items does."""
    schema, count = catalog.schema(txn), catalog.doc_id_count(txn)
    allowed = np.ones(count, np.bool_)
    for name, condition in filters.items():
        field = schema.field(name)
        if not field.filtered:
            raise InputError(f"the field {name!r} is not filtered. See `solar-stream set-field`.")
        cells = catalog.columns.read(txn, name, count)
        if field.type == "object" and not len(cells) and name not in schema.overrides:
            _check_path(catalog, txn, name)
        bits = np.ascontiguousarray(cells["bits"])
        if isinstance(condition, Range):
            values = bits.view(np.float64)
            if field.type != "number" and len(odd := cells["doc_id"][np.isnan(values)]):
                product = catalog.record(txn, int(odd[0]))
                raise InputError(
                    f"the field {name!r} has the type {field.type}, and a range would miss "
                    f"products such as {shown(product and product.id)}, whose value is no number."
                )
            chosen = _within(values, condition)
        else:
            wanted = [_bits(field, value) for value in values_of(condition)]
            chosen = np.isin(bits, np.array(wanted, np.uint64))
        passes = np.zeros(count, np.bool_)
        passes[cells["doc_id"][chosen]] = True
        allowed &= passes
    return allowed


def _check_path(catalog: Catalog, txn: Transaction, path: str) -> None:
    """Refuse a path at which no product has ever had a value."""
    if catalog.columns.has(txn, path):
        return
    if inner := next(catalog.columns.names(txn, f"{path}."), None):
        raise InputError(f"{shown(path)} holds objects. Filter on a path such as {shown(inner)}.")
    known = list(islice(catalog.columns.names(txn, path.partition(".")[0] + "."), 1_000))
    close = difflib.get_close_matches(path, known, 1)
    hint = f" Did you mean {shown(close[0])}?" if close else ""
    raise InputError(f"no product has had a value at {shown(path)}.{hint}")


def _bits(field: Field, value: Scalar) -> int:
    if not fits(field.type, value) or (converted := convert(field.type, value)) is None:
        raise InputError(
            f"the field {field.name!r} has the type {field.type}, which {shown(value)} is not."
        )
    return columns.bits(converted)


def _within(values: NDArray[np.float64], bounds: Range) -> NDArray[np.bool_]:
    chosen = np.ones(len(values), np.bool_)
    for bound, compare in (
        (bounds.gt, np.greater),
        (bounds.gte, np.greater_equal),
        (bounds.lt, np.less),
        (bounds.lte, np.less_equal),
    ):
        if bound is not None:
            chosen &= compare(values, bound)
    return chosen
