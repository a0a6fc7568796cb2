"""Stores written by earlier releases open whole, and those of later ones are refused."""

import hashlib
import json
import re
import shutil
import tarfile
from contextlib import closing
from itertools import product

import pytest

from solar_stream import Event, Product, Store
from solar_stream.checkpoints import documents
from solar_stream.formats.click_rows import Orphan
from solar_stream.ingest.bridge_state import BridgeState
from solar_stream.operations import backup, declare
from solar_stream.search import ranker
from solar_stream.util.progress import silent
from tests.fixtures.record import SEARCHES, results
from tests.support.processes import ROOT, meanwhile, wait_for
from tests.support.shop import learnt, opened, top

RELEASED = {"format-1": "8359ff164d3372d4575858279aca466f69cd39afac4389723db7b31a82a46a77"}
"""The SHA-256 of each fixture. It stands for the stores that users have, so it never changes."""
UNRELEASED = ["format-2"]
"""What is stored today. It may be recorded again until it is released."""
RANKED_OTHERWISE = {"format-1"}
"""Their releases ranked by another formula. Each learning matcher must give the same hits."""


def split_by_ranking(store, queries, hits):
    """Divide recorded hits into those of one learning matcher, and the ids of each other search."""
    alone, ranked, hits = [], [], iter(hits)
    for query, options in product(queries, SEARCHES):
        own = [next(hits) for _ in store.search(query, 3, **options).hits]
        if options.get("matchers", ["lexical"]) != ["lexical"]:
            alone += own
        else:
            ranked.append([id_ for id_, *_ in own])
    assert list(hits) == []
    return alone, ranked


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_fixture_was_not_recorded_again(name):
    content = (ROOT / f"tests/fixtures/{name}.tar.xz").read_bytes()
    assert hashlib.sha256(content).hexdigest() == RELEASED[name]


@pytest.mark.parametrize("name", [*RELEASED, *UNRELEASED])
@pytest.mark.parametrize(
    "how",
    [
        "as it is",
        *(pytest.param(f"from its {x}", marks=pytest.mark.slow) for x in ("log", "backup")),
    ],
)
def test_an_earlier_store_gives_its_recorded_results_and_goes_on(tmp_path, name, how):
    with tarfile.open(ROOT / f"tests/fixtures/{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    path, recorded = tmp_path / "store", json.loads((tmp_path / "recorded.json").read_text())
    if how == "from its backup":
        backup.restore(tmp_path / "backup", path := tmp_path / "restored", silent)
    elif how == "from its log":
        shutil.rmtree(path / "index")
    declare.replica(path, {}, silent)
    with Store(path) as store:
        if how == "from its log":
            store.train(device="cpu")
        found, expected = results(store, recorded["queries"]), recorded["results"]
        assert len(expected["hits"]) > 80
        if name in RANKED_OTHERWISE:
            (found["hits"], now), (expected["hits"], then) = (
                split_by_ranking(store, recorded["queries"], e["hits"]) for e in (found, expected)
            )
            assert sum(old[0] in new for old, new in zip(then, now, strict=True)) > len(then) / 2
            for field in found["fields"]:
                del field["weight"]
            with opened(path) as node:
                assert all(w.output.any() for w in ranker.load(node.model.ranker.latest()).values())
        expected["hits"] = [
            [*hit, pytest.approx(score, abs=1e-3)] for *hit, score in expected["hits"]
        ]
        assert found == expected
        assert store.status().ranker_examples >= 100
        store.add_events([Event("tea", ["a"])])
        store.train(device="cpu")
        assert learnt(store) == [count + 1 for count in expected["learnt"]]
        assert store.verify() == []
    with closing(BridgeState(path / "bridges/a.sqlite", 60)) as bridge:
        assert bridge.joiner.join(Orphan("q", ["a"], 1, 2.0)) == Event("tea", ["a"], time=2)
        assert len(bridge.outbox()) == 1


@pytest.mark.slow
def test_one_command_gives_a_format_1_store_a_language_while_it_serves(cli, tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    queries = json.loads((tmp_path / "recorded.json").read_text())["queries"]
    declare.replica(cli.store, {}, silent)
    with Store(cli.store) as store:
        store.add_products([Product("m", "Optical mouse")])
        store.add_events([Event("12 oz knives", ["m"], user=user) for user in ("ann", "bob")])
        store.train(device="cpu")

        def clicked():
            asked = [*queries, "12 oz knives"]
            return [top(store.search(query, matchers=["clicks"])) for query in asked]

        before, events = clicked(), store.status().events
        assert (store.status().language, store.search("mice").total) == ("format 1", 0)
        with meanwhile(lambda _: top(store.search("optical mouse", 1))) as answers:
            cli.run("rebuild", "--language", "en", "--chunks", 2, "--buckets", 128)
            wait_for(lambda: store.status().language == "en", "the store to follow")
        assert set(map(tuple, answers)) == {("m",)}
        assert top(store.search("mice", strict=True)) == ["m"]
        assert (clicked(), learnt(store), store.verify()) == (before, [events] * 2, [])
        assert before[-1] == ["m"]
        store.forget(["ann", "bob"])  # Their votes are still under the former key.
        assert clicked()[-1] == []


@pytest.mark.parametrize("part", ["config", "shared", "checkpoint", "log", "catalog", "clicks"])
def test_a_newer_format_is_refused(cli, trained, path, part):
    if part == "config":
        config = path / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"format": 99}))
    elif part in ("shared", "checkpoint"):
        (folder,) = path.glob(
            "checkpoints/config" if part == "shared" else "checkpoints/*/chunk-00"
        )
        (folder / "00000009.json").write_bytes(documents.dumps(99, {}))
    else:
        with opened(path) as node:
            db = node.log.raw._db if part == "log" else getattr(node, part).db
            with db.write() as txn:
                db.put(txn, "format", 99)
    said = cli.run("train", code=1).stderr
    assert re.search(r"has format 99, and this release reads format \d. Upgrade solar-stream", said)
