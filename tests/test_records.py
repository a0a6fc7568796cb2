import numpy as np
import pytest

from solar_stream import Event, InputError, Product


def test_ids_are_text():
    assert Product.from_record({"id": 123}).id == "123"
    assert Event("q", ["04433", 7, "7", np.int64(8)]).products == ("04433", "7", "8")


@pytest.mark.parametrize(
    "time", ["2026-01-31T12:00:00Z", "2026-01-31 13:00:00+01:00", 1769860800, 1769860800000]
)
def test_times(time):
    assert Event.from_record({"query": "q", "products": ["a"], "time": time}).time == 1769860800


def test_unknown_event_keys_are_dropped():
    record = Event.from_record(
        {"query": "q", "products": ["a"], "device": "d1", "source": "app"}
    ).to_record()
    assert record == {"query": "q", "products": ("a",)}


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"title": "T"}, 'no "id"'),
        ({"id": " "}, "id is empty"),
        ({"id": 1.5}, "text or a whole number"),
        ({"id": True}, "text or a whole number"),
        ({"id": "é" * 129}, "258 bytes; the limit is 256"),
        ({"id": "\ud800"}, "not valid Unicode"),
        ({"id": "a", "title": ["T"]}, "title must be text"),
        ({"id": "a", "price": float("nan")}, "'price' holds nan"),
        ({"id": "a", "n": 2**70}, "64-bit"),
        ({"id": "a", "raw": b"x"}, "'raw' holds"),
        ({"id": "a", "deep": nested(40)}, "nested too deeply"),
    ],
)
def test_bad_products(record, cause):
    with pytest.raises(InputError, match=cause):
        Product.from_record(record)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"query": " "}, "query is empty"),
        ({"query": "q" * 5_000}, "the limit is 4,096"),
        ({"query": {"indices": [1, 2], "values": [1]}}, "2 indices but 1 values"),
        ({"query": {"indices": [1, 1], "values": [1, 1]}}, "repeats"),
        ({"query": {"dense": [float("inf")]}}, "vector's value"),
        ({"products": "a"}, "must be a list"),
        ({"products": []}, "names no product"),
        ({"weight": -1}, "weight"),
        ({"weight": float("nan")}, "weight"),
        ({"time": "31/01/2026"}, "ISO 8601"),
        ({"seq": 1}, "go together"),
    ],
)
def test_bad_events(change, cause):
    with pytest.raises(InputError, match=cause):
        Event.from_record({"query": "q", "products": ["a"]} | change)
