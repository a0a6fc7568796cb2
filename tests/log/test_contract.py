"""What every log must do. Each test runs on the embedded log and on Apache Kafka."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from solar_stream import GapError, Store, limits
from solar_stream.log.interface import Message, lag
from tests.support.processes import wait_for
from tests.support.shop import opened


@pytest.fixture(params=["embedded", "kafka"])
def log(request, path):
    settings = request.getfixturevalue("on_kafka") if request.param == "kafka" else {}
    Store.create(path, settings=settings).close()
    with opened(path) as node:
        yield node.log


def read_all(log, topic, position=None, limit=100):
    position, entries, end = position or {}, [], log.end(topic)
    with closing(log.reader(topic)) as reader:
        while lag(position, end):
            batch = reader.read(position, limit, wait=1)
            assert len(batch.entries) <= limit
            entries += batch.entries
            position = batch.position
    return entries


def numbered(count, key=None):
    return [Message(key, b"%d" % n) for n in range(count)]


def test_a_new_log_is_empty(log):
    assert lag({}, log.end("events")) == 0
    with closing(log.reader("events")) as reader:
        assert reader.read({}, 10, wait=0.1) == ([], {}, 0)


def test_products_keep_one_order_with_keys_and_tombstones(log):
    messages = [Message(b"a", b"1"), Message(b"b", b"\x00\xff"), Message(b"a", None)]
    before = time.time()
    assert log.append("products", messages) == log.end("products") == {0: 3}
    entries = read_all(log, "products")
    assert [(e.key, e.value) for e in entries] == messages
    assert [e.offset for e in entries] == [0, 1, 2]
    assert all(abs(e.time - before) < 600 for e in entries)
    assert read_all(log, "events") == []


def test_every_event_is_read_once(log):
    log.append("events", numbered(5_000))
    assert sorted(int(e.value) for e in read_all(log, "events", limit=700)) == list(range(5_000))


def test_events_with_one_key_keep_their_order(log):
    log.append("events", numbered(300, b"till-1"))
    assert [int(e.value) for e in read_all(log, "events")] == list(range(300))


def test_a_new_reader_resumes_from_a_position(log):
    log.append("events", numbered(20))
    position = log.end("events")
    log.append("events", [Message(None, b"later")])
    assert [e.value for e in read_all(log, "events", position)] == [b"later"]


def test_a_reader_goes_back_when_its_batch_was_not_used(log):
    log.append("products", numbered(6, b"k"))
    with closing(log.reader("products")) as reader:
        for start in (0, 0, 4, 2):
            entries = wait_for(lambda s=start: reader.read({0: s}, 2, wait=1).entries, "entries")
            assert entries[0].offset == start


def test_a_waiting_reader_gets_what_is_appended(log):
    with closing(log.reader("events")) as reader, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(wait_for, lambda: reader.read({}, 10, wait=5).entries, "the event")
        log.append("events", [Message(None, b"x")])
        assert [entry.value for entry in waiting.result()] == [b"x"]


def test_threads_append_at_once(log):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: log.append("events", numbered(50, b"%d" % n)), range(8)))
    assert len({(e.key, e.value) for e in read_all(log, "events")}) == 400


def test_a_time_gives_a_position(log):
    log.append("events", numbered(5))
    between, newest = log.end("events"), max(e.time for e in read_all(log, "events"))
    wait_for(lambda: time.time() > newest + 0.01, "the clock to move on")
    log.append("events", numbered(5))
    assert log.position_at("events", 0) == log.start("events")
    assert log.position_at("events", newest + 0.005) == between
    assert log.position_at("events", time.time() + 60) == log.end("events")


def test_the_largest_record_fits(log):
    message = Message(b"k" * limits.ID_BYTES, b"v" * limits.RECORD_BYTES)
    log.append("products", [message])
    assert [(e.key, e.value) for e in read_all(log, "products")] == [message]


def test_a_position_past_the_end_is_an_error_and_not_a_silent_skip(log):
    log.append("products", numbered(2, b"k"))
    with closing(log.reader("products")) as reader, pytest.raises(GapError, match="offset"):
        wait_for(lambda: reader.read({0: 9}, 10, wait=1).entries, "the error")
