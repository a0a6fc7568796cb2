"""Works out which products pass a filter."""

import difflib
from functools import reduce
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.filters import Filter, Predicate, Range, Scalar, tidy_path
from solar_stream.errors import InputError, shown
from solar_stream.index import columns
from solar_stream.kernels import columns as kernels
from solar_stream.records import parse_id
from solar_stream.schema import Field, check_returned, convert, fits
from solar_stream.search.values.mirror import Values

Mask = NDArray[np.bool_]


def passing(values: Values, tree: Filter) -> Mask:
    """Return, for each doc id, whether its product passes. Do not change the array."""
    if isinstance(tree, Predicate):
        return _by_id(values, tree) if tree.field == "id" else _by_field(values, tree)
    masks = (passing(values, part) for part in tree.parts)
    if tree.kind == "not":
        return values.present() & ~next(masks)
    return reduce(np.logical_and if tree.kind == "and" else np.logical_or, masks)


def usable(values: Values, name: str) -> Field:
    """Return a field that has a column, or raise an error that says why it has none."""
    if not (field := values.field(name)).filtered:
        raise InputError(f"the field {name!r} is not filtered. See `solar-stream set-field`.")
    if field.type == "object" and name not in values.schema.overrides:
        _check_path(values, name)
    return field


def readable(values: Values, name: str) -> Field:
    """The same, for a use that shows the field's values or their order."""
    check_returned(field := usable(values, name))
    if values.schema.inferred.get(name) == "object":  # Some of its paths may be hidden.
        raise InputError(f"{shown(name)} holds objects. Name a path into it.")
    return field


def _by_id(values: Values, predicate: Predicate) -> Mask:
    if predicate.kind != "one of":
        raise InputError("a filter on the id can only name ids.")
    found = np.zeros(values.count, np.bool_)
    found[
        list(values.catalog.present(values.txn, [*map(parse_id, predicate.operand)]).values())
    ] = True
    return found


def _by_field(values: Values, predicate: Predicate) -> Mask:
    field = usable(values, predicate.field)
    if predicate.kind == "exists":
        return values.having(field.name)
    if predicate.kind == "under":
        if field.type != "text":
            raise InputError(f"UNDER takes a text field of categories, and not {field.name!r}.")
        cells, wanted = values.paths(field.name).cells, [tidy_path(predicate.operand)]
    else:
        cells, wanted = values.column(field.name).cells, predicate.operand
    if isinstance(wanted, Range):
        numbers = cells[1].view(np.float64)
        if field.type != "number" and (odd := np.isnan(numbers)).any():
            doc_id = int(kernels.any_of(cells, odd, values.count).argmax())
            product = values.catalog.record(values.txn, doc_id)
            raise InputError(
                f"the field {field.name!r} has the type {field.type}, and a range would miss "
                f"products such as {shown(product and product.id)}, whose value is no number."
            )
        chosen = _within(numbers, wanted)
    else:
        bits = np.array([_bits(field, value) for value in wanted], np.uint64)
        chosen = cells[1] == bits[0] if len(bits) == 1 else np.isin(cells[1], bits)
    return kernels.any_of(cells, chosen, values.count)


def _check_path(values: Values, path: str) -> None:
    """Refuse a path at which no product has ever had a value."""
    stored, txn = values.catalog.columns, values.txn
    if stored.has(txn, path):
        return
    if inner := next(stored.names(txn, f"{path}."), None):
        raise InputError(f"{shown(path)} holds objects. Filter on a path such as {shown(inner)}.")
    known = list(islice(stored.names(txn, path.partition(".")[0] + "."), 1_000))
    close = difflib.get_close_matches(path, known, 1)
    hint = f" Did you mean {shown(close[0])}?" if close else ""
    raise InputError(f"no product has had a value at {shown(path)}.{hint}")


def _bits(field: Field, value: Scalar) -> int:
    if not fits(field.type, value) or (converted := convert(field.type, value)) is None:
        raise InputError(
            f"the field {field.name!r} has the type {field.type}, which {shown(value)} is not."
        )
    return columns.bits(converted)


def _within(numbers: NDArray[np.float64], bounds: Range) -> Mask:
    chosen = np.ones(len(numbers), np.bool_)
    for bound, compare in (
        (bounds.gt, np.greater),
        (bounds.gte, np.greater_equal),
        (bounds.lt, np.less),
        (bounds.lte, np.less_equal),
    ):
        if bound is not None:
            chosen &= compare(numbers, bound)
    return chosen
