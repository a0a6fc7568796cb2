"""Tracked searches log their pages, and never wait for the log."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from solar_stream import Event, InputError, SparseVector, Store, UnavailableError
from solar_stream.ingest import tracking
from solar_stream.log.embedded import EmbeddedLog
from solar_stream.records import pseudonymised
from solar_stream.server.internals import tracker_of
from tests.support import pages, shop
from tests.support.processes import wait_for
from tests.test_docs import blocks

USER = "ann@shop.example"


@pytest.fixture
def outage(monkeypatch):
    """Appends fail while `down` is set, and `tries` counts those that did."""
    append = EmbeddedLog.append

    class Outage:
        down, tries = True, 0

    def failing(*arguments):
        if Outage.down:
            Outage.tries += 1
            raise UnavailableError("the disk is full.")
        return append(*arguments)

    monkeypatch.setattr(EmbeddedLog, "append", failing)
    return Outage


def ids(events):
    return [event.search_id for event in events]


def test_the_page_is_logged_as_it_was_returned(trained, path):
    assert trained.search("red shoes").search_id == ""
    queries = ["red shoes", " ", "zzzz", SparseVector([1], [0.5])]
    options = {"track": True, "user": USER, "variant": 2}
    results = trained.search_batch(queries, 3, **options)
    results.append(trained.search("blue tent", 3, **options))
    assert results.pop(1).search_id == ""
    assert (len(results[0].hits), results[1].hits) == (3, [])
    with shop.opened(path) as node:
        secret = node.cluster.secret
    expected = [
        Event(
            query, shown=shop.top(r), user=USER, variant="2", search_id=r.search_id, matches=r.total
        )
        for query, r in zip([*queries[:1], *queries[2:], "blue tent"], results, strict=True)
    ]
    wait_for(lambda: len(pages.logged(path)) == 4, "the pages, with nothing to hurry them")
    assert pages.logged(path) == [pseudonymised(event, secret) for event in expected]


def test_later_calls_come_after_the_page(trained, path, monkeypatch):
    monkeypatch.setattr(tracking, "_LINGER_SECONDS", 600)
    click = Event(search_id="x", products=["sh0"], user=USER)
    for call, count in [
        (trained.status, 1),
        (lambda: trained.add_events([click]), 3),
        (lambda: trained.train(device="cpu"), 4),
        (trained.close, 5),
    ]:
        search_id = trained.search("red shoes", track=True, user=USER).search_id
        call()
        events = pages.logged(path)
        assert len(events) == count
        assert search_id == events[1 if count == 3 else -1].search_id
    assert pages.files_with(path, USER) == []
    assert "tracking" not in [thread.name for thread in threading.enumerate()]


def test_threads_lose_no_page(trained, path, monkeypatch):
    monkeypatch.setattr(tracking, "_BATCH", 50)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: trained.search("red", track=True), range(300)))
    trained.close()
    assert sorted(ids(pages.logged(path))) == sorted(ids(results))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"user": "ann"}, "only a tracked search has a user"),
        ({"variant": "B"}, "only a tracked search has a variant"),
        ({"track": "no"}, "true or false"),
        ({"track": True, "user": 1.5}, "the user must be text"),
        ({"track": True, "variant": "x" * 300}, "the limit is 256"),
    ],
)
def test_bad_options_are_refused(store, options, cause):
    with pytest.raises(InputError, match=cause):
        store.search("red", **options)


def test_only_a_search_can_be_tracked(store):
    with pytest.raises(InputError, match="related cannot"):
        store.related("sh0", track=True)
    with pytest.raises(InputError, match="evaluate cannot"):
        store.evaluate(shop.EVENTS, track=True)


def test_pages_wait_out_an_outage_up_to_a_bound(trained, path, outage, monkeypatch, caplog):
    monkeypatch.setattr(tracking, "_QUEUE_BYTES", 5_000)
    monkeypatch.setattr(tracking, "_FIRST_PAUSE", 0.01)
    dropped = []
    tracker_of(trained).on_drop = dropped.append
    results = [trained.search("red shoes", track=True) for _ in range(20)]
    assert all(result.hits and result.search_id for result in results)
    assert trained.status().events == len(shop.EVENTS)
    wait_for(lambda: outage.tries >= 3, "it to try again")
    outage.down = False
    kept = wait_for(lambda: pages.logged(path), "the pages")
    assert ids(kept) == ids(results[: 20 - sum(dropped)])
    assert 0 < sum(dropped) < 20
    assert len(caplog.records) == 2
    assert "the disk is full" in caplog.text
    assert "too many are waiting" in caplog.text
    trained.status()
    last = trained.search("red shoes", track=True)
    trained.close()
    assert pages.logged(path)[-1].search_id == last.search_id


def test_closing_in_an_outage_says_what_was_lost(trained, outage, caplog):
    trained.search_batch(["red", "blue"], track=True)
    trained.close()
    assert "closed before the log took them (2 so far)" in caplog.text


def test_a_log_that_hangs_holds_up_neither_searches_nor_closing(trained, path, monkeypatch):
    monkeypatch.setattr(tracking, "_WAIT_SECONDS", 0.1)
    with pages.log_blocked(path):
        for _ in range(3):
            assert trained.search("red shoes", track=True).hits
            assert trained.status().events == len(shop.EVENTS)
        trained.close()
    wait_for(lambda: "tracking" not in [t.name for t in threading.enumerate()], "the thread to end")
    with Store(path) as again:
        assert again.verify() == []


@pytest.mark.slow
def test_a_script_that_never_closes_its_store_logs_its_page(trained, path):
    code = "import sys, solar_stream; solar_stream.Store(sys.argv[1]).search('red', track=True)"
    subprocess.run([sys.executable, "-c", code, path], check=True)
    assert [event.query for event in pages.logged(path)] == ["red"]


def test_the_guides_recipe(trained, path):
    (code,) = blocks("docs/guide.md", "python")
    exec(code.replace('"solar-store"', repr(str(path))), {})
    page, *chosen = pages.logged(path)
    assert [event.action for event in chosen] == ["click", "cart", "purchase"]
    assert {(event.search_id, event.user) for event in chosen} == {(page.search_id, page.user)}
