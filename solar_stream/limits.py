"""Limits on records and requests. They hold however a record reaches the log."""

import re

from solar_stream.errors import InputError, shown

ID_BYTES = 256
TITLE_CHARACTERS = 4_096
QUERY_CHARACTERS = 4_096
VECTOR_VALUES = 16_384
FIELDS = 1_000
SCHEMA_FIELDS = 50_000
FIELD_NAME_BYTES = 200
FIELD_WEIGHT = 15
SYNONYMS = 50_000
SYNONYM_PHRASES = 100  # In one rule.
SYNONYM_WORDS = 8  # In one phrase.
NESTING = 16
EVENT_PRODUCTS = 10_000
WEIGHT = 1_000_000
RECORD_BYTES = 1_000_000  # Fits in Kafka's default message size, with its key.
BEAM = 10_000
HITS = 1_000
PAGED_HITS = 2_000
FILTERS = 100
FILTER_DEPTH = 10
FILTER_CHARACTERS = 20_000
FACETS = 50  # And as many fields to highlight.
FACET_VALUES = 1_000
SEARCHED_VALUES = 200_000  # The distinct values of a field that is searched within or has levels.
SORTS = 4
OFFSET = 10_000
SNIPPET_WORDS = 200
SUGGESTIONS = 50
RULES = 5_000
RULE_PRODUCTS = 200  # In each of a rule's lists.
BATCH = 10_000
BATCH_HITS = 200_000
BROWSER_BATCH = 20  # Searches or events in one call with a browser key.
BROWSER_HITS = 2_000  # To find in all the searches of such a call.
BROWSER_PRODUCTS = 100  # In all the events of such a call.
BROWSER_BYTES = 2**20  # Of such a call.
SEARCH_ID_DAYS = 7  # The views remember a page for this long.
WAITING_CALLS = 256
DRAIN_SECONDS = 4  # For calls to finish at shutdown. honcho kills a process after five seconds.
REQUEST_BYTES = 32 * 2**20
REQUEST_NODES = 1_000_000  # The objects and lists in a request of JSON.
REQUEST_VALUES = 6_000_000  # In a request of protobuf. A product's field is four, with its name.
WAITING_BYTES = 128 * 2**20  # Of the requests of one kind of call.
REPLY_BYTES = 128 * 2**20  # Of a batch of searches.
EXPANSION = 500  # The highest compression ratio. Real data is below 50; one repeated byte, 1,000.


def at_most(what: str, size: int, limit: int, unit: str) -> None:
    """Raise InputError if a size is past its limit."""
    if size > limit:
        raise InputError(f"{what} has {size:,} {unit}; the limit is {limit:,}.")


def whole_number(what: str, value: object, low: int, high: int) -> int:
    """Return the value if it is a whole number in the range, or else raise InputError."""
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise InputError(
            f"{what} must be a whole number from {low:,} to {high:,}, not {shown(value)}."
        )
    return value


def device(name: str) -> str:
    """Check the form of a device's name, and return it.

    Whether the device exists is not checked, as that would import torch.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,3})?", name):
        raise InputError(f"the device must be auto, cpu or cuda:N, not {shown(name)}.")
    return name
