import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from solar_stream import Rule, Store
from solar_stream.server import keys
from solar_stream_cli.shop import Shop
from tests.support.processes import Cli, from_npm, wait_for

expect.set_options(timeout=30_000)

SIZES = {"desktop": {"width": 1280, "height": 900}, "phone": {"width": 360, "height": 740}}
IMAGES = "http://127.0.0.1:9"  # The tests answer for it within the browser.


@pytest.fixture(scope="session")
def up(tmp_path_factory):
    """The demo's shop, with its clicks, an experiment and keys, served by `up`."""
    folder, shop = tmp_path_factory.mktemp("console"), Shop(7)
    cli = Cli(folder / "store", folder)
    with Store.create(cli.store, products=1_000) as store:
        store.set_field("category", searched=False)
        store.add_products(shop.shelved)
        store.add_events(shop.clicks(3_000))
        store.train(device="cpu")
        store.add_rules([Rule("trial", variant="words", share=0.5, learning=False)])
        shop.visit(store, 400)
        rights = {"owner": keys.RIGHTS, "feed": ["catalog"], "analyst": ["search", "insights"]}
        made = {name: keys.add(folder / "keys", name, each) for name, each in rights.items()}
        flags = ["--keys", folder / "keys", "--image-origin", IMAGES]
        server = cli.serve("up", "--console-listen=127.0.0.1:0", *flags)
        wait_for(lambda: not store.status().events_lag, "the indexer")
        url = re.search(r"http://\S+/", server.announced)[0]
        yield SimpleNamespace(
            store=store, keys=made, url=url, images=IMAGES, keyfile=folder / "keys"
        )
        server.terminate()
        server.wait()
    cli.close()


@pytest.fixture(params=SIZES)
def tab(request, page):
    """A page at each width. The test fails if the browser logs an error that it does not expect."""
    page.set_viewport_size(SIZES[request.param])
    page.logged = []
    page.on("console", lambda said: said.type == "error" and page.logged.append(said.text))
    yield page
    assert page.logged == []


@pytest.fixture
def console(up, tab):
    """Opens a view, signed in."""

    def open_(view, key="owner"):
        tab.goto("about:blank")
        tab.goto(f"{up.url}#/{view}")
        expect(tab.locator("h1")).to_be_visible()
        if tab.get_by_label("API key").count():
            tab.get_by_label("API key").fill(up.keys[key])
            tab.keyboard.press("Enter")
        expect(tab.get_by_role("navigation")).to_contain_text("Health")
        expect(tab.locator("main[aria-busy]")).to_have_count(0)
        return tab

    return open_


@pytest.fixture(scope="session")
def check_looks():
    """Asserts that a page fits, and has nothing serious for axe-core in either theme."""
    axe = (from_npm("tests/server/console") / "axe-core/axe.min.js").read_text()

    def check(page):
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.evaluate(axe)
        for theme in ("dark", "light"):
            page.emulate_media(color_scheme=theme)
            found = page.evaluate("axe.run({ preload: false })")
            assert found["passes"]
            serious = [v for v in found["violations"] if v["impact"] in ("serious", "critical")]
            assert [(v["id"], v["nodes"][0]["html"], v["nodes"][0]["any"]) for v in serious] == []

    return check
