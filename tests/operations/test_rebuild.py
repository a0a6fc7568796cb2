from contextlib import closing

import pytest

from solar_stream import Event, Product, Store, StoreError
from solar_stream.client import Client
from solar_stream.node import sync
from solar_stream.operations import rebuild
from solar_stream.util.progress import silent
from tests.support import shop
from tests.support.processes import meanwhile, wait_for
from tests.support.shop import best, learnt, opened, settled


@pytest.mark.slow
def test_an_outgrown_store_is_rebuilt_without_downtime(cli):
    with Store.create(cli.store, products=30, settings=shop.SMALL) as store:
        shop.stock(store)
        store.remove_products(["st4"])
    assert "outgrown the 30 products" in cli.run("status").stdout
    up = cli.serve("up")
    with closing(Client(up.address)) as client:

        def shop_and_search(number):
            if number % 20 == 0:
                client.add_products([Product(f"new-{number}")])
                client.add_events([Event("blue tent", ["te1"])])
            result = client.search("red shoes", 1, matchers=["solar"])
            assert shop.top(result) == ["sh0"]
            return result.chunks_answered

        with meanwhile(shop_and_search) as answered:
            cli.run("rebuild", "--products", 5_000, "--chunks", 6, "--buckets", 200)
            wait_for(lambda: answered[-1] == 6, "the server to switch")
        assert answered[0] == 4
        client.add_products([Product("st4")])  # Its number was given before the rebuild.
        client.add_events([Event("purple umbrella", ["st4"])] * 5)
        wait_for(lambda: best(client, "purple umbrella", "solar") == ["st4"], "the workers")
        wait_for(lambda: settled(client), "the workers")
        status = client.status()
        assert (status.model[:7], status.warnings) == ("k6-b200", [])
        assert learnt(client) == [status.events] * 6
    assert "restarting" not in up.log.read_text()
    cli.run("verify")


@pytest.mark.slow
def test_another_host_follows_and_old_models_go(cli, other, on_kafka, tmp_path, monkeypatch):
    settings = shop.SMALL | on_kafka | {"checkpoints.location": str(tmp_path / "shared")}
    with Store.create(cli.store, settings=settings) as store:
        shop.stock(store)
    other.run("join", tmp_path / "shared")
    with Store(other.store) as joined:
        for chunks in (3, 5):  # The second takes the slot of the first model.
            cli.run("rebuild", "--chunks", chunks, "--buckets", 64)
            wait_for(lambda c=chunks: joined.search("red shoes").chunks_answered == c, "the host")
            assert best(joined, "red shoes", "solar") == ["sh0"]
        assert len(list(tmp_path.glob("shared/k*"))) == 3
        monkeypatch.setattr(sync, "RETIRED_SECONDS", 0)
        joined.train(device="cpu")
        assert [folder.name[:2] for folder in tmp_path.glob("shared/k*")] == ["k5"]
        assert joined.verify() == []
    with opened(other.store) as node, node.catalog.db.read() as txn:
        assert list(node.catalog.versions.listed(txn)) == [node.config.model_id]


@pytest.mark.slow
def test_the_model_cannot_be_changed_by_editing_the_config(cli, store, path):
    assert (
        "Give another --seed"
        in cli.run("rebuild", "--seed", 0, "--chunks", 4, "--buckets", 128, code=2).stderr
    )
    assert "edit config.json" in cli.run("rebuild", "--set=kafka.partitions=2", code=2).stderr
    config = path / "config.json"
    config.write_text(config.read_text().replace('"buckets": 128', '"buckets": 256'))
    with pytest.raises(StoreError, match="solar-stream rebuild"):
        Store(path)


def test_the_language_of_an_abandoned_rebuild_stays_until_the_next(store, path):
    store.add_products([Product("a", "Optical mouse")])
    with opened(path) as node:
        node.catalog.adopt_language(node.config.resized(100, {}, "none"), rebuilding=True)
        sync.follow(node)
        assert store.search("mice").total == 0
        rebuild.rebuild(node, node.config.resized(100, {}), "cpu", silent)
    assert (store.search("mice").total, store.verify()) == (1, [])
