"""The click counts as a search sees them."""

import time
from contextlib import contextmanager

import pytest

from solar_stream import Event, Product, Store
from solar_stream.models.published import Models
from solar_stream.search.context import Contexts
from solar_stream.search.history import ALL_VOTES, EVENTS, POPULARITY, QUERIES, history_of
from solar_stream.search.matchers.clicks import ClickMatch
from solar_stream.search.request import Request
from tests.support.clicks import DAY, THEN
from tests.support.shop import SMALL, opened, top


@contextmanager
def counted(path, events, **settings):
    """A store whose indexer has seen the events, and whose trainers have not."""
    settings = SMALL | {f"clicks.{name}": value for name, value in settings.items()}
    with Store.create(path, settings=settings) as store, opened(path) as node:
        store.add_products(Product(id_, "Thing") for id_ in "abc")
        store.add_events(events)
        node.clicks.catch_up(node.log, node.log.end("events"))
        yield store, node


def counts(store, query):
    return {hit.id: hit.score for hit in store.search(query, matchers=["clicks"]).hits}


def test_a_click_counts_before_any_checkpoint_and_by_its_weight(path):
    events = [
        Event("Café!", ["a"], weight=3),
        Event("cafe", ["b", "absent"]),
        Event("cafe", ["c"], weight=0),
    ]
    with counted(path, events) as (store, _):
        assert counts(store, "CAFE") == pytest.approx({"a": 3, "b": 1})
        assert counts(store, "cafe++") == {}
        assert top(store.search("cafe")) == ["a", "b"]


@pytest.mark.parametrize("order", [1, -1])
def test_counts_fade_with_event_time_in_any_order(path, order):
    events = [
        Event("q", ["a"], time=THEN),
        Event("q", ["b"], time=THEN + 30 * DAY),
        *(Event("other", ["c"], time=THEN + n * DAY) for n in range(61)),
        Event("after a long silence", ["c"], time=THEN + 900 * DAY),
    ]
    with counted(path, events[::order]) as (store, _):
        assert counts(store, "q") == pytest.approx({"a": 0.25, "b": 0.5}, rel=0.02)
        (hit,) = store.search("q", ids=["b"], explain=True).hits
        assert hit.explanation["popularity"] == pytest.approx(0.5)


def test_a_time_in_the_future_fades_nothing(path):
    with counted(path, [Event("q", ["a"]), Event("q", ["b"], time=time.time() + 9_000 * DAY)]) as (
        store,
        _,
    ):
        assert counts(store, "q") == pytest.approx({"a": 1, "b": 1})


def test_a_busy_query_follows_its_clicks_but_a_sorted_file_loses_nothing(path):
    moved = [Event("busy", ["ab"[n >= 2_000]], time=THEN + 60 * n) for n in range(3_000)]
    in_order = [Event("sorted", ["a"])] * 900 + [Event("sorted", ["b"])] * 600
    with counted(path, moved + in_order, half_life_days=1e5) as (store, _):
        assert list(counts(store, "busy")) == ["b", "a"]
        assert counts(store, "sorted") == pytest.approx({"a": 900, "b": 600})


def test_the_tables_are_bounded_and_a_bot_cannot_flush_them(path):
    events = [Event("real", ["a"])] * 3 + [Event(f"bot {n}", [f"x{n}"]) for n in range(6_000)]
    events += [Event("wide", [f"y{n}"]) for n in range(300)]
    with (
        counted(path, events, queries=50, products=40) as (store, node),
        node.clicks.db.read() as txn,
    ):
        sizes = [
            txn.stat(node.clicks.db.tables[name])["entries"]
            for name in ("queries", "products", "leads")
        ]
        assert sizes == [50, 40, 40]
        assert len(node.clicks.counts(txn, "wide")) == 100
        assert counts(store, "real") == pytest.approx({"a": 3})


def test_a_products_history_leaves_out_the_querys_own_votes(path):
    events = [Event("q", ["a", "b"], weight=2), Event("q", ["b"]), Event("other", ["b"], weight=4)]
    with (
        counted(path, events) as (_, node),
        Contexts(node).open(Models(), "q", Request()) as context,
    ):
        match = ClickMatch(context)
        doc_ids = match.candidates(10)
        assert doc_ids.tolist() == [1, 0]
        history = history_of(context, doc_ids, match.signals(doc_ids))
    assert history[:, ALL_VOTES] == pytest.approx([7, 2])
    assert history[:, POPULARITY] == pytest.approx([4, 0])
    assert history[:, QUERIES].tolist() == history[:, EVENTS].tolist() == [1, 0]
