import gzip
import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from solar_stream import InputError, Product
from solar_stream_cli.options import chunk_numbers
from tests.support import shop
from tests.support.processes import COMMAND


@pytest.mark.slow
def test_from_files_to_results(cli, tmp_path):
    assert "Memory" in cli.run("init", *shop.SMALL_FLAGS).stdout
    products = shop.write_lines(tmp_path / "products.jsonl", shop.PRODUCTS)
    events = shop.write_lines(tmp_path / "events.jsonl", shop.EVENTS)
    assert cli.run("import-products", products).stdout == "Imported 40 products\n"
    cli.run("import-events", "-", input=gzip.compress(events.read_bytes()))
    cli.run("add-event", "red shoes", "sh0")
    cli.run("train")

    hit = cli.json("search", "red shoes", "-k", 1)["hits"][0]
    assert (hit["id"], hit["title"], hit["fields"]) == ("sh0", "Item 0", {"price": 0})
    lines = cli.run("search", "--from", events, "--json").stdout.splitlines()
    assert [json.loads(line)["hits"][0]["id"] for line in lines[:5]] == [f"sh{n}" for n in range(5)]
    assert len(lines) == 120
    assert cli.json("evaluate", events, "--matchers", "solar")["metrics"]["nDCG@10"] > 0.95
    status = cli.json("status")
    assert (status["products"], status["events"]) == (40, 121)
    assert [(c["chunk"], c["events_learnt"], c["lag"]) for c in status["chunks"]] == [
        (n, 121, 0) for n in range(4)
    ]
    assert "events learnt" in cli.run("status").stdout
    cli.run("verify")


def test_fields_are_json_where_they_can_be(cli, store):
    fields = ["price=59.9", "zip=04433", 'tags=["a"]', "note=a=b", "brand=NaN"]
    cli.run("add-product", "007", "--title", "T", *(f"--field={field}" for field in fields))
    expected = {"price": 59.9, "zip": "04433", "tags": ["a"], "note": "a=b", "brand": "NaN"}
    assert (
        json.loads(cli.run("get-product", "007").stdout) == {"id": "007", "title": "T"} | expected
    )
    cli.run("update-product", "007", "--field", "zip=1.10", "--field", "tags=null", "--title", "")
    assert store.get_product("007") == Product(
        "007", "", {"price": 59.9, "zip": "1.10", "note": "a=b", "brand": "NaN"}
    )
    cli.run("set-field", "price", "--no-returned")
    assert {f["name"] for f in cli.json("fields")["fields"] if not f["returned"]} == {"price"}
    cli.run("remove-product", "007")
    assert store.get_product("007") is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["init"], "already a store"),
        (["serch"], "Did you mean 'search'"),
        (["status", "--jsn"], "--jsn"),
        (["search"], "give a query"),
        (["search", "q", "-k", "many"], "-k"),
        (["search", "q", "--matchers", "bm42"], "no matcher 'bm42'"),
        (["search", "q", "--server", "nowhere"], "HOST:PORT"),
        (["search", "q", "--filter", "price<cheap"], "must be a number"),
        (["search", "q", "--filter", "price!=3"], "NAME=VALUE"),
        (["update-product", "sh0", "--field", "price=free"], "type number"),
        (["update-product", "absent", "--title", "T"], "no product 'absent'"),
        (["add-product", ""], "id is empty"),
        (["add-product", "\udcff"], "not valid Unicode"),
        (["add-product", "a", "--field", "price"], "NAME=VALUE"),
        (["remove-product", "absent"], "no product 'absent'"),
        (["add-event", "q"], "names no product"),
        (["import-events", "absent.jsonl"], "cannot read absent.jsonl"),
        (["evaluate", "-", "--at", "x"], "--at"),
        (["train", "--device", "tpu"], "'tpu'"),
        (["worker", "trainer", "--chunks", "2-9"], "chunks 0 to 3"),
        (["serve", "--listen", "50051"], "HOST:PORT"),
    ],
    ids=lambda value: ascii(" ".join(value)) if isinstance(value, list) else "",
)
def test_a_bad_argument_gets_one_line_and_changes_nothing(cli, trained, arguments, cause):
    before = trained.status()
    done = cli.run(*arguments, code=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert cause in done.stderr
    assert trained.status() == before


@pytest.mark.slow
def test_search_options(cli, trained):
    def ids(*arguments):
        return sorted(hit["id"] for hit in cli.json(*arguments)["hits"])

    assert ids("search", "shoes", "--filter", "price>=1", "--filter", "price < 3") == ["sh1", "sh2"]
    assert ids("related", "sh0", "--filter", "price=0", "--filter", "price=4") == ["sh4"]
    first = cli.json("search", "red shoes", "--id", "te1", "--id", "sh0", "-k", 1)
    assert ids(
        "search",
        "red shoes",
        "--id",
        "te1",
        "--id",
        "sh0",
        "--page-token",
        first["next_page_token"],
    ) == ["te1"]
    heading = cli.run("search", "red shoes", "--explain", "--fields", "price").stdout.splitlines()[
        0
    ]
    assert {"price", "solar", "lexical", "clicks"} <= set(heading.split())


def test_a_missing_store_is_not_created(cli, path):
    assert "solar-stream init" in cli.run("add-product", "a", code=2).stderr
    assert "Would make" in cli.run("init", "--dry-run").stdout
    assert not path.exists()


def test_users_text_stays_text(cli, trained):
    title = "[red]x[/bold] :smile: \x1b[2J \x9b"
    trained.add_products([Product("sh0", title)])
    assert r"[red]x[/bold] :smile: \x1b[2J \x9b" in cli.run("search", "red shoes").stdout
    line = cli.run("search", "red shoes", "--json").stdout
    assert line.isascii()
    assert json.loads(line)["hits"][0]["title"] == title


def test_an_ascii_terminal(cli, store, monkeypatch):
    store.add_products([Product("a", "Café 🍵")])
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert r"Caf\xe9" in cli.run("search", "cafe").stdout
    assert cli.json("search", "cafe")["hits"][0]["title"] == "Café 🍵"


def test_a_terminal_gets_a_progress_bar(store, path, tmp_path):
    products = shop.write_lines(tmp_path / "products.jsonl", shop.PRODUCTS)
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "SOLAR_STREAM_STORE": str(path)}
    command, shown = [COMMAND, "import-products", products], b""
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.PIPE, env=environment) as run:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as reading, suppress(OSError):
            while more := reading.read(4_096):
                shown += more
        assert run.stdout.read() == b"Imported 40 products\n"
    assert b"Writing" in shown


def test_chunk_lists():
    assert chunk_numbers("0-2,6,1", 8) == [0, 1, 2, 6]
    assert [chunk_numbers(f"{n}/3", 8) for n in (1, 2, 3)] == [[0, 1], [2, 3, 4], [5, 6, 7]]
    for bad in ("", "3-1", "-1", "8", "0/2", "1/9", "a"):
        with pytest.raises(InputError):
            chunk_numbers(bad, 8)
