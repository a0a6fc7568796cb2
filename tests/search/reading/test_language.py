"""The kernel reads a query's text as the analyzer reads those of products and events."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solar_stream import Store
from solar_stream.analysis import features, terms
from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.index.clicks.products import word_bits
from solar_stream.search.fused import packing
from solar_stream.search.reading import language
from tests.support.shop import SMALL

PIECES = (
    "Shoes knives men's l'eau Tuer 500 ml 1/2 ½ x × in C++ # #browse: , . - ÄÖ 東京 カー ǅ ٣ 😀"
)
TEXTS = st.lists(
    st.sampled_from([*PIECES.split(), " ", " ", "\t", "\u00a0", "\0"]) | st.text(max_size=3),
    max_size=8,
).map("".join)


@pytest.mark.parametrize("code", ["en", "de", "fr", "none"])
def test_it_has_the_same_key_terms_and_features(path, monkeypatch, code):
    analyzer, packed, remember = analyzer_for(code), [], packing.Asked.remember
    monkeypatch.setattr(
        packing.Asked, "remember", lambda *given: packed.append(remember(*given)) or packed[-1]
    )

    @given(TEXTS.filter(str.strip))
    def check(query):
        store.search(query)
        own = np.frombuffer(packed[-1].content, np.uint8)
        store._search()._contexts._products.reader.packed.clear()
        read, by_token = packing.unpacked(own.ctypes.data), analyzer.split(query)[1]
        assert packed[-1].key == analyzer.key(query) == int(read.keys[0]).to_bytes(8)
        assert read.title.tobytes() == b"".join(map(terms.of_title, by_token))
        assert read.features.tobytes() == features.of(analyzer.normalised(query))
        assert read.bits.tobytes() == word_bits(query)

    with Store.create(path, settings=SMALL, language=code) as store:
        check()


def test_plain_english_needs_no_python_and_a_number_needs_it_once(stocked, monkeypatch):
    store, asked = stocked("Chef's knife", "Rain jacket", "Lunch box", "Cream pot 250ml"), []
    store.add_synonyms("anorak => rain jacket")
    spied = [lambda a, b, f=f: asked.append(b) or f(a, b) for f in language._QUESTIONS]
    monkeypatch.setattr(language, "_QUESTIONS", spied)
    plain = {"Chefs' KNIVES": "a", "cheap anoraks!": "b", "rainjackets": "b", "lunch-boxes": "c"}
    assert {query: store.search(query, strict=True).hits[0].id for query in plain} == plain
    assert asked == []
    store.search("cream 0.25000l")
    assert "0.25000l" in asked
    asked.clear()
    assert store.search("0.25000l cream", strict=True).hits[0].id == "d"
    assert asked == []


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_error_in_python_ends_the_search_and_no_other(stocked, monkeypatch, error):
    def fail(*_):
        raise error

    store, query = stocked("Flask 500ml"), f"flask {error.__name__}1"
    with monkeypatch.context() as patch:
        patch.setattr(language, "_QUESTIONS", [fail] * len(language._QUESTIONS))
        with pytest.raises(error):
            store.search(query)
    assert store.search(query).hits[0].id == "a"
