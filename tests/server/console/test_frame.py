"""Keys, health, outages, a first visit and the keyboard, in Chromium."""

import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from solar_stream.server import keys
from tests.support.kafka import free_ports
from tests.support.processes import COMMAND, ROOT, wait_for

pytestmark = pytest.mark.slow


def test_a_bad_key_is_refused_and_can_be_typed_again(up, tab, check_looks):
    tab.goto(up.url)
    key = tab.get_by_label("API key")
    for typed, said in ((f"“{up.keys['owner']}”", "A key has no “"), ("solar_x", "key is wrong")):
        key.fill(typed)
        key.press("Enter")
        expect(tab.locator(".box .error")).to_contain_text(said)
    check_looks(tab)
    headers = {"Authorization": f"Bearer {(secret := keys.add(up.keyfile, 'brief', ['search']))}"}
    wait_for(lambda: tab.request.post(f"{up.url}v1/GetStatus", headers=headers).ok, "the new key")
    key.fill(f" {secret} ")
    key.press("Enter")
    tab.get_by_role("link", name="Health").click()
    expect(tab.get_by_role("heading", name="Workers and checkpoints")).to_be_visible()
    keys.remove(up.keyfile, "brief")
    expect(tab.get_by_text("The key no longer works.")).to_be_visible()


def test_it_offers_what_the_key_allows(console):
    page = console("", key="feed")
    links = page.get_by_role("navigation").get_by_role("link")
    expect(links).to_have_text(["Rules", "Synonyms", "Catalog", "Health"])
    page.get_by_label("Find a product").fill("eskerly headl")
    expect(page.get_by_text("4 products")).to_be_visible()
    expect(console("search").locator("main")).to_contain_text("a key with the right “search”")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    console("search?q=headlamp", key="analyst")
    expect(links).to_have_text(["Search", "Insights", "Health"])
    expect(page.locator(".actions").first).to_have_text(re.compile("^Numbers"))


def test_health(up, console, check_looks):
    page = console("health")
    expect(page.locator(".tiles")).to_contain_text("8 of 8")
    expect(page.get_by_role("group", name="Chunks").get_by_role("row")).to_have_count(9)
    expect(page.get_by_text("Ahead", exact=True)).to_be_visible()
    page.keyboard.press("Tab")  # It does not redraw while it has the focus.
    check_looks(page)


def test_the_keyboard_is_enough(up, console):
    page = console("search")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("parka\n")
    expect(page.locator(".summary")).to_contain_text("for “parka”")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    if page.viewport_size["width"] < 900:
        page.get_by_text("Filters", exact=True).press("Enter")
    brand = page.get_by_role("checkbox", name="Eskerly")
    for _ in range(30):
        if not brand.and_(page.locator(":focus")).count():
            page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator(".summary")).to_contain_text("4 matches")
    expect(brand).to_be_checked()
    expect(brand).to_be_focused()


def test_a_first_visit_and_a_server_that_hangs_or_stops(cli, store, tab, check_looks):
    (port,) = free_ports(1)
    listen, offline = f"--console-listen=127.0.0.1:{port}", tab.get_by_text("is not answering")
    server = cli.serve("serve", listen)
    for view, said in (
        ("", "import-products"),
        ("insights", "import-events"),
        ("rules", "No rules"),
    ):
        tab.goto(f"http://127.0.0.1:{port}/#/{view}")
        expect(tab.locator(".empty")).to_contain_text(said)
        check_looks(tab)
    store.add_products([{"id": "a", "title": "Kettle"}, {"id": "b", "title": "Teapot"}])
    store.add_events([{"query": "kettle", "products": ["a"]}])
    tab.get_by_role("link", name="Health").click()
    expect(tab.locator(".warnings")).to_contain_text("no worker. solar-stream up or")
    tab.get_by_role("link", name="Search").click()
    expect(tab.locator(".card")).to_have_count(2)

    server.send_signal(signal.SIGSTOP)
    tab.get_by_role("searchbox").fill("kettle")
    expect(offline).to_be_in_viewport()
    server.send_signal(signal.SIGCONT)
    expect(offline).to_be_hidden()
    expect(tab.locator(".card h3")).to_have_text(["Kettle"])

    server.kill()
    server.wait()
    tab.get_by_role("searchbox").fill("teapot")
    expect(tab.get_by_text("The server did not answer.")).to_be_visible()
    expect(offline).to_be_in_viewport()
    cli.serve("serve", listen)
    expect(offline).to_be_hidden()
    expect(tab.locator(".card h3").first).to_have_text("Teapot")
    # No page can keep a browser from logging a connection that failed.
    tab.logged[:] = [each for each in tab.logged if "net::ERR_" not in each]


def test_the_report_of_evaluate_reads_well(cli, store, tab, tmp_path, check_looks):
    store.import_products(ROOT / "examples/catalog.csv")
    log, report, theirs = ROOT / "examples/clicks.csv", tmp_path / "r.html", tmp_path / "old.csv"
    theirs.write_text("query,product\nraincoat,SKU-1057\nsneakers,SKU-1018\nthermos,SKU-1018\n")
    flags = ["--split-time=2026-01-25", "--baseline", theirs, "--report", report]
    cli.run("evaluate", log, *flags)
    tab.set_content(report.read_text())
    bars = tab.locator(".bars")
    expect(bars.first).not_to_contain_text("old")
    expect(bars.nth(1)).to_contain_text(re.compile(r"of those that \S*old.csv has results for"))
    expect(bars.nth(1).locator(".row")).to_have_count(2)
    sizes = "all => all.map(each => parseFloat(getComputedStyle(each).fontSize))"
    assert min(tab.locator("span, td, p").evaluate_all(sizes)) >= 14
    check_looks(tab)


def test_the_demo_stays_up_with_it(page):
    with subprocess.Popen(
        [COMMAND, "demo", "--console"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            line = next(line for line in demo.stdout if "Ctrl-C" in line)
            page.goto(re.search(r"http://\S+/", line)[0])
            page.get_by_role("searchbox").fill("red rain jacket")
            expect(page.locator(".card h3").first).to_contain_text("Storm Shell, Crimson")
        finally:
            demo.send_signal(signal.SIGINT)
        assert "Every process has stopped" in demo.stdout.read()
    assert demo.returncode == 0
