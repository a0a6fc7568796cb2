"""The example shop's page in Chromium, with the npm clients as they are published, against `up`."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from solar_stream.server import keys
from solar_stream_cli.shop import Shop
from solar_stream_cli.storefront import Storefront
from tests.support.processes import ROOT, from_npm, wait_for
from tests.support.shop import configure

FOLDER = ROOT / "examples/storefront"
pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture
def url(cli, store, path, tmp_path):
    from_npm("examples/storefront")
    configure(path, {"search.exploration": 0})  # Or one page in five would differ from the store's.
    store.set_field("category", searched=False)
    store.add_products(Shop(7).shelved)
    with closing(Storefront(FOLDER)) as site:
        site.key = keys.add(tmp_path / "keys", "web", ["browser"])
        flags = ["--keys", tmp_path / "keys", "--allow-origin", site.origin]
        server = cli.serve("up", "--http=127.0.0.1:0", *flags)
        site.server = re.search(r"HTTP at (\S+)/", server.announced)[1]
        yield site.url
        server.terminate()
        server.wait()


def test_every_widget(url, page, store):
    failed = []
    page.on("response", lambda reply: reply.ok or failed.append((reply.url, reply.text())))
    stats, cards = page.locator("#stats"), page.locator("#hits article")

    def shows(where="", query="", **options):
        options |= {"where": where, "strict": True}
        found = (
            store.search(query, 12, prefix=True, **options)
            if query
            else store.browse(12, **options)
        )
        expect(stats).to_contain_text(re.compile(rf"^{found.total} result"))
        expect(cards.locator("h3")).to_have_text([hit.title for hit in found.hits])

    page.goto(url)
    shows()
    page.locator("#pages").get_by_label("Page 2", exact=True).click()
    shows(offset=12)
    page.locator("#categories").get_by_text("Footwear").click()
    shows(where := "category UNDER Footwear")
    page.locator("#categories").get_by_text("Hiking Boot").click()
    shows(where := "category:'Footwear > Hiking Boot'")
    expect(page.locator("#categories")).to_contain_text(
        re.compile(r"Clothing\s*96.*Trail Runner\s*24")
    )
    page.locator("#brands input[type=search]").fill("esk")
    expect(page.locator("#brands mark")).to_have_text(["Esk"])
    page.locator("#brands").get_by_role("checkbox").click()
    shows(f"{where} AND brand:Eskerly")
    page.locator("#brands").get_by_text("Dunmarrow").click()
    shows(f"{where} AND brand IN [Eskerly, Dunmarrow]")
    page.locator("#clear button").click()
    page.locator("#sale label").click()
    shows("sale:true")
    page.locator("#price input").last.fill("60")
    page.locator("#price button").click()
    page.locator("#sort select").select_option("products_price_desc")
    shows("sale:true AND price <= 60", sort="price:desc")
    page.locator("#clear button").click()

    store.add_products(
        [{"id": "x", "title": "<img src=x onerror=alert(1)> Dome & Co", "price": 999}]
    )
    page.locator("#query input").press_sequentially("dom")
    shows(query="dom", sort="price:desc")
    expect(cards.first.locator("mark")).to_have_text(["Dome"])

    page.goto(url)
    expect(stats).to_contain_text("289 results")
    page.locator("#autocomplete input").first.fill("headl")
    page.locator("#autocomplete").get_by_role("row", name="headlamp", exact=True).click()
    shows(query="headlamp")
    assert failed == []


def test_clicks_and_purchases_reach_insights_and_change_the_ranking(url, page, store):
    liked = store.search("dome tent").hits[8].id
    for shopper in range(1, 9):  # Each visit has a new anonymous user.
        page.goto(url)
        page.locator("#query input").press_sequentially("dome tent")
        expect(page.locator("#hits article").first.locator("mark")).to_have_text(["Dome", "Tent"])
        page.wait_for_load_state("networkidle")
        card = page.locator(f"[data-id={liked}]")
        card.locator("h3" if shopper % 2 else "button").click()

        def counted(shopper=shopper):
            return (
                round(sum(q.click_rate * q.pages for q in store.insights().top_queries)) == shopper
            )

        wait_for(counted, "the click")
    tents = [each for each in store.insights().top_queries if each.name.startswith("dome t")]
    assert round(sum(each.purchase_rate * each.pages for each in tents)) == 4
    assert sum(each.searches for each in store.insights().top_queries) <= 12  # Of 72 keystrokes.
    page.goto(f"{url}?products[query]=dome%20tent")
    expect(page.locator("#hits article").first).to_have_attribute("data-id", liked)
