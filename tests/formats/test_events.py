"""Click logs in their many schemas."""

import gzip
import json
from dataclasses import replace

import pytest

from solar_stream import Event, InputError, Layout, Store, UnavailableError
from solar_stream.ingest import bulk
from solar_stream.log.codec import decode_event
from solar_stream.log.embedded import EmbeddedLog
from tests.support import analytics, shop
from tests.support.analytics import NOON, lines
from tests.support.sheets import parquet, workbook
from tests.support.shop import learnt, opened


@pytest.mark.parametrize(
    "content",
    [
        "Search Term,Product ID,Clicks,Timestamp\n1984,04433,2,2026-01-31T12:00:00Z",
        "query;sku;count;time\n1984;04433;2,0;2026-01-31 13:00:00+01:00",
        "query,products,weight,time\n1984,04433,2,1769860800",
        "keyword\titem_id\tclicks\tts\n1984\t04433\t2\t1769860800000",
        "query,sku,clicks,date,time\n1984,04433,2,2026-01-31,12:00",
        "query,sku,clicks,time\n1984,04433,2,2026013112",
        "q,id,clicks,event_time\n1984,04433,2,2026-01-31 12:00:00 UTC",
        '[{"searchTerm": 1984, "productId": "04433", "count": "2", "timestamp": 1769860800000000}]',
        '{"query": "1984", "products": ["04433"], "weight": 2, "time": "1769860800", "site": "u"}',
        workbook([["Query", "SKU", "Clicks", "Date"], [1984, "04433", 2, "2026-01-31T12:00"]]),
        parquet(query=["1984"], sku=["04433"], clicks=[2], time=[NOON]),
    ],
    ids=lambda _: "",
)
def test_every_form_gives_the_same_event(read, content):
    assert read(content) == ([Event("1984", ["04433"], weight=2, time=NOON)], {})


@pytest.mark.slow
def test_every_command_reads_them(cli, trained, tmp_path):
    rows = [["Shop report"], ["Term", "Article"], ["red shoes", "sh0"], ["blue tent", "te1"]]
    (file := tmp_path / "f.xlsx").write_bytes(workbook(rows))
    assert cli.json("evaluate", file, "--column", "product=article")["metrics"]["P@1"] == 1
    said = cli.run("search", "--from", "-", "--json", "-k1", input=file.read_bytes()).stdout
    found = [(each["query"], each["hits"][0]["id"]) for each in map(json.loads, said.splitlines())]
    assert found == [tuple(row) for row in rows[2:]]


def test_a_report_weighs_purchases_more_and_impressions_not_at_all(read):
    report = "query,sku,impressions,clicks,purchases\ntea,a,90,3,1\ntea,b,80,0,0\ntea,,70,,"
    events = [Event("tea", ["a"], weight=3), Event("tea", ["a"], action="purchase")]
    assert read(report) == (events, {"rows with no click": 2})
    log = "query,sku,event_type\ntea,a,Add to cart\ntea,b,impression"
    log += "\ntea,c,view\ntea,d,click\n,e,click"
    events, left_out = read(log, weights={"view": 0.5, "click": 2})
    found = [(*e.products, e.action, e.weight) for e in events]
    assert found == [("a", "cart", 1), ("c", "click", 0.5), ("d", "click", 2)]
    assert left_out == {
        "rows with the action 'impression', which has no --weight": 1,
        "clicks that did not come from a search": 1,
    }
    assert read("query,sku,type\ntea,a,Drinks")[0] == [Event("tea", ["a"])]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", analytics.SCHEMAS)
def test_clicks_are_joined_to_their_queries_in_either_order(read, name, order):
    searches, actions, layout = analytics.SCHEMAS[name]
    events, left_out = read(*[lines(searches), lines(actions)][::order], **layout)
    assert analytics.clicks(events) == analytics.EVENTS
    assert left_out["clicks whose query was not found"] == 2
    assert left_out.get("searches that no click followed") == (1 if name == "own" else None)
    events, _ = read(lines(actions + searches), window_seconds=1e6, **layout)
    assert len(analytics.clicks(events)) == 3


def test_ubi_as_opensearch_exports_it(read):
    searches, actions, _ = analytics.SCHEMAS["ubi"]
    hits = {"took": 1, "hits": {"hits": [{"_id": "x", "_source": each} for each in searches]}}
    bulk = [line for each in actions for line in ({"index": {"_index": "ubi_events"}}, each)]
    assert analytics.clicks(read(json.dumps(hits), lines(bulk))[0]) == analytics.EVENTS
    flat = "action_name,query_id,user_query,event_attributes.object.object_id\nclick,q,tea,7"
    assert read(flat) == ([Event("tea", ["7"])], {})


@pytest.mark.parametrize("name", analytics.SCHEMAS)
def test_a_users_id_is_never_stored(store, path, tmp_path, name):
    searches, actions, layout = analytics.SCHEMAS[name]
    (tmp_path / "f").write_text(lines(searches + actions))
    assert store.import_events(tmp_path / "f", layout=Layout(**layout)).records >= 2
    stored = b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())
    assert (b"green tea" in stored, analytics.USER.encode() in stored) == (True, False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("query,sku,date\ntea,a,01/02/2026", "line 2: the time '01/02/2026'.*--time-format"),
        ("query,sku\ntea,\n", "line 2: the product is missing from 'sku'"),
        ("query,sku\n,a\n", "line 2: the query is missing from 'query'"),
        ("query,sku,clicks\ntea,a,-1\n", "line 2: the weight must be"),
        ("query,sku,clicks\ntea,a,many\n", "line 2: the column 'clicks' holds numbers"),
        ("query;sku;clicks\ntea;a;1.200\n", "line 2: .*--decimal"),
        ("Suchwort,Artikel\ntea,a\n", "has the columns .*--column query=NAME"),
        ('{"text": "tea", "sku": "a"}', "line 1: .*--column query=PATH"),
    ],
    ids=lambda _: "",
)
def test_a_bad_row_is_named(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_what_is_no_click_is_never_taken_for_one(read):
    own = {"id": 1, "timestamp": NOON, "page": {"term": "tea"}, "items": [{"sku": "a"}]}
    paths = {"query": "page.term", "product": "items.sku"}
    log = lines(own | {"event": action} for action in ("impression", "purchase"))
    assert [event.action for event in read(log, columns=paths)[0]] == ["purchase"]
    with pytest.raises(InputError, match=r"no row has anything at 'page\.trem'"):
        read(log, columns=paths | {"query": "page.trem"})
    for content in (
        "query,sku,type\ntea,b,share\ntea,a,click\ntea,b,remove_from_cart",
        "query,sku,is_clicked\ntea,a,1\ntea,b,0\n(not set),b,1",
        '{"event": "view_results", "query": "tea", "products": ["b"]}\n'
        '{"event": "Product Clicked", "query": "tea", "products": ["a"]}',
        "query,products\ntea,['a']",
    ):
        assert read(content)[0] == [Event("tea", ["a"])]
    with pytest.raises(InputError, match="counts 'impressions', but no column"):
        read("query,sku,impressions\ntea,a,9")


def test_an_edited_file_is_refused_and_a_like_beginning_is_not(store, tmp_path):
    def imported(content, **options):
        (tmp_path / "f").write_text(content)
        store.import_events(tmp_path / "f", **options)
        return store.status().events

    log = "query,sku,time\n" + "".join(f"tea,a,{NOON + n}\n" for n in range(30))
    assert imported(log.replace(f"a,{NOON + 3}", f",{NOON + 3}"), skip_invalid=True) == 29
    with pytest.raises(InputError, match="f has most of the events of a file"):
        imported(log)
    assert imported(log.replace("17698", "17699")) == 59
    assert imported("query,sku\nred,a\n") == 60
    assert imported("query,sku\nred,a\nblue,b\n") == 62


def test_a_time_format(read):
    (event,), _ = read("query,sku,date\ntea,a,31.01.2026 12:00", time_format="%d.%m.%Y %H:%M")
    assert event.time == NOON


@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_a_file_counts_once_however_it_comes_again(request, path, tmp_path, log):
    settings = request.getfixturevalue("on_kafka") if log == "kafka" else {}
    (folder := tmp_path / "days").mkdir()
    with Store.create(path, settings=shop.SMALL | settings) as store:

        def imported(source, **options):
            done = store.import_events(source, **options)
            return done.records - done.repeated, store.status().events

        monday = shop.write_lines(folder / "1.jsonl", shop.EVENTS[:10] * 2)
        assert imported(monday, dry_run=True) == (20, 0)
        assert imported(monday) == (20, 20)
        (tmp_path / "copy").write_bytes(gzip.compress(monday.read_bytes()))
        assert imported(tmp_path / "copy") == (0, 20)
        shop.write_lines(folder / "2.jsonl", shop.EVENTS[:5] + shop.EVENTS[20:25])
        assert imported(folder) == (10, 30)
        shop.write_lines(monday, shop.EVENTS[:10] * 3)  # It has grown.
        assert imported(folder) == (10, 40)
        assert imported(monday, again=True) == (30, 70)
        store.train(device="cpu")
        assert (learnt(store), store.verify()) == ([70] * 4, [])


def test_an_interrupted_import_is_finished_by_the_next(store, path, tmp_path, monkeypatch):
    file, append = shop.write_lines(tmp_path / "f", shop.EVENTS), EmbeddedLog.append

    def twice_only(log, topic, messages):
        if (end := append(log, topic, messages))[0] > len(messages):
            raise UnavailableError("the reply was lost")
        return end

    with monkeypatch.context() as patch:
        patch.setattr(bulk, "_BATCH_BYTES", 5_000)
        patch.setattr(EmbeddedLog, "append", twice_only)
        with pytest.raises(UnavailableError):
            store.import_events(file)
    assert 0 < store.import_events(file).repeated < 120
    with opened(path) as node:
        batches = node.log.scan("events", {}, node.log.end("events"))
        logged = [decode_event(entry) for batch in batches for entry in batch.entries]
    assert [replace(event, source=None, seq=None) for event in logged] == shop.EVENTS


def test_google_analytics_other_is_neither_a_query_nor_a_product(read):
    rows = "(other),(other),9140\n(other),b,2210\nlamp,a,41\ncushion,(other),27\nrug,(not set),3\n"
    events, left_out = read(f"Search term,Item ID,Event count\n{rows}")
    assert (events, sum(left_out.values())) == ([Event("lamp", ["a"], weight=41)], 4)


def test_a_ubi_click_on_something_else_is_no_click_on_a_product(read):
    def click(id_, **kind):
        attributes = {"object": {"object_id": id_, **kind}}
        return json.dumps(
            {"action_name": "click", "user_query": "tea", "event_attributes": attributes}
        )

    kinds = {"a": "product", "b": "banner", "c": "SKU", "d": "book"}
    log = "\n".join([click("e"), *(click(id_, object_id_type=kind) for id_, kind in kinds.items())])
    events, left_out = read(log)
    assert [event.products for event in events] == [("e",), ("a",), ("c",)]
    assert left_out["events whose object_id_type is 'banner'"] == 1
    events, _ = read(log, where=["event_attributes.object.object_id_type=book"])
    assert [event.products for event in events] == [("d",)]
