"""Limits on records and requests. They hold however a record reaches the log."""

import re

from solar_stream.errors import InputError, shown

ID_BYTES = 256
TITLE_CHARACTERS = 4_096
QUERY_CHARACTERS = 4_096
VECTOR_VALUES = 16_384
FIELDS = 1_000
SCHEMA_FIELDS = 5_000
FIELD_NAME_BYTES = 200
NESTING = 16
EVENT_PRODUCTS = 10_000
WEIGHT = 1_000_000
RECORD_BYTES = 1_000_000  # Fits in Kafka's default message size, with its key.
BEAM = 10_000
HITS = 1_000
PAGED_HITS = 2_000
FILTERS = 100
BATCH = 10_000
BATCH_HITS = 200_000
WAITING_CALLS = 256
DRAIN_SECONDS = 4  # For calls to finish at a stop. Within the five that honcho allows.
REQUEST_BYTES = 32 * 2**20
EXPANSION = 500  # Of a compressed file. Real data is below 50, and a run of one byte reaches 1,000.


def at_most(what: str, size: int, limit: int, unit: str) -> None:
    """Refuse a size past its limit."""
    if size > limit:
        raise InputError(f"{what} has {size:,} {unit}; the limit is {limit:,}.")


def whole_number(what: str, value: object, low: int, high: int) -> int:
    """The value, if it is a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise InputError(
            f"{what} must be a whole number from {low:,} to {high:,}, not {shown(value)}."
        )
    return value


def device(name: str) -> str:
    """Only its form, which takes no torch."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,3})?", name):
        raise InputError(f"the device must be auto, cpu or cuda:N, not {shown(name)}.")
    return name
