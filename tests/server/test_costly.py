"""Callers that stall, and requests that are costly for their size. Each runs under a cap."""

import json
import re
import resource
import socket
import threading
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import grpc
import pytest
from google.protobuf.wrappers_pb2 import BytesValue
from grpc_health.v1 import health_pb2, health_pb2_grpc

from solar_stream import Product, Store, limits
from solar_stream.server import keys
from solar_stream.server.grpc.server import SERVICE_NAME
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from tests.conftest import copied
from tests.support import shop
from tests.support.caps import capped
from tests.support.processes import Cli, wait_for

pytestmark = pytest.mark.slow

SEARCH = pb.SearchRequest(query="tea")
PRODUCTS = 47_000


@pytest.fixture(scope="module")
def teas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teas")
    with Store.create(folder, settings=shop.SMALL) as store:
        store.add_products(
            Product(str(n), f"Tea {n}", {"brand": "abc"[n % 3], "price": n, "notes": "Mild. " * 20})
            for n in range(PRODUCTS)
        )
        store.add_products(
            Product(f"book {n}", "Book", {"text": "word " * 8_000}) for n in range(200)
        )
    return folder


@pytest.fixture(scope="module")
def server(teas, tmp_path_factory):
    folder = tmp_path_factory.mktemp("costly")
    copied(teas, folder / "store").close()
    cli = Cli(folder / "store", folder)
    process = cli.serve("serve", "--http", "127.0.0.1:0")
    process.url = re.search(r"HTTP at (\S+/)", process.announced)[1]
    with grpc.insecure_channel(process.address, [("grpc.max_receive_message_length", -1)]) as line:
        process.channel, process.stub = line, SolarStreamStub(line)
        yield process
    cli.close()


def post(url, body, **headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with direct.open(urllib.request.Request(url, data, headers), timeout=120) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.status, json.load(refusal)


@pytest.mark.parametrize(
    ("method", "calls"),
    [
        (f"/{SERVICE_NAME}/Search", 700),
        ("/grpc.health.v1.Health/Check", 40),
        ("/grpc.health.v1.Health/Watch", 40),
        ("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", 40),
    ],
)
def test_calls_that_never_send_their_request_hold_up_no_other(server, method, calls):
    done = threading.Event()

    def silence():
        done.wait()
        yield from ()

    with capped(server, mib=150, cpu_seconds=20), ExitStack() as running:
        running.callback(done.set)
        stalled = [server.channel.stream_stream(method)(silence()) for _ in range(calls)]
        assert server.stub.Search(SEARCH, timeout=60).hits
        asked = health_pb2_grpc.HealthStub(server.channel)
        assert asked.Check(health_pb2.HealthCheckRequest(), timeout=60).status == 1
        assert next(asked.Watch(health_pb2.HealthCheckRequest(), timeout=60)).status == 1
        assert not stalled[-1].done()
        wait_for(lambda: sum(not call.done() for call in stalled) <= 32, "them to be cancelled")


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /v1/Search HTTP/1.1\r\nHo",
        b"POST /v1/Search HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
    ],
    ids=["nothing", "half a head", "half a body"],
)
def test_slow_connections_keep_no_one_out(server, sent):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    place = "127.0.0.1", urlsplit(server.url).port
    with capped(server, mib=200, cpu_seconds=20), ExitStack() as held:
        for count in range(1, min(4_500, most - 200)):
            held.enter_context(socket.create_connection(place)).sendall(sent)
            if not count % 500:  # Which also lets the server take them from its backlog.
                assert post(f"{server.url}v1/Search", {"query": "tea"})[1]["hits"]


def test_large_bodies_that_never_end_are_bounded(server):
    head = (
        b"POST /v1/UpsertProducts HTTP/1.1\r\nHost: localhost\r\nContent-Length: 33000000\r\n\r\n"
    )
    with capped(server, mib=250, cpu_seconds=20), ExitStack() as held:
        for _ in range(30):
            line = held.enter_context(
                socket.create_connection(("127.0.0.1", urlsplit(server.url).port))
            )
            with suppress(ConnectionError):
                line.sendall(head + bytes(30_000_000))
        assert post(f"{server.url}v1/Search", {"query": "tea"})[0] == 200


def test_four_of_the_largest_batches_at_once(server):
    batch = pb.BatchSearchRequest(requests=[pb.SearchRequest(query="tea", k=1_000)] * 200)
    with capped(server, mib=250, cpu_seconds=60):
        calls = [server.stub.BatchSearch.future(batch) for _ in range(4)]
        assert server.stub.Search(SEARCH).hits
        assert server.stub.BatchSearch(pb.BatchSearchRequest(requests=[SEARCH])).responses
        assert not all(call.done() for call in calls)
        for call in calls:
            assert [len(each.hits) for each in call.result().responses] == [1_000] * 200


def test_a_reply_past_its_limit_is_refused(server):
    batch = pb.BatchSearchRequest(requests=[pb.SearchRequest(query="book", k=200)] * 1_000)
    with capped(server, mib=300, cpu_seconds=30):
        assert "more than 128 MiB" in server.stub.BatchSearch.future(batch).details()
        status, reply = post(
            f"{server.url}v1/BatchSearch", {"requests": [{"query": "book", "k": 200}] * 1_000}
        )
    assert (status, "more than 128 MiB" in reply["message"]) == (400, True)


def test_floods_of_tiny_items_are_refused_before_they_are_parsed(server):
    with capped(server, mib=150, cpu_seconds=10):
        call = server.channel.unary_unary(f"/{SERVICE_NAME}/BatchSearch").future(b"\n\0" * 10**7)
        assert "more than 10,000 items" in call.details()
        flood = b'{"requests": [' + b"{}," * 7_000_000 + b"{}]}"
        for route in ("v1/BatchSearch", "1/indexes/*/queries", "1/events"):
            assert "objects and lists" in post(server.url + route, flood)[1]["message"]
        many = {"requests": [{"indexName": "products", "query": "tea", "hitsPerPage": 1_000}] * 99}
        assert "hits to find" in post(f"{server.url}1/indexes/*/queries", many)[1]["message"]


@pytest.mark.parametrize(
    ("method", "path"),
    [("BatchSearch", (1, 10)), ("RecordEvents", (1, 4)), ("UpsertProducts", (1, 3, 1, 2, 6, 1))],
    ids=["filters", "ids", "a list in a field"],
)
def test_so_are_floods_inside_one_item(server, method, path):
    request = bytes([path[-1] << 3 | 2, 0]) * 15_000_000
    for field in reversed(path[:-1]):  # The same as a message, on the wire.
        request = bytes([field << 3 | 2]) + BytesValue(value=request).SerializeToString()[1:]
    with capped(server, mib=150, cpu_seconds=20):
        call = server.channel.unary_unary(f"/{SERVICE_NAME}/{method}").future(request)
        assert "values at all levels; the limit is 6,000,000" in call.details()


def test_grouping_by_a_field_with_two_values_stops_at_them(server):
    request = pb.SearchRequest(query="tea", where="brand IN [a, b]", group_by="brand")
    server.stub.Search(request)
    with capped(server, mib=50, cpu_seconds=10):  # To read every product 200 times takes a minute.
        replies = [server.stub.Search(request) for _ in range(200)]
    assert sorted(hit.fields["brand"] for hit in replies[-1].hits) == ["a", "b"]
    assert (replies[-1].total, replies[-1].next_page_token) == (2, "")


def test_long_queries_leave_nothing_behind(server):
    with capped(server, mib=30, cpu_seconds=60):
        for number in range(300):
            token = "-".join(f"é{number}x{part}" for part in range(400))
            server.stub.Search(pb.SearchRequest(query=token, highlight=["title"]))


def test_a_browser_has_small_limits_over_grpc_too(cli, trained, tmp_path):
    sent = [("authorization", f"Bearer {keys.add(tmp_path / 'keys', 'web', ['browser'])}")]
    with grpc.insecure_channel(cli.serve("serve", "--keys", tmp_path / "keys").address) as line:
        stub, long = SolarStreamStub(line), pb.SearchRequest(page_token="a" * limits.BROWSER_BYTES)
        assert "the limit is 1,048,576" in stub.Search.future(long, metadata=sent).details()
        batch = pb.BatchSearchRequest(requests=[pb.SearchRequest(query="red", k=1_000)] * 3)
        assert "3,000 hits to find" in stub.BatchSearch.future(batch, metadata=sent).details()
