"""What a key that is published in a web page can do, over real gRPC and HTTP."""

import http.client
import json
import re
import time
from contextlib import ExitStack, closing

import pytest

from solar_stream import Event, InputError, SolarStreamError, Store
from solar_stream.client import Client
from solar_stream.ingest import search_ids
from solar_stream.server import keys
from solar_stream.server.access import Access
from solar_stream.server.grpc.server import Server
from tests.conftest import copied
from tests.support import pages, shop
from tests.support.processes import wait_for
from tests.test_docs import blocks

ANN = {"track": True, "user": "ann@shop.example"}


@pytest.fixture
def connect(tmp_path):
    """Serve a store, and return a client whose key has these rights."""
    with ExitStack() as opened:

        def client(store, *rights):
            file = tmp_path / f"keys-{id(store)}-{'-'.join(rights)}"
            key = keys.add(file, "web", rights)
            server = opened.enter_context(closing(Server(store, "127.0.0.1:0", Access(file))))
            return opened.enter_context(Client(server.address, key=key))

        yield client


def denied(cause):
    return pytest.raises(SolarStreamError, match=f"PERMISSION_DENIED: .*{cause}")


def click(search_id, **more):
    return Event(**{"search_id": search_id, "products": ["sh0"], "user": ANN["user"]} | more)


def issued(path, days_ago):
    with shop.opened(path) as node:
        return search_ids.issue(node.cluster.secret, time.time() - days_ago * 86_400)


def test_a_browser_searches_and_reports_what_was_chosen(trained, path, connect):
    browser = connect(trained, "browser")
    for options in ({}, {"ids": ["sh1"]}, {"filters": {"price": [1, 2]}, "fields": ["price"]}):
        assert browser.search("red shoes", **options) == trained.search("red shoes", **options)
    assert browser.related("sh0") == trained.related("sh0")
    first, other = browser.search_batch(["red shoes", "blue tent"], 2, variant="B", **ANN)
    second = browser.search("red shoes", 2, page_token=first.next_page_token, **ANN)
    assert browser.add_events([click(first.search_id, action="cart", variant="B")]) == 1
    *served, cart = pages.logged(path)
    assert [(page.search_id, list(page.shown), page.variant) for page in served] == [
        (result.search_id, shop.top(result), variant)
        for result, variant in [(first, "B"), (other, "B"), (second, None)]
    ]
    assert (cart.search_id, cart.action, cart.user) == (first.search_id, "cart", served[0].user)
    assert pages.files_with(path, ANN["user"]) == []


def test_a_browser_sends_nothing_else(trained, path, connect):
    browser = connect(trained, "browser")
    good = click(ours := issued(path, 6.9))
    for event, cause in [
        (Event("red shoes", ["sh0"], user="ann"), "may not have query"),
        (click(ours, shown=["sh0"]), "may not have shown"),
        (click(ours, shown=[]), "may not have empty_page"),
        (click(ours, weight=9), "may not have weight"),
        (click(ours, time=5), "may not have time"),
        (click(ours, source="web", seq=9), "may not have source or seq"),
        (click(ours, user=None), "needs a user"),
        (click("0" * 32), "did not issue"),
        (click(f"{int(ours, 16) ^ 1:032x}"), "did not issue"),
        (click(issued(path, 7.1)), "expired"),
    ]:
        with denied(f"event 2: .*{cause}"):
            browser.add_events([good, event])
    with pytest.raises(InputError, match="21 events; the limit is 20"):
        browser.add_events([good] * 21)
    with pytest.raises(InputError, match="102 products; the limit is 100"):
        browser.add_events([click(ours, products=list(range(51)))] * 2)
    assert pages.logged(path) == []
    assert browser.add_events([good] * 20) == 20


def test_a_browser_cannot_make_up_a_page_or_see_click_counts(trained, path, connect):
    browser = connect(trained, "browser")
    tuning = (
        {"matchers": ["clicks"]},
        {"explain": True},
        {"exhaustive": True},
        {"m": 9},
        {"beam": 9},
    )
    for options in tuning:
        for tracking in ({}, ANN):
            with denied(f"may not have {next(iter(options))}"):
                browser.search("red shoes", **options, **tracking)
    for ids in (["te3"], []):
        with denied("request 1: .*a tracked search may not have ids"):
            browser.search_batch(["red shoes"], ids=ids, **ANN)
    with denied("a tracked search needs a user"):
        browser.search("red shoes", track=True)
    with pytest.raises(InputError, match="21 searches; the limit is 20"):
        browser.search_batch(["red shoes"] * 21, **ANN)
    assert trained.status().events == len(shop.EVENTS)


def test_other_rights_lift_their_own_limits(trained, connect):
    searching = connect(trained, "search")
    assert searching.search("red shoes", explain=True, **ANN).search_id
    # It cannot send events, so it must not be able to log any page that it likes.
    with denied("lacks the right events, so a tracked search may not have ids"):
        searching.search("red shoes", ids=["te3"], **ANN)
    with denied("needs a user"):
        searching.search("red shoes", track=True)
    trusted = connect(trained, "browser", "events")
    assert trusted.search("red shoes", ids=["te3"], track=True).search_id
    assert trusted.add_events([Event("q", ["a"], weight=9), click("theirs")] * 11) == 22
    with denied("lacks the right search, so a search may not have explain"):
        trusted.search("red shoes", explain=True)


def test_an_id_is_good_on_any_host_of_its_store_only(trained, trained_template, tmp_path, connect):
    event = click(connect(trained, "browser").search("red shoes", **ANN).search_id)
    with copied(trained_template, tmp_path / "second") as host:
        assert connect(host, "browser").add_events([event]) == 1
    with Store.create(tmp_path / "another", settings=shop.SMALL) as another, denied("not issue"):
        connect(another, "browser").add_events([event])


SITE, ASKING = "https://shop.example", {"Access-Control-Request-Method": "POST"}


def fetch(place, method, route, key=None, body=None, **headers):
    headers = {"Origin": SITE} | headers | ({"Authorization": f"Bearer {key}"} if key else {})
    with closing(http.client.HTTPConnection(place)) as connection:
        connection.request(method, route, body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.getheader("Access-Control-Allow-Origin"), reply.read().decode()


def serve(cli, *flags):
    server = cli.serve("serve", "--console-listen=127.0.0.1:0", "--metrics=127.0.0.1:0", *flags)
    return server, *re.findall(r"http://([\d.:]+)", server.announced)


def test_over_http_from_another_site(cli, trained, path, tmp_path):
    key, private = (keys.add(tmp_path / "keys", name, [name]) for name in ("browser", "search"))
    server, web, metrics = serve(cli, "--keys", tmp_path / "keys", f"--allow-origin={SITE}/")
    assert fetch(web, "OPTIONS", "/v1/RecordEvents", **ASKING)[:2] == (200, SITE)
    assert fetch(web, "POST", "/v1/GetStatus", private)[0] == 403
    assert fetch(web, "POST", "/v1/Search", key, Origin="https://other.example")[:2] == (403, None)
    assert fetch(metrics, "GET", "/metrics", key)[0] == 403
    assert "solar_dropped_pages_total 0.0" in fetch(metrics, "GET", "/metrics", private)[2]
    too_long = fetch(web, "POST", "/v1/Search", key, **{"Content-Length": "2000000"})
    assert "the limit is 1,048,576" in too_long[2]

    def search():
        status, origin, reply = fetch(web, "POST", "/v1/Search", key, {"query": "red shoes"} | ANN)
        assert (status, origin) == (200, SITE)
        return json.loads(reply)["search_id"]

    def send(**event):
        event |= {"products": ["sh0"], "user": "ann"}
        return fetch(web, "POST", "/v1/RecordEvents", key, {"events": [event]})

    with pages.log_blocked(path):
        served = [search() for _ in range(3)]
    assert send(search_id=served[0], action="purchase")[:2] == (200, SITE)
    status, origin, said = send()
    assert (status, origin, "needs a search_id" in said) == (403, SITE, True)
    last = search()
    server.terminate()
    assert server.wait() == 0
    assert [event.search_id for event in pages.logged(path)] == [*served, served[0], last]


@pytest.mark.slow
def test_a_server_without_keys_lets_no_other_site_in(cli, store):
    """A browser would otherwise let any page call it, with any Authorization header."""
    _, web, _ = serve(cli)
    assert fetch(web, "OPTIONS", "/v1/Search", **ASKING)[:2] == (404, None)
    assert fetch(web, "POST", "/v1/Search", "anything")[:2] == (403, None)
    assert "needs --keys" in cli.run("serve", "--console", "--allow-origin=*", code=2).stderr


@pytest.mark.slow
def test_a_server_counts_dropped_pages_and_stops_while_the_log_hangs(cli, trained, path):
    trained.add_products({"id": f"{n:0250}", "title": "Widget"} for n in range(1_000))  # Big pages.
    server, _, metrics = serve(cli, "--processes=2")
    with pages.log_blocked(path), Client(server.address) as client:

        def some_were_dropped():
            client.search_batch(["widget"] * 20, 1_000, track=True)
            scraped = fetch(metrics, "GET", "/metrics")[2]
            return re.search(r"^solar_dropped_pages_total [1-9]", scraped, re.MULTILINE)

        wait_for(some_were_dropped, "the queue to fill")
        server.terminate()
        assert server.wait() == 0
    assert server.log.read_text().count("too many are waiting") == 1
    assert "closed before the log took them" in server.log.read_text()


@pytest.mark.slow
def test_the_manuals_script_in_a_real_browser(cli, trained, path, tmp_path, page):
    key = keys.add(tmp_path / "keys", "web", ["browser"])
    _, web, metrics = serve(cli, "--keys", tmp_path / "keys", "--allow-origin=*")
    page.goto(f"http://{metrics}/metrics")  # Any page of another origin will do.
    (script,) = blocks("docs/api.md", "js")
    script = script.replace("https://search.example", f"http://{web}").replace("solar_...", key)
    page.evaluate(f"async () => {{ {script} }}")
    served, cart = pages.logged(path)
    assert (cart.search_id, cart.action) == (served.search_id, "cart")
    assert cart.products == served.shown[:1]
