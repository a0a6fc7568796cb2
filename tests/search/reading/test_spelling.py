import string

import pytest

from solar_stream import Event, Product
from tests.support.shop import top


def edits(word):
    for at in range(len(word)):
        yield word[:at] + word[at + 1 :]
        yield word[:at] + word[at + 1 : at + 2] + word[at] + word[at + 2 :]
        for letter in string.ascii_lowercase[::9]:
            yield word[:at] + letter + word[at:]
            yield word[:at] + letter + word[at + 1 :]


@pytest.mark.parametrize("word", ["lamp", "jacket", "umbrella"])
def test_any_one_edit_finds_the_word_in_any_field(stocked, word):
    store = stocked("Garden hose", {"title": "Fjord", "about": f"A fine {word}"})
    for typed in edits(word):
        assert len(typed) < 4 or top(store.search(typed))[:1] == ["b"], typed


def test_it_says_what_it_corrected_and_gives_the_hits_of_that(stocked):
    store = stocked("Rain jacket", "Red jacket", "Rain boots", "Jacquard")
    typed, meant = store.search("Rain JAKCET"), store.search("rain jacket")
    assert (typed.corrections, meant.corrections) == ({"jakcet": "jacket"}, {})
    assert typed.hits == meant.hits
    assert (typed.hits[0].match, meant.hits[0].match, typed.total) == ("typo", "words", 1)


@pytest.mark.parametrize(
    ("language", "title", "typed", "meant"),
    [
        ("en", "Wireless headphones", "hedphnes", "headphones"),
        ("en", "Lighter", "liighters", "lighter"),
        ("de", "Kühlschrank", "külhschrank", "kühlschrank"),
        ("ru", "Куртка", "кутрка", "куртка"),
        ("el", "Καρέκλα", "λαρεκλα", "καρέκλα"),
    ],
)
def test_other_typos(stocked, language, title, typed, meant):
    assert stocked(title, language=language).search(typed).corrections == {typed: meant}


@pytest.mark.parametrize("query", ["cst", "2024", "a1235", "500ml"])
def test_short_words_and_numbers_are_not_corrected(stocked, query):
    result = stocked("Cat calendar 2025", "Filter A1234 600ml").search(query, strict=True)
    assert (result.hits, result.corrections) == ([], {})


def test_a_typo_never_beats_an_exact_word(stocked):
    store = stocked("Speakers", {"title": "Court", "about": "Canvas sneakers " + "for you " * 30})
    result = store.search("sneakers")
    assert (top(result)[0], result.corrections, result.total) == ("b", {}, 1)


def test_the_other_words_choose_among_corrections(stocked):
    store = stocked("Desk lamp", "Floor lamp", "Wall lamp", "Lamb chops")
    assert store.search("desk lamq").corrections == {"lamq": "lamp"}
    assert store.search("lamq chops").corrections == {"lamq": "lamb"}


def test_a_real_word_is_corrected_only_if_the_others_say_so(stocked):
    store = stocked("Lemon soda")
    alone = store.search("sofa")
    assert (alone.total, alone.corrections, [h.match for h in alone.hits]) == (0, {}, ["none"])
    assert store.search("lemon sofa").corrections == {"sofa": "soda"}


def test_corrections_follow_the_catalog(stocked):
    store = stocked("Kettle")
    assert store.search("kettel").corrections == {"kettel": "kettle"}
    store.add_products([Product("b", "Kettel bell")])
    assert store.search("kettel").corrections == {}
    store.remove_products(["a", "b"])
    assert (store.search("kettel").corrections, store.verify()) == ({}, [])


def test_the_models_get_a_word_that_they_have_learnt_as_it_was_typed(stocked):
    store = stocked("Speekers", "Trainers", "Kettle")
    store.add_events([Event("white sneekers", ["b"]), Event("speekers", ["a"])] * 20)
    store.train(device="cpu")
    hits = store.search("sneekers", explain=True).hits
    assert max(hits, key=lambda hit: hit.explanation["solar"]).id == "b"


@pytest.mark.parametrize(
    ("rare", "common", "copies", "both"),
    [
        ("choclate", "chocolate", 30, True),
        ("umbrellla", "umbrella", 30, True),
        ("choclate", "chocolate", 29, False),
        ("desserts", "deserts", 30, False),  # Each is a word.
        ("kettel", "kettle", 30, False),  # So short a word may well be a brand.
    ],
)
def test_a_catalogs_own_typo_does_not_hide_the_rest(stocked, rare, common, copies, both):
    others = ({"id": f"p{n}", "title": f"Dark {common}"} for n in range(copies))
    store = stocked(f"Dark {rare}", *others)
    found = store.search(f"dark {rare}", strict=True)
    assert (found.hits[0].id, found.hits[0].match) == ("a", "words")
    assert [hit.match for hit in found.hits[1:]] == ["typo"] * 9 * both
    assert store.search(common, strict=True).total == copies


@pytest.mark.parametrize(("language", "word"), [("en", "thermometer"), ("ru", "холодильник")])
def test_two_edits_may_make_a_word_two_letters_longer_or_shorter(stocked, language, word):
    store = stocked("Garden hose", word, language=language)
    for typed in (word[:3] + word[4:6] + word[7:], word[:4] + word[3:7] + word[6:]):
        assert store.search(typed).corrections == {typed: word}
