import shutil
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from kafka import TopicPartition

from solar_stream import Event, Store
from solar_stream.client import Client
from tests.support import shop
from tests.support.processes import wait_for
from tests.support.shop import BAD, best, learnt, settled


def now():
    """A time that falls between two appends, even in Kafka's milliseconds."""
    start = time.time()
    wait_for(lambda: time.time() > start + 0.02, "the clock")
    return datetime.fromtimestamp(start + 0.01, UTC).isoformat()


@pytest.mark.parametrize("log", ["embedded", "kafka"])
@pytest.mark.slow
def test_bad_events_are_undone_while_the_store_runs(cli, request, log):
    settings = request.getfixturevalue("on_kafka") if log == "kafka" else {}
    with Store.create(cli.store, settings=shop.SMALL | settings) as store:
        shop.stock(store)
    up = cli.serve("up")
    with closing(Client(up.address)) as client:

        def answers():
            return [best(client, "red shoes", matcher)[0] for matcher in ("solar", "clicks")]

        since = now()
        client.add_events(BAD)
        until = now()
        client.add_events([Event("purple umbrella", ["la0"])] * 5)
        wait_for(lambda: settled(client) and answers() == ["te3"] * 2, "the harm")
        generation = client.status().chunks[0].generation

        undone = ("rollback", "--since", since, "--until", until)
        assert "Would undo 200 events" in cli.run(*undone, "--dry-run").stdout
        assert client.status().skipped_events == 0
        assert "Undid 200 events" in cli.run(*undone).stdout
        wait_for(lambda: settled(client) and answers() == ["sh0"] * 2, "the rollback")
        status = client.status()
        assert (learnt(client), status.events, status.skipped_events) == ([125] * 4, 125, 200)
        assert status.chunks[0].generation > generation
        wait_for(lambda: best(client, "purple umbrella", "solar") == ["la0"], "the good events")
        assert best(client, "purple umbrella", "clicks") == ["la0"]
    assert "restarting" not in up.log.read_text()
    cli.run("verify")


@pytest.mark.slow
def test_another_host_follows_with_no_trainer_running(cli, other, on_kafka, tmp_path):
    settings = shop.SMALL | on_kafka | {"checkpoints.location": str(tmp_path / "shared")}
    with Store.create(cli.store, settings=settings) as store:
        shop.stock(store)
        since = now()
        store.add_events(BAD)
        store.train(device="cpu")
    other.run("join", tmp_path / "shared")
    other.start("worker", "indexer")
    with Store(other.store) as joined:
        assert best(joined, "red shoes") == ["te3"]
        cli.run("rollback", "--since", since)
        for matcher in ("solar", "clicks"):
            wait_for(lambda m=matcher: best(joined, "red shoes", m) == ["sh0"], "the other host")
        assert joined.verify() == []


def test_with_no_checkpoint_from_before_the_views_start_again(cli, store):
    store.add_events(BAD)
    until = now()
    shop.stock(store)
    assert "starts again" in cli.run("rollback", "--since", "1d", "--until", until).stdout
    store.train(device="cpu")
    assert (learnt(store), best(store, "red shoes", "solar")) == ([120] * 4, ["sh0"])
    assert store.verify() == []


def test_trimming_never_passes_a_view_and_the_index_can_still_be_made_again(cli):
    with Store.create(
        cli.store, settings=shop.SMALL | {"training.checkpoint_seconds": 60}
    ) as store:
        store.add_products(shop.PRODUCTS)
        store.add_events(shop.EVENTS)
        assert "Deleted 0 events" in cli.run("trim", "--older-than", "0s").stdout
        store.train(device="cpu")
        store.add_events(shop.EVENTS[:5])
        assert "Deleted 0 events" in cli.run("trim", "--older-than", "1h").stdout
        trimmed = cli.run("trim", "--older-than", "0s")
        assert "Deleted 120 events" in trimmed.stdout
        assert "Kept 5 more" in trimmed.stderr
        store.train(device="cpu")
        before = shop.answers(store)
        assert store.verify() == []
    shutil.rmtree(cli.store / "index")
    with Store(cli.store) as store:
        store.train(device="cpu")
        assert shop.answers(store) == pytest.approx(before)
        assert (learnt(store), store.status().events, store.verify()) == ([125] * 4, 125, [])


@pytest.mark.slow
def test_a_rollback_that_would_lose_good_events_is_refused(cli, on_kafka, admin):
    with Store.create(cli.store, settings=shop.SMALL | on_kafka) as store:
        store.add_events([Event("q", ["a"], source="till", seq=n) for n in range(9)])
        store.train(device="cpu")
    with shop.opened(cli.store) as node:
        partitions = [p for p, end in node.log.end("events").items() if end]
    admin.delete_records({TopicPartition(on_kafka["kafka.events_topic"], *partitions): 4})
    assert "would lose good events" in cli.run("rollback", "--since", "1d", code=2).stderr
    assert "nothing to undo" in cli.run("rollback", "--since", now(), code=2).stderr
    assert "takes an age" in cli.run("rollback", "--since", "noon", code=2).stderr
    assert "retention.ms" in cli.run("trim", "--older-than", "1d", code=2).stderr
