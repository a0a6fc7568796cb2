"""Overload, deadlines, draining, readiness and metrics."""

import re
import threading
import urllib.request
from contextlib import ExitStack, closing

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from solar_stream import Product
from solar_stream.log import codec
from solar_stream.log.interface import Message
from solar_stream.server.grpc.server import SERVICE_NAME, Server
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from solar_stream.util import files
from tests.support.processes import ROOT, wait_for, waiting_for_lock
from tests.support.shop import opened

SEARCH = pb.SearchRequest(query="red shoes")


def upsert(id_):
    return pb.UpsertProductsRequest(products=[{"id": id_}])


def health(channel):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    return reply.ServingStatus.Name(reply.status)


def test_stuck_writes_are_bounded_expire_and_hold_up_no_search(cli, trained, path):
    server = cli.serve("serve", "--max-calls", 20)
    with grpc.insecure_channel(server.address) as channel:
        stub = SolarStreamStub(channel)
        stub.Search(SEARCH)
        with files.lock(path / "locks/catalog"):
            running = [stub.UpsertProducts.future(upsert(f"in-{n}")) for n in range(16)]
            wait_for(lambda: waiting_for_lock(server) == 16, "every thread to be taken")
            queued = [stub.UpsertProducts.future(upsert("late"), timeout=3) for _ in range(10)]
            codes = sorted(call.code().name for call in queued)
            assert codes == ["DEADLINE_EXCEEDED"] * 4 + ["RESOURCE_EXHAUSTED"] * 6
            assert stub.Search(SEARCH).hits
            assert health(channel) == "SERVING"
        assert [call.result().upserted for call in running] == [1] * 16
        stub.UpsertProducts(upsert("after"))
    assert (trained.status().products, trained.get_product("late")) == (57, None)


def test_sigterm_lets_calls_finish(cli, trained, path):
    server = cli.serve()
    with grpc.insecure_channel(server.address) as channel:
        stub = SolarStreamStub(channel)
        with files.lock(path / "locks/catalog"):
            call = stub.UpsertProducts.future(upsert("new"))
            wait_for(lambda: waiting_for_lock(server), "the call to be under way")
            server.terminate()
            wait_for(lambda: stub.Search.future(SEARCH).exception(), "new calls to be refused")
        assert call.result().upserted == 1
    assert server.wait() == 0
    assert trained.get_product("new")


def test_a_batch_stops_at_its_deadline(trained, monkeypatch):
    search, searched, expired = trained.search_batch, [], threading.Event()

    def slow(queries, *arguments, **options):
        expired.wait()
        searched.extend(queries)
        return search(queries, *arguments, **options)

    with ExitStack() as running:
        server = running.enter_context(closing(Server(trained, "127.0.0.1:0")))
        stub = SolarStreamStub(running.enter_context(grpc.insecure_channel(server.address)))
        stub.Search(SEARCH)
        monkeypatch.setattr(trained, "search_batch", slow)
        call = stub.BatchSearch.future(pb.BatchSearchRequest(requests=[SEARCH] * 10_000), timeout=2)
        assert call.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        expired.set()
    assert 1 <= len(searched) < 5_000


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_a_request_past_the_limit_is_refused_however_small_it_travels(trained, compression):
    with (
        closing(Server(trained, "127.0.0.1:0")) as server,
        grpc.insecure_channel(server.address, compression=compression) as channel,
    ):
        call = channel.unary_unary(f"/{SERVICE_NAME}/Search").future(bytes(33 * 2**20))
        assert call.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert "larger than max" in call.details()
        assert SolarStreamStub(channel).Search(SEARCH).hits


def test_a_host_is_ready_once_it_has_the_catalog(cli, store, path):
    with opened(path) as node:
        node.log.append("products", [codec.encode_product(Product("a"))])
    with grpc.insecure_channel(cli.serve().address) as channel:
        assert health(channel) == "NOT_SERVING"
        cli.start("worker", "indexer")
        wait_for(lambda: health(channel) == "SERVING", "readiness")


def test_metrics(cli, trained, path):
    with opened(path) as node:
        node.log.append("events", [Message(None, b"junk")])
        node.clicks.catch_up(node.log, node.log.end("events"))
    server = cli.serve("serve", "--metrics", "127.0.0.1:0")
    with grpc.insecure_channel(server.address) as channel:
        stub = SolarStreamStub(channel)
        stub.Search(SEARCH)
        stub.BatchSearch(pb.BatchSearchRequest(requests=[SEARCH, pb.SearchRequest(query="")]))
        stub.Search.future(pb.SearchRequest(k=-1)).exception()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(re.search(r"http://\S+/metrics", server.announced)[0]) as reply:
        families = text_string_to_metric_families(reply.read().decode())
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    expected = {
        ("solar_call_seconds_count", "Search"): 1,
        ("solar_failed_calls_total", "Search", "INVALID_ARGUMENT"): 1,
        ("solar_searches_total",): 3,
        ("solar_empty_searches_total",): 1,
        ("solar_lag_records", "clicks"): 0,
        ("solar_lag_records", "chunk-03"): 1,
        ("solar_rejected_records_total", "events"): 1,
        ("solar_chunk_has_worker", "0"): 0,
        ("solar_chunk_accuracy", "2"): trained.status().chunks[2].accuracy,
        ("solar_log_available",): 1,
    }
    assert {key: found[key] for key in expected} == expected
    assert found["solar_checkpoint_age_seconds", "1"] > 0
    manual = (ROOT / "docs/operations.md").read_text()
    names = {re.sub("_(bucket|count|sum)$", "", name) for name, *_ in found}
    assert [name for name in names if name not in manual and "_created" not in name] == []
