"""SIGKILL of any process at any moment, under writes and searches. `make chaos` runs longer."""

import multiprocessing
import os
import random
import time
from collections import Counter
from contextlib import ExitStack

import grpc
import pytest

from solar_stream import Event, Product, Store
from solar_stream.records import ACTIONS
from solar_stream.server import messages
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from tests.support import shop
from tests.support.kafka import free_ports
from tests.support.processes import meanwhile, wait_for
from tests.support.shop import learnt, settled

KILLS = int(os.environ.get("CHAOS_KILLS", "30"))
SEED = int(os.environ.get("CHAOS_SEED", "0"))
IMPORTED = 300
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.support.preloaded"])


def imported(number):
    """Every other one says what was shown, and to whom."""
    page = {"shown": ["la0", "la1"], "user": f"reader {number % 70}", "action": "cart"}
    more = page if number % 2 else {}
    return Event(f"thing {number % 999}", ["la1"], source="file", seq=number, **more)


def live(number, product):
    """By turns a plain event, a page, and a choice that gives only that page's search id."""
    search = {"search_id": f"search {number // 3}", "user": f"shopper {number // 3 % 20}"}
    kinds = [
        {"query": f"live {number}", "products": [product]},
        {"query": f"page {number // 3}", "shown": ["la0", "la2"], "variant": "B", **search},
        {"products": ["la2"], "action": list(ACTIONS)[number // 3 % 3], **search},
    ]
    return kinds[number % 3] | {"source": "web", "seq": number}


def choices(path, queries):
    with shop.opened(path) as node, node.clicks.db.read() as txn:
        return [node.clicks.counts(txn, query) for query in queries]


class Victim:
    """A command that is started again whenever it is killed. An import goes on to the next."""

    def __init__(self, store, log, job):
        self._store, self._log, self._job = store, log, job
        self.finished, self.process = 0, None
        self._start()

    def _start(self):
        self._arguments = [*map(str, self._job(self.finished)), f"--store={self._store}"]
        # Given as text, so that this process need not load it.
        code = (
            f"from tests.support.preloaded import run; run({self._arguments}, {str(self._log)!r})"
        )
        self.process = FORKS.Process(target=exec, args=[code, {}])
        self.process.start()

    def go_on(self):
        if (code := self.process.exitcode) is not None:
            assert code in (0, -9), (self._arguments, self._log.read_text()[-2_000:])
            self.finished += code == 0
            self._start()

    def kill(self):
        self.process.kill()
        self.process.join()
        return self.process.exitcode == -9

    def finish(self):
        self.process.join()
        assert self.process.exitcode == 0
        return self.finished + 1


class Servers:
    """Two, of which one is always spared."""

    def __init__(self, closer):
        self.addresses = [f"127.0.0.1:{port}" for port in free_ports(2)]
        eager = [(f"grpc.{each}_reconnect_backoff_ms", 200) for each in ("initial", "max")]
        channels = (grpc.insecure_channel(address, eager) for address in self.addresses)
        self._stubs = [SolarStreamStub(closer.enter_context(channel)) for channel in channels]

    def answers(self, number):
        return not self._stubs[number].Search.future(pb.SearchRequest(query="red")).exception()

    def call(self, name, request):
        """The reply of either, or None."""
        for stub in self._stubs * 2:
            call = getattr(stub, name).future(request, timeout=60)
            if call.code() == grpc.StatusCode.OK:
                return call.result()
            assert call.code() == grpc.StatusCode.UNAVAILABLE, call.details()
        return None


@pytest.mark.slow
@pytest.mark.timeout(600 + 20 * KILLS)
@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_chaos(request, path, tmp_path, log):
    settings = request.getfixturevalue("on_kafka") if log == "kafka" else {}
    settings |= {"training.replays": 3, "checkpoints.clicks_seconds": 1, "builder.seconds": 1}
    catalog = {product.id: product for product in shop.PRODUCTS}
    rng, writes = random.Random(SEED), random.Random(SEED + 1)

    def import_products(job):
        """Products come round again, so that the embedded log is compacted."""
        products = [Product(f"file-{job % 5}-{n}", f"Thing {n} {job}") for n in range(IMPORTED)]
        catalog.update((product.id, product) for product in products)
        return ["import-products", shop.write_lines(tmp_path / "products.jsonl", products)]

    def import_events(job):
        numbers = range(job * IMPORTED, (job + 1) * IMPORTED)
        events = [imported(n) for n in numbers]
        return ["import-events", shop.write_lines(tmp_path / "events.jsonl", events)]

    def write(number):
        """Each is sent until it is acknowledged."""
        product = Product(f"live-{writes.randrange(50)}", f"Live {number}", {"price": number})
        if product.id not in catalog or (kind := writes.random()) < 0.3:
            name, change = "UpsertProducts", {"products": [messages.write_product(product)]}
            catalog[product.id] = product
        elif kind < 0.8:
            name, change = (
                "UpdateProducts",
                {"products": [{"id": product.id, "fields": product.fields}]},
            )
            catalog[product.id] = Product(product.id, catalog[product.id].title, product.fields)
        else:
            name, change = "RemoveProducts", {"ids": [product.id]}
            del catalog[product.id]
        event = live(number, product.id)
        for call, fields in ((name, change), ("RecordEvents", {"events": [event]})):
            message = getattr(pb, f"{call}Request")(**fields)
            wait_for(lambda c=call, m=message: servers.call(c, m) is not None, "a write")
        time.sleep(0.05)

    def search(_):
        assert servers.call("Search", pb.SearchRequest(query="red shoes")).hits[0].id == "sh0"
        time.sleep(0.05)

    with ExitStack() as running:
        store = running.enter_context(Store.create(path, settings=shop.SMALL | settings))
        store.enable(["tree"])
        shop.stock(store)
        output, servers = tmp_path / "log", Servers(running)
        jobs = {
            "trainer 1": lambda _: ["worker", "trainer", "--chunks", "1/2"],
            "trainer 2": lambda _: ["worker", "trainer", "--chunks", "2/2"],
            "indexer": lambda _: ["worker", "indexer"],
            "ranker": lambda _: ["worker", "ranker"],
            "builder": lambda _: ["worker", "builder"],
            "server 0": lambda _: ["serve", "--listen", servers.addresses[0]],
            "server 1": lambda _: ["serve", "--listen", servers.addresses[1]],
            "products": import_products,
            "events": import_events,
        }
        victims = {name: Victim(path, output, job) for name, job in jobs.items()}
        for victim in victims.values():
            running.callback(victim.kill)
        wait_for(lambda: servers.answers(0) and servers.answers(1), "the servers")

        kills = Counter()
        with meanwhile(write) as written, meanwhile(search) as searched:
            while kills.total() < KILLS:
                name = rng.choice(list(victims))
                # This chooses the moment; it waits for nothing. An import is soon over.
                time.sleep(rng.uniform(0, 0.5 if name in ("products", "events") else 1.5))
                if not name.startswith("server") or servers.answers(1 - int(name[-1])):
                    kills[name] += victims[name].kill()
                for victim in victims.values():
                    victim.go_on()
        victims["products"].finish()
        events = 120 + len(written) + IMPORTED * victims["events"].finish()
        wait_for(lambda: settled(store), "the workers", timeout=300)

        wait_for(lambda: store.status().builds[0].events == events, "the last build")
        assert (store.status().events, *learnt(store)) == (events,) * 5
        assert store.status().products == len(catalog)
        assert [id_ for id_, product in catalog.items() if store.get_product(id_) != product] == []
        assert store.verify() == []
        pages = range(len(written) // 3)
        worths = [{"la2": pytest.approx(list(ACTIONS.values())[n % 3], rel=0.02)} for n in pages]
        assert choices(path, [f"page {n}" for n in pages]) == worths
        generations = sum(chunk.generation for chunk in store.status().chunks)
        print(
            f"\n{dict(kills)}: {events:,} events, {store.status().duplicate_events:,} sent twice,"
        )
        print(f"{len(catalog):,} products, {len(written):,} changes, {len(searched):,} searches,")
        print(f"{generations:,} checkpoints of chunks")
    assert "Traceback" not in (tmp_path / "log").read_text()
