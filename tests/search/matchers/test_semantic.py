"""The semantic matcher, with the real English model."""

import shutil
import sys
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solar_stream import Event, InputError, Product, Store, UnavailableError
from solar_stream.analysis import encoder
from solar_stream.client import Client
from solar_stream.index.products import Unpacked
from solar_stream.node import encoding
from solar_stream.schema import Schema
from solar_stream.search.matchers import ALWAYS_ON
from tests.support import shop
from tests.support.processes import unavailable, wait_for
from tests.support.shop import top

ALONE = {"matchers": ["semantic"]}
TITLES = {
    "sofa": "Three-seat sofa",
    "kettle": "Steel kettle",
    "shoes": "Running shoes",
    "phone": "Smartphone with a large screen",
    "puppy": "Dry food for puppies",
    "coat": "Waterproof jacket",
}
PRODUCTS = [Product(id_, title, {"price": n}) for n, (id_, title) in enumerate(TITLES.items())]


@pytest.fixture(scope="session")
def english():
    try:
        return encoder.load("english", download=True)
    except UnavailableError as error:
        unavailable(str(error))


@pytest.fixture
def folder(english, tmp_path):
    """A copy of the model, as a user would keep one."""
    (made := tmp_path / "model").mkdir()
    network, tokenizer = encoder._fetched(encoder.MODELS["english"], download=False)
    shutil.copy(network, made / "model.onnx")
    shutil.copy(tokenizer, made)
    return made


@pytest.fixture
def encoded(english, path):
    with Store.create(path, settings=shop.SMALL, enable=["semantic"]) as store:
        store.add_products(PRODUCTS)
        store.train(device="cpu")
        yield store


def encode(path):
    with shop.opened(path) as node:
        encoding.catch_up(node, lambda *_: None)


def test_it_finds_what_means_the_same_but_calls_it_no_match(encoded):
    meant = {"couch": "sofa", "sneakers": "shoes", "dog kibble": "puppy", "raincoat": "coat"}
    for query, id_ in meant.items():
        assert top(encoded.search(query, 1)) == top(encoded.search(query, 1, **ALONE)) == [id_]
        assert top(encoded.search(query, 1, matchers=ALWAYS_ON)) != [id_]
    result = encoded.search("couch", explain=True)
    assert (result.total, result.hits[0].match) == (0, "none")
    assert result.hits[0].explanation["semantic"] > 0.4
    assert encoded.search("couch", strict=True).hits == []
    assert encoded.search(" ?! ").hits == encoded.search({"dense": [1.0, 2.0]}).hits == []


def test_a_typo_is_corrected_before_it_is_encoded(encoded):
    typed, meant = (encoded.search(query, explain=True).hits[0] for query in ("kettel", "kettle"))
    assert typed.explanation["semantic"] == meant.explanation["semantic"]


def test_its_scores_are_cosines_and_its_shortcut_finds_the_best(encoded, english, path):
    things = [f"{colour} {thing}" for colour in shop.COLOURS for thing in shop.THINGS]
    titles = [f"{thing} for {whom}" for thing in things for whom in (*shop.THINGS, *shop.COLOURS)]
    encoded.add_products(Product(t, t, {"odd": n % 2}) for n, t in enumerate(titles))
    encode(path)
    for query in ("crimson sneakers", "a light for camping"):
        exact = encoded.search(query, exhaustive=True, **ALONE)
        assert encoded.search(query, **ALONE).hits == exact.hits
        for hit in exact.hits:
            cosine = english.of_query(query) @ english.of_product(hit.title)
            assert hit.score == pytest.approx(cosine, abs=0.005)
        odd = encoded.search(query, 300, filters={"odd": 1}, **ALONE)
        assert sorted(top(odd)) == sorted(titles[1::2])


def test_a_new_product_is_found_by_its_words_until_it_has_a_vector(encoded, path):
    encoded.add_products([Product("bike", "Mountain bicycle"), Product("new", "Steel kettle lid")])
    assert encoded.status().vectors_lag == 2
    assert top(encoded.search("mountain bicycle", 1)) == ["bike"]
    assert top(encoded.search("kettle lid", 1)) == ["new"]
    assert "bike" not in top(encoded.search("cycling", **ALONE))
    encoded.train(device="cpu")
    assert encoded.status().vectors_lag == 0
    assert top(encoded.search("cycling", 1)) == ["bike"]


def test_only_a_change_of_text_costs_a_vector(encoded):
    encoded.update_products([{"id": "sofa", "price": 9, "sku": "AB-1234"}])
    assert encoded.status().vectors_lag == 0
    encoded.update_products([{"id": "sofa", "title": "Garden hose"}])
    assert encoded.status().vectors_lag == 1
    assert "sofa" not in top(encoded.search("couch", **ALONE))


def test_a_product_that_changes_while_it_is_encoded_is_encoded_again(
    encoded, english, path, monkeypatch
):
    def meanwhile(text):
        monkeypatch.undo()
        encoded.add_products([Product("new", "Garden hose")])
        return english.of_product(text)

    encoded.add_products([Product("new", "Mountain bicycle")])
    monkeypatch.setattr(english, "of_product", meanwhile)
    encode(path)
    assert encoded.verify() == []
    assert top(encoded.search("watering", 1, **ALONE)) == ["new"]


def test_vectors_follow_any_changes(encoded, english, path):
    change = st.tuples(st.sampled_from([*TITLES]), st.sampled_from([None, "", "Hat", "Oak desk"]))

    @settings(max_examples=15)
    @given(st.lists(change, max_size=4), st.booleans())
    def check(changes, caught_up):
        for id_, title in changes:
            encoded.add_products([Product(id_, title or "")])
            encoded.remove_products([id_] * (title is None))
        if caught_up:
            encode(path)
        assert encoded.verify() == []
        titled = {each.id: each.title for each in encoded.products() if each.title}
        found = top(encoded.search("thing", **ALONE))
        assert len(found) >= len(titled) - encoded.status().vectors_lag
        assert set(found) <= titled.keys()
        with shop.opened(path) as node, node.catalog.db.read() as txn:
            total = sum((english.of_product(titled[id_]) for id_ in found), np.zeros(english.size))
            assert node.catalog.vectors.mean(txn) * len(found) == pytest.approx(total, abs=0.01)

    check()


def test_a_products_text_is_its_title_then_its_labels_then_prose():
    fields = {
        "actors": ["Ann", "Bo"],
        "brand": "Acme",
        "description": "<p>Warm &amp; dry</p>",
        "image": "https://shop.example/a.jpg",
        "price": 5,
        "sku": "AB-12",
    }
    (schema := Schema({}, {})).observe(fields)
    assert Unpacked("a", "Coat", fields).summary(schema) == "Coat. Acme. Warm & dry. Ann, Bo"


def test_it_is_switched_off_and_on_without_losing_its_vectors(encoded):
    encoded.disable(["semantic"])
    assert (encoded.search("couch").hits, encoded.status().encoder) == ([], "")
    with pytest.raises(InputError, match="semantic is not switched on"):
        encoded.search("couch", **ALONE)
    encoded.enable(["tree", "semantic"])
    assert top(encoded.search("couch", 1)) == ["sofa"]
    assert [build.matcher for build in encoded.status().builds] == ["tree"]


@pytest.mark.slow
def test_the_ranker_is_fitted_with_it_and_without(english, path):
    with Store.create(path, settings=shop.SMALL, enable=["semantic"]) as store:
        store.add_products(Product(id_, query) for query, id_ in shop.ANSWERS.items())
        store.add_events(Event(f"{e.query} {n}", e.products) for e in shop.EVENTS for n in range(4))
        store.train(device="cpu")
        assert store.search("sneakers", 1).hits[0].title.endswith("shoes")
    with shop.opened(path) as node:
        assert {"weights", "weights-semantic"} <= set(node.model.ranker.latest().blobs)


def test_a_language_chooses_the_model_and_a_wrong_one_is_refused(path, tmp_path):
    with Store.create(path, settings=shop.SMALL, enable=["semantic"], language="de") as store:
        for matcher, model, cause in (
            ("semantic", "englsh", "must be english, multilingual or a folder"),
            ("semantic", tmp_path, "must hold tokenizer.json"),
            ("tree", "english", "only the semantic matcher takes a model"),
        ):
            with pytest.raises(InputError, match=cause):
                store.enable([matcher], model=model)
        store.enable(["tree"])
        assert store.status().encoder == "multilingual"


def test_another_model_makes_every_vector_again(encoded, folder):
    encoded.enable(["semantic"], model=folder)
    assert encoded.status().vectors_lag == len(PRODUCTS)
    assert encoded.search("couch", **ALONE).hits == []
    encoded.train(device="cpu")
    assert top(encoded.search("couch", 1)) == ["sofa"]


@pytest.mark.parametrize("fault", ["damaged", "gone", "no libraries"])
def test_without_its_model_it_says_why_and_search_goes_on(store, folder, fault, monkeypatch):
    store.add_products(PRODUCTS)
    store.enable(["semantic"], model=folder)
    kept = (folder / "model.onnx").rename(folder / "kept")
    if fault != "gone":
        (folder / "model.onnx").write_text("not a network")
    if fault == "no libraries":
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
    store.train(device="cpu")
    (warning,) = store.status().warnings
    causes = {
        "damaged": "model.onnx",
        "gone": "must hold",
        "no libraries": "solar-stream[semantic]",
    }
    assert causes[fault] in warning
    assert top(store.search("kettle", 1)) == ["kettle"]
    monkeypatch.undo()
    kept.replace(folder / "model.onnx")
    store.train(device="cpu")
    assert store.status().warnings == []
    assert top(store.search("couch", 1)) == ["sofa"]


@pytest.mark.slow
def test_a_download_that_fails_is_a_message(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cli.run("init", "--enable", "semantic", *shop.SMALL_FLAGS)
    cli.run("add-product", "a", "--title", "Steel kettle")
    assert "cannot be downloaded" in cli.run("train").stderr
    assert "cannot be downloaded" in cli.run("status").stdout
    done = cli.run("search", "kettle")
    assert "Steel kettle" in done.stdout
    assert "has not been downloaded" in done.stderr


@pytest.mark.slow
def test_running_workers_take_it_up_with_no_restart(cli, store, folder):
    store.add_products(PRODUCTS)
    cli.start("worker", "indexer")
    with closing(Client(cli.serve().address)) as client:
        assert "semantic" in cli.run("enable", "semantic", "--model", folder).stdout
        wait_for(lambda: top(client.search("couch", 1)) == ["sofa"], "the vectors")
        client.add_products([Product("bike", "Mountain bicycle")])
        wait_for(lambda: top(client.search("cycling", 1)) == ["bike"], "the new vector")
        assert (client.status().encoder, client.status().vectors_lag) == (str(folder), 0)
