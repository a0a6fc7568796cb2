import json
from contextlib import suppress

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solar_stream import DenseVector, Event, InputError, Product, SparseVector
from solar_stream.log import codec
from solar_stream.log.batches import decode_products
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Batch, Entry

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["dense", "indices", "values", "x"]), inner, max_size=2)
    ),
    max_leaves=6,
)


def entry(value, key=None, partition=0):
    return Entry(partition, 0, 0.0, key, value)


@pytest.mark.parametrize("query", ["shoes", SparseVector([3, 1], [0.5, 2]), DenseVector([1, -2])])
def test_events_round_trip_as_msgpack_and_as_json(query):
    event = Event(query, ["a", "04433"], weight=2, time=1.5e9, source="till", seq=7)
    assert codec.decode_event(entry(codec.encode_event(event).value)) == event
    assert codec.decode_event(entry(json.dumps(event.to_record()).encode())) == event


def test_a_plain_event_is_logged_as_format_1_had_it():
    event = Event("shoes", ["a"], weight=2, time=1.5e9, source="till", seq=7)
    logged = msgpack.unpackb(codec.encode_event(event).value)
    assert logged.keys() == {"query", "products", "weight", "time", "source", "seq"}


@pytest.mark.parametrize(
    "more",
    [
        {"action": "cart"},
        {"user": "ann"},
        {"shown": ["b", "a"]},
        {"variant": "B"},
        {"search_id": "ab" * 16},
    ],
    ids=lambda more: next(iter(more)),
)
def test_an_event_that_format_1_would_misread_has_its_products_under_chosen(more):
    event = Event("shoes", ["a"], **more)
    value = codec.encode_event(event).value
    logged = msgpack.unpackb(value)
    assert logged["chosen"] == ["a"]
    assert "products" not in logged
    assert codec.decode_event(entry(value)) == event
    assert codec.decode_event(entry(json.dumps(event.to_record()).encode())) == event


def test_a_producer_that_gives_products_may_use_chosen_for_something_else():
    value = b'{"query": "shoes", "products": ["a"], "chosen": true}'
    assert codec.decode_event(entry(value)) == Event("shoes", ["a"])


def test_a_product_must_be_keyed_by_its_id():
    value = b'{"id": 12, "title": "T"}'
    assert codec.decode_product(entry(value, b"12")) == ("12", Product("12", "T"), None)
    assert codec.decode_product(entry(None, b"12")) == ("12", None, None)
    for key, cause in [(b"13", "differs"), (None, "key is empty"), (b"\xff", "UTF-8")]:
        with pytest.raises(InputError, match=cause):
            codec.decode_product(entry(value, key))


@pytest.mark.parametrize(
    "value",
    [
        None,
        b"",
        b"\xff",
        b"\x82\xa5query" + b"\x91" * 1_000 + b"\x01\xa8products\x91\xa1a",
        b"[1]",
        b"[" * 100_000,
        b"9" * 5_000,
        b"\x81\x90\x01",
        b"\x81\xa1a" * 5_000,
    ],
    ids=lambda value: repr(value)[:12],
)
def test_hostile_values_are_refused(value):
    with pytest.raises(InputError):
        codec.decode_event(entry(value))


@given(st.binary(max_size=40) | st.binary(max_size=20).map(lambda tail: b"\x82\xa2id\xa1a" + tail))
def test_any_bytes_give_a_record_or_an_input_error(value):
    with suppress(InputError):
        assert codec.decode_product(entry(value, b"a"))[1].id == "a"
    with suppress(InputError):
        assert codec.decode_event(entry(value)).products


@given(st.sampled_from(["query", "products", "weight", "time", "source", "seq"]), JSON)
def test_whatever_is_accepted_can_be_stored_again(key, value):
    record = {"query": "q", "products": ["a"], "source": "s", "seq": 1, key: value}
    try:
        event = codec.decode_event(entry(json.dumps(record).encode()))
    except InputError:
        return
    assert codec.decode_event(entry(codec.encode_event(event).value)) == event


def test_a_cursor_counts_each_seq_once_even_across_a_restart():
    def batch(*seqs, partition=0):
        records = [{"query": "q", "products": ["a"], "source": "s", "seq": seq} for seq in seqs]
        return Batch([entry(msgpack.packb(r), partition=partition) for r in records], {0: 1})

    cursor, accepted, _ = Cursor().advance(batch(0, 1, 1, 5), b"")
    assert [event.seq for _, event in accepted] == [0, 1, 5]
    cursor = Cursor.from_json(json.loads(json.dumps(cursor.to_json())))
    cursor, accepted, _ = cursor.advance(batch(5, 3, 6), b"")
    assert [event.seq for _, event in accepted] == [6]
    assert (cursor.events, cursor.duplicates, cursor.position) == (4, 3, {0: 1})
    # A source that strays to another partition loses nothing.
    assert len(cursor.advance(batch(2, partition=1), b"")[1]) == 1


def packs(value):
    with suppress(OverflowError):
        return bool(msgpack.packb(value))


def nested(depth):
    return [nested(depth - 1)] if depth else 1


ODD = [2**63, -(2**63), 1e308, float("nan"), b"x", {b"x": 1}, msgpack.ExtType(1, b""), " ", "é"]
ODD += ["é" * 129, "a" * 4_097, nested(16), nested(17), msgpack.Timestamp(5), {"a": [{"b": None}]}]


@pytest.mark.parametrize("name", ["id", "title", "price", "", "n" * 300])
@given(value=JSON.filter(packs) | st.sampled_from(ODD))
def test_a_batch_is_decoded_as_its_records_are_alone(name, value):
    usual = [entry(msgpack.packb({"id": f"{n}", "size": n}), b"%d" % n) for n in range(20)]
    key = value.encode() if name == "id" and isinstance(value, str) else b"a"
    odd = entry(msgpack.packb({"id": "a", name: value}), key)
    alone = [decode_products([each])[0] for each in [*usual, odd]]
    assert repr(decode_products([*usual, odd])) == repr(alone)


@pytest.mark.parametrize(
    "value", [None, b"", b"[1]", b"\x91\x01", b"\x80", b'{"id": "a"}', b"\xc1"]
)
def test_a_batch_may_hold_removals_json_and_junk(value):
    entries = [entry(msgpack.packb({"id": "a"}), b"a")] * 20 + [entry(value, b"a")]
    assert repr(decode_products(entries)[-1:]) == repr(decode_products(entries[-1:]))
