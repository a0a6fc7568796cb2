"""Tracking a search, and sending events, from the command line."""

import re
from dataclasses import replace

import pytest

from solar_stream import Event, InputError
from solar_stream_cli import app
from tests.support import pages


@pytest.fixture
def run(path, capsys):
    """In this process, which is much quicker."""

    def command(*arguments):
        app.build(arguments[0])([*arguments, f"--store={path}"], standalone_mode=False)
        return capsys.readouterr().out

    return command


@pytest.mark.parametrize(
    ("arguments", "event"),
    [
        (["tent", "1", "2", "--weight=2"], Event("tent", ["1", "2"], weight=2)),
        (
            ["tent", "2", "--shown=1,2", "--shown=3", "--action=cart", "--variant=B"],
            Event("tent", ["2"], shown=["1", "2", "3"], action="cart", variant="B"),
        ),
        (["tent", "--shown="], Event("tent", shown=[])),
        (["--search-id=x", "1", "2"], Event(products=["1", "2"], search_id="x")),
        (["--search-id=x", "", "1"], Event(products=["1"], search_id="x")),
        (["--search-id=x", "tent", "--shown=1"], Event("tent", shown=["1"], search_id="x")),
    ],
)
def test_add_event(store, path, run, arguments, event):
    assert run("add-event", *arguments) == "Recorded 1 event\n"
    assert pages.logged(path, 0) == [event]


def test_an_event_needs_products_or_a_page(store, run):
    with pytest.raises(InputError, match="names no product"):
        run("add-event", "tent")


def test_a_tracked_search_and_its_purchase(trained, path, cli, run):
    found = cli.json("search", "red shoes", "--track", "--user=ann-0417", "--variant=B")
    search_id, shown = found["search_id"], [hit["id"] for hit in found["hits"]]
    run("add-event", shown[0], f"--search-id={search_id}", "--user=ann-0417", "--action=purchase")
    page, bought = pages.logged(path)
    assert page.user == bought.user is not None
    assert [replace(event, user=None) for event in (page, bought)] == [
        Event("red shoes", shown=shown, variant="B", search_id=search_id, matches=found["total"]),
        Event(products=shown[:1], action="purchase", search_id=search_id),
    ]
    assert pages.files_with(path, "ann-0417") == []
    assert "Search id" not in run("search", "red shoes")
    printed = re.search(r"^Search id: (\w{32})$", run("search", "red shoes", "--track"), re.M)
    assert printed[1] == pages.logged(path)[-1].search_id
