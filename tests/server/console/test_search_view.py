"""The search and insights views, in Chromium against `up`."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from solar_stream import Event, Product
from tests.support.processes import wait_for
from tests.support.shop import top

pytestmark = pytest.mark.slow


def ids(page, within=""):
    return page.locator(f"{within} .card").evaluate_all("all => all.map(each => each.dataset.id)")


def shows(page, result):
    expect(page.locator(".card h3")).to_have_text([hit.title for hit in result.hits])


def test_each_hit_has_a_reason_that_an_owner_can_read(up, console, check_looks):
    page = console("search?q=red+rain+jacket")
    first = page.locator(".card").first
    expect(first.locator("h3")).to_contain_text("Storm Shell, Crimson")
    expect(first.locator(".reasons")).to_contain_text("Has no word of the search")
    expect(first.locator(".reasons")).to_contain_text("Similar searches often lead to it")
    expect(first.locator(".reasons")).to_contain_text("Without learning, it would not be")
    expect(first.locator("dl")).to_be_hidden()
    first.get_by_text("Numbers").click()
    expect(first.locator("dl")).to_contain_text("Votes")
    page.get_by_text("What each matcher finds alone").click()
    expect(page.locator("[data-matcher=solar] li").first).to_contain_text("Storm Shell, Crimson")
    page.get_by_role("switch").check()
    unlearnt = up.store.search("red rain jacket", 12, learning=False)
    beside = page.get_by_role("region", name="With no learning")
    expect(beside.locator("h3")).to_have_text([hit.title for hit in unlearnt.hits])
    check_looks(page)


def test_facets_sorting_and_pages_are_in_the_url(up, console):
    page = console("search")
    if page.viewport_size["width"] < 900:
        page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Order").select_option("price:desc")
    page.get_by_role("checkbox", name=re.compile(r"^Clothing \d")).check()
    where = "category UNDER Clothing"
    shows(page, up.store.browse(12, where=where, sort="price:desc"))
    page.get_by_label("Highest price").fill("150")
    page.keyboard.press("Enter")
    where += " AND price <= 150"
    shows(page, first := up.store.browse(12, where=where, sort="price:desc"))
    page.get_by_role("button", name="Next").click()
    shows(page, second := up.store.browse(12, where=where, sort="price:desc", offset=12))
    page.reload()
    shows(page, second)
    page.go_back()
    shows(page, first)


def test_chosen_fields_and_whole_titles_are_shown(up, console, check_looks):
    title = f"Quillon {'extraordinarily long ' * 12}{'x' * 80} variant B"
    up.store.add_products([Product("long", title, {"price": 5, "colour": "Moss"})])
    page = console("search?q=quillon")
    heading = page.locator(".card h3").first
    expect(heading).to_have_text(title)
    assert heading.evaluate(
        "h => h.scrollHeight <= h.clientHeight && h.scrollWidth <= h.clientWidth"
    )
    if page.viewport_size["width"] < 900:
        page.get_by_text("Filters", exact=True).click()
    page.get_by_text("Fields on each card").click()
    page.get_by_role("checkbox", name="Price").check()
    expect(page.locator(".card .fields").first).to_contain_text("Price 5")
    check_looks(page)


def test_the_list_holds_still_while_it_is_taught_and_each_click_can_be_undone(up, console):
    query = f"headlamp {uuid.uuid4().int}"
    page = console(f"search?q={query}")
    teach = page.locator(".card").nth(7).get_by_role("button", name="Teach")
    teach.scroll_into_view_if_needed()
    before, box, events = ids(page), teach.bounding_box(), up.store.status().events
    for _ in range(6):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(page.locator(".tally").nth(7)).to_have_text("×6")
    wait_for(lambda: top(up.store.search(query, 1)) == [before[7]], "the clicks to count")
    assert (ids(page), teach.bounding_box()) == (before, box)
    assert up.store.status().events == events + 6

    page.get_by_role("button", name="Show the new order").click()
    first = page.locator(".card").first
    expect(first).to_have_attribute("data-id", before[7])
    for _ in range(6):
        first.get_by_role("button", name="Undo").click()
    expect(first.locator(".tally")).to_be_empty()
    assert up.store.status().events == events
    assert up.store.search(query, matchers=["clicks"]).hits == []


def test_a_click_during_a_redraw_counts_once_for_what_was_shown(up, console):
    query = f"flask {uuid.uuid4().int}"
    page = console(f"search?q={query}")
    page.get_by_role("button", name="Teach").first.hover()
    shown, held = ids(page)[0], []
    page.route("**/console/search", lambda route: held.append(route))
    with page.expect_request("**/console/search"):
        page.get_by_role("searchbox").fill("stove")
    page.get_by_role("button", name="Teach").first.hover()
    page.mouse.down()
    with page.expect_response("**/console/search") as reply:
        held[0].continue_()
    reply.value.finished()
    page.evaluate(
        "new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))"
    )
    page.mouse.up()
    expect(page.locator(".card h3").first).to_contain_text("Stove")
    (hit,) = wait_for(lambda: up.store.search(query, matchers=["clicks"], explain=True).hits, "it")
    assert (hit.id, round(hit.explanation["votes"])) == (shown, 1)


def test_enter_searches_once_and_the_focus_stays_where_it_is_put(console, tab):
    tab.clock.install(time=0)
    page, asked = console("search"), []
    expect(page.locator("[aria-busy]")).to_have_count(0)
    page.clock.pause_at(3_600)  # So that no pause in the typing starts a search.
    page.on("request", lambda sent: sent.url.endswith("/search") and asked.append(sent))
    page.keyboard.type("parka\n")
    expect(page.locator(".summary")).to_contain_text("for “parka”")
    teach = page.get_by_role("button", name="Teach").first
    teach.focus()
    page.clock.run_for(1_000)
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert [sent.post_data_json["query"] for sent in asked] == ["parka"]
    expect(teach).to_be_focused()


def test_images_load_only_from_allowed_origins(up, console, tab):
    urls = [f"{up.images}/a.svg", "http://127.0.0.1:7/b.svg", "javascript:alert(1)"]
    up.store.add_products(Product(f"i{n}", "Zorbix", {"image": url}) for n, url in enumerate(urls))
    asked, picture = [], '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    tab.on("request", lambda request: request.url.endswith(".svg") and asked.append(request.url))
    tab.route(urls[0], lambda route: route.fulfill(body=picture, content_type="image/svg+xml"))
    page = console("search?q=zorbix")
    expect(page.locator("img")).to_have_js_property("naturalWidth", 9)
    assert asked == urls[:1]


def test_insights_lead_from_a_query_with_no_match_to_a_synonym(up, console, check_looks):
    word = f"brolly{'x' * (console('health').viewport_size['width'] < 900)}"
    up.store.add_events([Event(word, [], shown=[])] * 30)
    wait_for(lambda: not up.store.status().events_lag, "the indexer")
    page, found = console("insights"), up.store.insights()
    expect(page.locator(".tile").first).to_contain_text(f"{found.overall.searches:,.0f}")
    expect(page.get_by_role("img", name="Searches a day").locator("rect")).to_have_count(7)
    row = page.get_by_role("group", name="Differences").get_by_role("row").nth(1)
    expect(row).to_contain_text(re.compile(r"words against controlClickLower−\d"))
    check_looks(page)
    page.get_by_label("Period").select_option("30")
    expect(page.get_by_role("img", name="Searches a day").locator("rect")).to_have_count(30)
    page.get_by_role("group", name="No match").get_by_role("link", name=word, exact=True).click()
    expect(page.locator(".summary")).to_contain_text("0 matches")
    page.get_by_role("link", name="Add a synonym").click()
    expect(page.get_by_label("When shoppers type")).to_have_value(word)
    page.keyboard.type("dome tent\n")
    expect(page.get_by_role("group", name="Synonyms")).to_contain_text(f"{word}dome tent")
    assert "Dome Tent" in up.store.search(word, strict=True).hits[0].title
    up.store.remove_synonyms(f"{word} => dome tent")
