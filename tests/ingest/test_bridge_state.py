"""The joins of a bridge, which meets rows one at a time and in any order."""

import math
import sqlite3
from contextlib import closing, suppress
from itertools import permutations

import msgpack
import pytest

from solar_stream import Event, Layout
from solar_stream.formats.click_rows import ClickRows
from solar_stream.formats.reading import LeftOut
from solar_stream.ingest.bridge_state import BridgeState
from tests.formats.test_pages import UBI_CART, UBI_QUERY, searches, ubi

PARSER = ClickRows(Layout())


@pytest.fixture
def joiner(tmp_path):
    with closing(BridgeState(tmp_path / "state", 60)) as state:
        yield state.joiner


def streamed(joiner, rows, arrived=1):
    events = []
    for row in rows:
        if search := PARSER.search(row):
            events += joiner.add_search(search, arrived)
        with suppress(LeftOut):
            events += joiner.events(PARSER.read(row), arrived)
    return events


@pytest.mark.parametrize("hits", [{}, {"query_response_hit_ids": ["a", "b"]}])
@pytest.mark.parametrize("typed", [{}, {"user_query": "tea"}])
def test_any_order_gives_one_search(joiner, hits, typed):
    seen = [ubi("impression", "a", 1, **typed), ubi("impression", "b", 2, **typed)]
    for rows in permutations([UBI_QUERY | hits, UBI_CART | typed, *seen]):
        events = streamed(joiner, rows)
        assert joiner.close_pages(1) == []
        assert searches(events + joiner.close_pages(2)) == [("tea", "ann", "ab", {"b": "cart"})]
        assert list(joiner.expire(math.inf, 0)) == []


def test_a_click_that_was_passed_on_counts_once_if_its_search_comes_after_all(joiner):
    clicks = [{"search_id": id_, "products": ["a"]} for id_ in ("paged", "bare", "tracked")]
    assert streamed(joiner, clicks) == list(map(Event.of, clicks))
    page = {"search_id": "paged", "query": "tea", "shown": ["a"]}
    assert streamed(joiner, [page]) == [Event.of(page)]
    (click,) = streamed(joiner, [{"search_id": "bare", "query": "tea"}])
    assert (click.query, click.products) == ("tea", ("a",))
    assert list(joiner.expire(math.inf, 0)) == []


def test_a_click_that_waited_in_format_1_is_joined(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state")) as db, db:
        db.executescript(
            "CREATE TABLE searches (id TEXT, query BLOB, time REAL, arrived REAL, used INTEGER);"
            "CREATE TABLE orphans (id TEXT, orphan BLOB, time REAL, arrived REAL);"
            "PRAGMA user_version = 1;"
        )
        db.execute("INSERT INTO orphans VALUES ('1', ?, 2, 2)", [msgpack.packb(["1", ["a"], 5, 2])])
    with closing(BridgeState(tmp_path / "state", 60)) as state:
        click, page = streamed(state.joiner, [UBI_QUERY | {"query_response_hit_ids": ["a"]}])
    assert click == Event("tea", ["a"], weight=5, time=2, user="ann", search_id=page.search_id)
