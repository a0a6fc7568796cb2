"""The views of rules, synonyms and the catalog, in Chromium against `up`."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from solar_stream import Event, Product, Rule
from tests.support.processes import wait_for
from tests.support.shop import top

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert()><b>zap"


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_a_rule_is_previewed_scheduled_edited_and_removed(up, console, check_looks):
    store, page = up.store, console("search?q=dome+tent")
    last = page.locator(".card").nth(11)
    pinned, before = last.get_attribute("data-id"), store.rules()
    last.get_by_role("link", name="Pin").click()
    page.get_by_text("Hide").first.click()
    page.get_by_label("Or hide by a filter").fill("price >")
    press(page, "Preview")
    expect(page.locator(".error:not(:empty)")).to_contain_text("number")
    page.get_by_label("Or hide by a filter").fill("price > 9000")
    page.get_by_label("Find a product to pin").fill("SKU-1018")
    press(page, "Add")
    page.get_by_label("Starts").fill("2099-01-01T00:00")
    press(page, "Preview")
    after = page.get_by_role("region", name="With this change").locator("small")
    expect(after.nth(0)).to_have_text(pinned)
    expect(after.nth(1)).to_have_text("SKU-1018")
    assert store.rules() == before
    check_looks(page)

    press(page, "Save")
    item = page.locator(".rule-item").filter(has_text="dome tent")
    expect(item).to_contain_text("Scheduled")
    check_looks(page)
    start = datetime(2099, 1, 1).astimezone(UTC)
    wanted = {"query": "dome tent", "pin": [pinned, "SKU-1018"], "hide": "price > 9000"}
    assert store.rules()[0] == Rule("dome tent", start=start, **wanted)
    item.get_by_role("link", name="Edit").click()
    page.get_by_label("Starts").fill("")
    press(page, "Save")
    expect(item).to_contain_text("Active")
    assert top(store.search("dome tent", 2)) == [pinned, "SKU-1018"]
    reasons = console("search?q=dome+tent").locator(".reasons").first
    expect(reasons).to_contain_text("Pinned here by the rule “dome tent”")
    console("rules")
    press(item, "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(item).to_have_count(0)
    assert store.rules() == before


def test_a_synonym_is_previewed_edited_and_removed(up, console, check_looks):
    store, page = up.store, console("synonyms")
    page.get_by_label("When shoppers type").fill("Yurt")
    press(page, "Save")
    expect(page.get_by_label("Also find")).to_have_accessible_description(
        "Words that the catalog has. The rule 'Yurt => ' needs two different phrases, with a comma "
        "or => between."
    )
    page.get_by_label("Also find").fill("dome tent")
    press(page, "Preview")
    expect(page.get_by_role("region", name="Now")).to_contain_text("0 matches")
    expect(page.get_by_role("region", name="With this change")).to_contain_text("24 matches")
    assert store.synonyms() == []
    press(page, "Save")
    expect(page.get_by_role("group", name="Synonyms")).to_contain_text("yurt")
    check_looks(page)
    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("Also find")).to_have_value("dome tent")
    page.get_by_label("Direction").select_option(", ")
    press(page, "Save")
    expect(page.get_by_role("heading", name="Add a synonym")).to_be_visible()
    assert store.synonyms() == ["dome tent, yurt"]
    press(page, "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_text("There are none.")).to_be_visible()
    assert store.synonyms() == []


def test_a_product_is_added_found_edited_and_removed(up, console, check_looks):
    store, page = up.store, console("catalog")
    expect(page.get_by_role("group", name="Fields")).to_contain_text("categoryTextNoYesYes")
    check_looks(page)
    page.get_by_role("link", name="Add a product").click()
    boxes = {
        "Id": "  new 1 ",
        "Title": "Wexford Kayak",
        "Price": "1" * 20,
        "Other fields": "{a: 1}",
    }
    for label, text in boxes.items():
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Save")
    errors = page.locator(".box:has([aria-invalid]) .error")
    expect(errors).to_contain_text(["too many digits", "not JSON from line 1, character 2"])
    expect(errors.first).to_be_in_viewport()
    check_looks(page)
    page.get_by_label("Price").fill("59.9")
    page.get_by_label("Other fields").fill('{"extra": {"serial": 9007199254740993}}')
    page.get_by_label("Sale").select_option("Yes")
    press(page, "Save")
    page.get_by_role("link", name="Edit Wexford Kayak").click()
    fields = {"price": 59.9, "extra": {"serial": 2**53 + 1}, "sale": True}
    assert store.get_product("new 1") == Product("new 1", "Wexford Kayak", fields)

    expect(page.get_by_label("Extra")).to_have_value('{"serial": 9007199254740993}')
    store.update_products([{"id": "new 1", "price": 49}])
    page.get_by_label("Sale").select_option("Not set")
    page.get_by_label("Brand").fill("Wexford")
    press(page, "Save")
    page.get_by_role("link", name="Edit Wexford Kayak").click()
    changed = {"price": 49, "extra": fields["extra"], "brand": "Wexford"}
    assert store.get_product("new 1").fields == changed
    press(page, "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_role("heading", name="Catalog")).to_be_visible()
    assert store.get_product("new 1") is None


def test_an_id_in_use_is_replaced_only_after_showing_what_is_lost(up, console, check_looks):
    old, page = up.store.get_product("SKU-1018"), console("product")
    page.keyboard.type("SKU-1018")
    page.keyboard.press("Tab")
    page.keyboard.type("Something else\n")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"title{old.title}Something else")
    expect(dialog).to_contain_text(f"price{old.fields['price']}nothing")
    check_looks(page)
    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)
    assert up.store.get_product("SKU-1018") == old
    press(page, "Save")
    press(dialog, "Replace")
    expect(page.get_by_role("heading", name="Catalog")).to_be_visible()
    assert up.store.get_product("SKU-1018") == Product("SKU-1018", "Something else")
    up.store.add_products([old])


def test_html_stays_text_and_a_script_is_never_a_link(up, console):
    store, script = up.store, "javascript:alert(1)"
    store.add_products([Product(HOSTILE, HOSTILE, {"brand": HOSTILE, "image": script})])
    store.add_synonyms(f"{HOSTILE}, zip")
    store.add_rules([Rule(HOSTILE, query=HOSTILE, pin=[HOSTILE], redirect=f"/{script}")])
    store.add_events([Event(query, [], shown=[]) for query in (HOSTILE, script)] * 40)
    wait_for(lambda: not store.status().events_lag, "the indexer")
    searches = [f"{view}?q={HOSTILE}" for view in ("search", "catalog")]
    forms = [f"{view}?id={HOSTILE}" for view in ("product", "rule")]
    for view in (*searches, *forms, "rules", "synonyms", "insights"):
        page = console(view)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.locator("img, a:not([href^='#/']), b:text('zap')").count() == 0
    console("rule?query=tent").get_by_text("Redirect").click()
    page.get_by_label("Address").fill(script)
    press(page, "Save")
    expect(page.locator(".error:not(:empty)")).to_contain_text("must be a URL or a /path")
    store.remove_products([HOSTILE])
    store.remove_synonyms(f"{HOSTILE}, zip")
    store.remove_rules([HOSTILE])
