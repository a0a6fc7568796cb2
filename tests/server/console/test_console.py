"""The console, in headless Chromium."""

import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from solar_stream.server import keys
from tests.support.processes import COMMAND

expect.set_options(timeout=60_000)

HOSTILE = "<img src=x onerror=alert(1)> brolly"


@pytest.mark.slow
def test_a_person_signs_in_adds_a_product_and_clicks_it_to_the_top(cli, trained, page, tmp_path):
    key = keys.add(tmp_path / "keys", "me", keys.RIGHTS)
    up = cli.serve("up", "--console-listen", "127.0.0.1:0", "--keys", tmp_path / "keys")
    page.goto(re.search(r"http://\S+/", up.announced)[0])
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Use it").click()
    expect(page.locator("#totals")).to_have_text("40 products · 120 events")
    for chart in ("lag", "accuracy"):
        expect(page.locator(f"#{chart} polyline")).to_have_count(4)

    page.get_by_label("Query").fill("red shoes")
    for column in ("ranked", "solar", "clicks"):
        expect(page.locator(f"#{column} .id").first).to_have_text("sh0")
    trained.enable(["tree"])
    expect(page.locator("#tree .id").first).to_have_text("sh0")
    expect(page.locator("#ranked .why").first).to_contain_text(re.compile(r"solar -?\d.*clicks 1"))

    for name, value in {"Id": "<b>", "Title": f"{HOSTILE} shoes", "Fields": "{"}.items():
        page.get_by_label(name, exact=True).fill(value)
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#message.bad")).to_contain_text("JSON")
    page.get_by_label("Fields").fill('{"price": 3}')
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#lexical .title").first).to_have_text(f"{HOSTILE} shoes")
    assert trained.get_product("<b>").fields == {"price": 3}
    assert page.locator("img").count() == 0

    for count in range(121, 126):
        page.locator("#lexical button").first.click()
        expect(page.locator("#totals")).to_contain_text(f"{count} events")
    for column in ("ranked", "clicks"):
        expect(page.locator(f"#{column} .id").first).to_have_text("<b>")


@pytest.mark.slow
def test_the_demo_stays_up_with_it(page):
    with subprocess.Popen(
        [COMMAND, "demo", "--console"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            line = next(line for line in demo.stdout if "Ctrl-C" in line)
            page.goto(re.search(r"http://\S+/", line)[0])
            page.get_by_label("Query").fill("red rain jacket")
            expect(page.locator("#ranked .title").first).to_contain_text("Storm Shell, Crimson")
        finally:
            demo.send_signal(signal.SIGINT)
        assert "Every process has stopped" in demo.stdout.read()
    assert demo.returncode == 0
