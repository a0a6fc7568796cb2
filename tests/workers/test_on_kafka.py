"""The whole system on Apache Kafka: separate workers, a server, and a stranger's producer."""

import json
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaProducer

from solar_stream.client import Client
from tests.support import shop
from tests.support.processes import wait_for
from tests.support.shop import top


@pytest.mark.slow
def test_the_whole_system(cli, on_kafka):
    cli.run(
        "init", *shop.SMALL_FLAGS, *(f"--set={name}={value}" for name, value in on_kafka.items())
    )
    servers, prefix = on_kafka["kafka.servers"], on_kafka["kafka.group_prefix"]
    products, events = on_kafka["kafka.products_topic"], on_kafka["kafka.events_topic"]
    workers = [cli.start("worker", "indexer"), cli.start("worker", "trainer", "--chunks", "0-1")]
    workers.append(cli.start("worker", "ranker"))
    victim = cli.start("worker", "trainer", "--chunks", "2-3")
    server = cli.serve()

    with (
        closing(KafkaProducer(bootstrap_servers=servers)) as producer,
        closing(Client(server.address)) as client,
    ):
        sent = 0

        def click(clicks):
            nonlocal sent
            values = [json.dumps(event).encode() for event in clicks]
            for future in [producer.send(events, v, partition=n % 3) for n, v in enumerate(values)]:
                future.get(30)
            sent += len(values)

        def best(query):
            return top(client.search(query, 1, matchers=["solar"]))

        def learnt():
            return [chunk.events_learnt for chunk in client.status().chunks]

        # Plain JSON records, with bad ones among them, change what Search returns.
        producer.send(products, b"{not json", key=b"bad")
        for product in shop.PRODUCTS:
            producer.send(
                products, json.dumps(product.to_record()).encode(), key=product.id.encode()
            )
        wait_for(lambda: client.status().products == 40, "the indexer")
        assert best("red shoes") == []
        for bad in (b"\xff\x00", b'{"query": "no products"}', None):
            producer.send(events, bad, key=b"bad").get(30)
        click([event.to_record() for event in shop.EVENTS])
        wait_for(lambda: (best("red shoes"), best("blue tent")) == (["sh0"], ["te1"]), "learning")

        # A product added meanwhile is returned once it has been clicked, until its tombstone.
        cli.run("add-product", "new", "--title", "Brolly")
        assert top(client.search("brolly", 1)) == ["new"]
        assert best("purple umbrella") != ["new"]
        click([{"query": "purple umbrella", "products": ["new"]}] * 5)
        wait_for(lambda: best("purple umbrella") == ["new"], "the new product")
        producer.send(products, None, key=b"new")
        wait_for(lambda: best("purple umbrella") != ["new"], "the tombstone")

        # A trainer killed in the middle of its work resumes, and learns each event exactly once.
        def flood():
            click([{"query": f"flood {sent + n}", "products": ["st4"]} for n in range(300)])

        before = sent
        flood()
        wait_for(lambda: learnt()[2] > before, "a checkpoint in the flood")
        flood()
        victim.kill()
        victim.wait()
        flood()
        wait_for(lambda: learnt()[:2] == [sent] * 2, "the other trainer")
        assert max(learnt()[2:]) < sent
        workers.append(cli.start("worker", "trainer", "--chunks", "2-3"))
        wait_for(
            lambda: not any(c.lag or c.replays_pending for c in client.status().chunks), "resuming"
        )
        assert learnt() == [sent] * 4
        wait_for(lambda: client.search("red shoes").chunks_answered == 4, "every chunk")
        assert best("red shoes") == ["sh0"]

        # The ranker only samples the stream, so it may have skipped every query so far.
        def ranker_has_examples():
            if not (examples := client.status().ranker_examples):
                click([{"query": f"{q} {sent}", "products": [p]} for q, p in shop.ANSWERS.items()])
                wait_for(lambda: learnt() == [sent] * 4, "the trainers")
            return examples

        wait_for(ranker_has_examples, "the ranker")
        wait_for(lambda: client.status().events_lag == 0, "the indexer")

    status = cli.json("status")
    assert (status["events"], status["rejected_events"], status["rejected_products"]) == (
        sent,
        3,
        1,
    )
    rejected = [json.loads(line) for line in cli.run("rejected", "--json").stdout.splitlines()]
    assert [r["value"] for r in rejected] == [
        "{not json",
        "\\xff\x00",
        '{"query": "no products"}',
        None,
    ]
    assert 'no "products"' in cli.run("rejected").stdout
    cli.run("verify")

    for process in (*workers, server):
        assert process.poll() is None
        process.terminate()
        assert process.wait() == 0
    with closing(KafkaAdminClient(bootstrap_servers=servers)) as admin:
        groups = admin.list_group_offsets([f"{prefix}.chunk-{chunk:02d}" for chunk in range(4)])
    assert [sum(o.offset for o in offsets.values()) for offsets in groups.values()] == [
        sent + 3
    ] * 4
