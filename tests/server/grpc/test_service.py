import asyncio
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict, replace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from solar_stream import (
    Event,
    InputError,
    Product,
    Range,
    Rule,
    SolarStreamError,
    SparseVector,
    StoreError,
)
from solar_stream.client import AsyncClient, Client
from solar_stream.server import messages
from solar_stream.server.grpc.server import SERVICE_NAME, Server
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from tests.support import pages
from tests.support.processes import ROOT
from tests.support.shop import count_clicks


@pytest.fixture
def server(trained):
    with closing(Server(trained, "127.0.0.1:0")) as running:
        yield running


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as opened:
        yield opened


@pytest.fixture
def stub(channel):
    return SolarStreamStub(channel)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 3, "m": 1, "scoring": "paper", "matchers": ["solar"]},
        {"k": 40, "exhaustive": True, "group_by": "price", "fields": [], "explain": True},
        {"filters": {"price": Range(gte=0, lt=7.5)}, "group_by": None},
        {"filters": {"price": [1, "2"]}, "ids": ["sh2", "sh3"]},
        {"filters": {"price": []}},
        {"ids": []},
        {"where": "price < 30", "facets": ["price"], "facet_values": 3},
        {"sort": "price:desc", "prefix": True, "highlight": ["title"], "snippets": {"title": 1}},
        {"learning": False},
        {"offset": 2},
    ],
)
def test_search_equals_the_python_api(trained, server, options):
    with closing(Client(server.address)) as client:
        assert client.search("red shoes", **options) == trained.search("red shoes", **options)
        assert client.related("sh0", **options) == trained.related("sh0", **options)
        options = options | {
            "offset": 0,
            "page_token": trained.search("red shoes", 2).next_page_token,
        }
        assert client.search("red shoes", **options) == trained.search("red shoes", **options)
        assert client.status() == trained.status()


def test_a_batch_equals_single_searches(stub):
    requests = [pb.SearchRequest(query=query) for query in ("red shoes", "", "blue tent")]
    batch = stub.BatchSearch(pb.BatchSearchRequest(requests=requests)).responses
    assert list(batch) == [stub.Search(request) for request in requests]
    assert [len(response.hits) for response in batch] == [10, 0, 10]


def test_a_products_life(stub, trained):
    product = Product(
        "é 1", "Tea", {"n": 3, "x": 1.5, "tags": ["a"], "more": {"ok": True, "no": None}}
    )
    stub.UpsertProducts(pb.UpsertProductsRequest(products=[messages.write_product(product)]))
    assert repr(trained.get_product("é 1").fields["n"]) == "3"
    assert messages.read_product(stub.GetProduct(pb.GetProductRequest(id="é 1"))) == product
    change = messages.write_product(Product("é 1", fields={"n": 4, "x": None}))
    assert stub.UpdateProducts(pb.UpdateProductsRequest(products=[change])).updated == 1
    updated = trained.get_product("é 1")
    assert (updated.title, updated.fields["n"], updated.fields.keys()) == (
        "Tea",
        4,
        {"n", "tags", "more"},
    )
    assert stub.RemoveProducts(pb.RemoveProductsRequest(ids=["é 1", "absent"])).removed == 1
    with pytest.raises(grpc.RpcError) as error:
        stub.GetProduct(pb.GetProductRequest(id="é 1"))
    assert error.value.code() == grpc.StatusCode.NOT_FOUND


def test_a_retried_call_counts_once(stub, trained):
    event = Event(SparseVector([1], [0.5]), ["a"], weight=0, time=1.5, source="web", seq=0)
    assert messages.read_event(messages.write_event(event)) == event
    for _ in range(2):
        stub.RecordEvents(pb.RecordEventsRequest(events=[messages.write_event(event)]))
    trained.train(device="cpu")
    assert stub.GetStatus(pb.GetStatusRequest()).events == 121


@pytest.mark.parametrize(
    "event",
    [
        Event("q", ["b"], shown=["a", "b"], action="cart", user="ann", variant="B"),
        Event("q", shown=["a"]),
        Event("q", shown=[]),
        Event(search_id="theirs", products=["a"], action="purchase"),
    ],
)
def test_an_event_reaches_the_log_as_it_would_from_python(trained, server, path, event):
    trained.add_events([event])
    with Client(server.address) as client:
        client.add_events([event])
    direct, sent = pages.logged(path)
    assert sent == direct
    assert replace(sent, user=event.user) == event


GOOD_EVENT = {"query": "q", "products": ["a"]}


@pytest.mark.parametrize(
    ("call", "fields", "cause"),
    [
        ("Search", {"query": "q", "k": -1}, "k must be"),
        ("Search", {"query": "q" * 5_000}, "the limit is 4,096"),
        ("Search", {"query": "q", "matchers": ["nope"]}, "no matcher 'nope'"),
        ("Search", {"query": "q", "scoring": 9}, "no scoring"),
        ("Search", {"query": "q", "filters": {"price": {}}}, "no condition"),
        ("Search", {"query": "q", "filters": {"price": {"range": {}}}}, "needs a bound"),
        ("Search", {"dense": {"values": [float("nan")]}}, "nan"),
        ("BatchSearch", {"requests": [{}, {"k": 5_000}]}, "request 2: k must"),
        ("BatchSearch", {"requests": [{"query": q} for q in ("a", "a" * 9**5)]}, "request 2: the"),
        ("BatchSearch", {"requests": [{"query": "a", "k": k} for k in (1, 1, -1)]}, "request 3: k"),
        ("BatchSearch", {"requests": [{}] * 10_001}, "the limit is 10,000"),
        ("BatchSearch", {"requests": [{"k": 1_000}] * 201}, "the limit is 200,000"),
        (
            "UpsertProducts",
            {"products": [{"id": "ok"}, {"title": "T"}]},
            "product 2: the id is empty",
        ),
        ("RemoveProducts", {"ids": ["sh0", ""]}, "id 2"),
        ("GetProduct", {"id": "x" * 600}, "the limit is 256"),
        ("RecordEvents", {"events": [GOOD_EVENT, {"query": "q"}]}, "event 2: the event names no"),
        ("RecordEvents", {"events": [GOOD_EVENT | {"weight": -1}]}, "weight"),
        ("RecordEvents", {"events": [GOOD_EVENT | {"action": "buy"}]}, "click, cart or purchase"),
        ("RecordEvents", {"events": [{"shown": ["a"], "empty_page": True}]}, "not both"),
        ("Search", {"related_to": "sh0", "track": True}, "related cannot"),
        ("Search", {"query": "q", "user": "ann"}, "ask for track too"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(stub, trained, call, fields, cause):
    before = trained.status()
    with pytest.raises(grpc.RpcError) as error:
        getattr(stub, call)(getattr(pb, f"{call}Request")(**fields))
    assert error.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in error.value.details()
    assert trained.status() == before


def test_bytes_that_are_no_message_are_refused(channel, caplog):
    with pytest.raises(grpc.RpcError) as error:
        channel.unary_unary(f"/{SERVICE_NAME}/Search")(b"\x0a\x02\xff\xff")
    assert error.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "Traceback" not in caplog.text


def test_health_and_reflection(channel):
    for service in ("", SERVICE_NAME):
        reply = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=service)
        )
        assert reply.status == reply.SERVING
    reflected = ProtoReflectionDescriptorDatabase(channel)
    assert "solar_stream.v1.SolarStream" in reflected.get_services()
    assert reflected.FindFileContainingSymbol(SERVICE_NAME).service[0].method[0].name == "Search"


def test_two_servers_cannot_share_a_port(server, trained):
    with pytest.raises(SolarStreamError, match="in use"):
        Server(trained, server.address)


def test_the_stubs_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "proto/generate.py", tmp_path], check=True)
    generated = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert len(generated) == 4
    for file in generated:
        assert file.read_text() == (ROOT / file.relative_to(tmp_path)).read_text(), (
            "run `make stubs`"
        )


def test_a_whole_number_that_a_double_would_round_travels_as_text(trained, server):
    code = 2**53 + 1
    trained.add_products(Product(str(n), "Kettle", {"code": n}) for n in (code, code + 1, code + 2))
    assert trained.get_product(str(code)).fields == {"code": code}
    with Client(server.address) as client:
        assert client.get_product(str(code)).fields == {"code": str(code)}
        for engine in (trained, client):
            for wanted in (code, str(code), [code]):
                hits = engine.search("kettle", filters={"code": wanted}).hits
                assert [hit.id for hit in hits] == [str(code)]


def test_a_closed_client_says_so(server):
    with Client(server.address) as client:
        assert client.status().products == 40
    with pytest.raises(StoreError, match="is closed"):
        client.search("red shoes")


def test_a_storefronts_calls_give_what_the_store_does_and_can_be_awaited(server, trained, path):
    rule = Rule("r", query="item", pin={"te1": 2}, bury="price > 9", redirect="/a", end=4e9)
    trained.update_products([{"id": "sh0", "tags": ["x"], "new": True}])
    asked = {"facets": ["price", "tags", "new"], "highlight": ["title", "tags"]}

    async def run():
        async with AsyncClient(server.address) as client:
            assert await client.add_rules([rule]) == 1
            found = await asyncio.gather(client.search("item", **asked), client.browse(**asked))
            for theirs, ours in zip(
                found, (trained.search("item", **asked), trained.browse(**asked)), strict=True
            ):
                assert asdict(theirs) == asdict(ours)
            await client.search("item", track=True, variant="B")
            await client.status()
            count_clicks(path)
            assert await client.insights(top=3) == trained.insights(top=3)
            assert await client.suggest("it") == trained.suggest("it") != []
            assert (await client.rules(), await client.remove_rules(["r"])) == ([rule], 1)
            assert await client.get_product("none") is None
            with pytest.raises(InputError, match="does not take ids"):
                await client.browse(ids=["sh0"])
        with pytest.raises(StoreError, match="closed"):
            await client.status()

    asyncio.run(run())
