"""Rollbacks that select by user, query or product."""

import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from solar_stream import Event, InputError, Product, Store
from solar_stream.client import Client
from solar_stream.server.grpc.server import Server
from solar_stream.training.solar.trainer import Trainer
from solar_stream.util import pseudonyms
from tests.support import shop
from tests.support.processes import wait_for
from tests.support.shop import best, counted, settled, visit

EVENTS = [
    Event("tent", ["a", "b"]),
    *visit("ann", "tent", "a", "cart"),
    *visit("bot", "Tent!", "b"),
    *reversed(visit("bot", "stove", "b")),  # A click may reach the log before its page.
    Event("stove", ["c"], user="bot"),
    Event("stove", ["c"], shown=["b", "c"], user="ann"),
]
QUERIES = ["tent", "stove"]
ALL = {
    ("tent", "a"): (2, 4),
    ("tent", "b"): (2, 2),
    ("stove", "b"): (1, 1),
    ("stove", "c"): (2, 2),
}


def without(*pairs):
    return {pair: counts for pair, counts in ALL.items() if pair not in pairs}


WITHOUT_BOT = {("tent", "a"): (2, 4), ("tent", "b"): (1, 1), ("stove", "c"): (1, 1)}
CASES = [
    ({"user": "bot"}, 5, WITHOUT_BOT),
    ({"query": "TENT"}, 5, without(("tent", "a"), ("tent", "b"))),
    ({"product": "b"}, 3, without(("tent", "b"), ("stove", "b"))),
    ({"user": "bot", "query": "tent"}, 2, ALL | {("tent", "b"): (1, 1)}),
    ({"query": "stove", "product": "b"}, 1, without(("stove", "b"))),
]


@pytest.mark.parametrize("log", ["embedded", pytest.param("kafka", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("scope", "undone", "left"), CASES)
def test_only_what_matches_is_undone(request, path, log, scope, undone, left):
    settings = request.getfixturevalue("on_kafka") if log == "kafka" else {}
    with Store.create(path, settings=shop.SMALL | settings) as store:
        store.add_events(EVENTS)
        assert store.rollback(**scope, dry_run=True) == undone
        assert counted(path, QUERIES) == ALL
        assert store.rollback(**scope) == undone
        assert counted(path, QUERIES) == left
        assert store.verify() == []
        with pytest.raises(InputError, match="nothing to undo"):
            store.rollback(**scope)


def test_rollbacks_add_up_and_later_events_count(store, path):
    store.add_products([Product("a", "Tent", {"sku": "T-1"})])
    store.add_events(EVENTS)
    assert [store.rollback(product=each) for each in ("b", "T-1")] == [3, 2]
    assert store.rollback(user="bot") == 3
    store.add_events([Event("tent", ["b"], user="bot")])
    assert counted(path, QUERIES) == {("stove", "c"): (1, 1), ("tent", "b"): (1, 1)}
    assert (store.status().rejected_events, store.verify()) == (0, [])


def test_a_click_is_found_though_its_page_is_before_the_times_or_trimmed(store, path):
    page, click = visit("bot", "tent", "b")
    store.add_events([Event("tent", ["a"], user="bot"), page])
    assert counted(path, QUERIES) == {("tent", "a"): (1, 1)}
    since = datetime.now(UTC)
    store.add_events([click])
    assert store.rollback(user="bot", until=since, dry_run=True) == 2
    assert store.rollback(user="bot", since=since, dry_run=True) == 1
    with shop.opened(path) as node:
        node.log.raw.trim(2)
    # Only the click index now knows whose click it is, and no checkpoint has the trimmed events.
    with pytest.raises(InputError, match="would lose good events"):
        store.rollback(user="bot")


def test_a_client_does_as_the_store_does(store, path):
    store.add_events(EVENTS)
    with shop.opened(path) as node:
        hashed = pseudonyms.of("bot", node.cluster.secret)
    with closing(Server(store, "127.0.0.1:0")) as server, Client(server.address) as client:
        for scope, undone, _ in CASES:
            assert client.rollback(**scope, dry_run=True) == undone
        assert client.rollback(since=0, until=time.time() + 9, dry_run=True) == len(EVENTS)
        with pytest.raises(InputError, match="nothing to undo"):
            client.rollback(user="bot", until="2020-01-01")
        assert client.rollback(user=hashed) == 5
    assert counted(path, QUERIES) == WITHOUT_BOT


def test_bad_input_changes_nothing(store, path):
    store.add_events(EVENTS)
    for scope, cause in [
        ({}, "say which events"),
        ({"until": time.time()}, "say which events"),
        ({"since": 0, "user": ""}, "the user is empty"),
        ({"since": 0, "product": ""}, "the product is empty"),
        ({"since": 0, "query": " "}, "not blank"),
        ({"query": ["tent"]}, "must be text"),
        ({"query": "x" * 5_000}, "the limit is 4,096"),
        ({"since": "noon"}, "not ISO 8601"),
        ({"user": "nobody"}, "nothing to undo"),
        ({"product": "la4"}, "nothing to undo"),  # It was only shown.
    ]:
        with pytest.raises(InputError, match=cause):
            store.rollback(**scope)
    assert counted(path, QUERIES) == ALL


@pytest.mark.slow
def test_a_chunk_that_learnt_the_events_ahead_of_reading_them_goes_back_too(path):
    with Store.create(path, settings=shop.SMALL | {"ranker.examples": 0}) as store:
        store.add_products(shop.PRODUCTS)
        store.add_events([Event("mango fizz", ["sh0"]), *shop.EVENTS * 40])
        store.add_events([Event("mango fizz", ["te3"], user=f"bot {n}") for n in range(20)])
        counted(path, [])
        with shop.opened(path) as node, closing(Trainer(node, range(4), "cpu")) as trainer:
            trainer.step(0)
            for learner in trainer.learners:
                learner.replay(5_000)
            trainer.checkpoint(everything=True)
        assert 0 < max(shop.learnt(store)) < 40 * len(shop.EVENTS)
        assert best(store, "mango fizz", "solar") == ["te3"]
        assert store.rollback(query="mango fizz", product="te3") == 20
        store.train(device="cpu")
        assert best(store, "mango fizz", "solar") == ["sh0"]


@pytest.mark.slow
@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_the_models_unlearn_while_the_store_runs(cli, request, log):
    settings = request.getfixturevalue("on_kafka") if log == "kafka" else {}
    with Store.create(cli.store, settings=shop.SMALL | settings) as store:
        shop.stock(store)
    harm = {"--user=bot": "te3", "--query=zebra quilt": "ke1", "--product=gl2": "gl2"}
    queries = {"te3": "mango fizz", "ke1": "zebra quilt", "gl2": "violin wax"}
    up = cli.serve("up")
    with Client(up.address) as client:

        def learnt(query, id_):
            return [best(client, query, matcher) == [id_] for matcher in ("solar", "clicks")]

        client.add_events(visit("bot", "mango fizz", "te3"))
        client.add_events([Event("purple umbrella", ["la0"], user="ann")])
        client.add_events([Event(queries[id_], [id_]) for id_ in ("ke1", "gl2")])
        kept = {"red shoes": "sh0", "purple umbrella": "la0"} | {q: i for i, q in queries.items()}

        def keeps_the_rest():
            return settled(client) and all(all(learnt(*pair)) for pair in kept.items())

        wait_for(keeps_the_rest, "the harm")
        for flag, id_ in harm.items():
            assert "Undid" in cli.run("rollback", flag).stdout
            pair = queries[id_], kept.pop(queries[id_])
            wait_for(lambda pair=pair: not any(learnt(*pair)), flag)
            wait_for(keeps_the_rest, "the other events")
            assert not any(learnt(*pair))
    assert "restarting" not in up.log.read_text()
    assert "say which events" in cli.run("rollback", code=2).stderr
    cli.run("verify")


@pytest.mark.slow
def test_the_built_matchers_unlearn_too(built):
    built.add_events([Event("mango fizz", ["te3"], user="bot"), Event("violin wax", ["gl2"])])
    built.train(device="cpu")
    assert [best(built, "mango fizz", matcher) for matcher in ("tree", "elias")] == [["te3"]] * 2
    assert built.rollback(user="bot") == 1
    built.train(device="cpu")
    for matcher in ("tree", "elias"):
        assert best(built, "mango fizz", matcher) != ["te3"]
        assert best(built, "violin wax", matcher) == ["gl2"]
