"""Stored models and click counts depend on these values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from solar_stream import InputError, Store
from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.analysis.languages import LANGUAGES


@pytest.mark.parametrize(
    ("language", "typed", "normal"),
    [
        ("en", "Men's RED-shoes, size 9!", "mens red shoes size 9"),
        ("en", "C++, C# and S24+; a+b", "c++ c# and s24+ a b"),
        ("en", '12 Ounces, 1,000 ml, 1.5L, 1/2", 1½ in', "12oz 1000ml 1500ml 0.5in 1.5in"),
        ("en", "2 in 1, 1984 in film, 2 X 4, 6x330ml", "2 in 1 1984 in film 2x4 6x330 330ml"),
        ("en", "v1.10 1.10 1.2.3 12/05/2020 50%", "v1 10 1.10 1 2 3 12 05 2020 50%"),
        ("en", "A4 pack, PS5 x 2, 1.000.000 g", "a4 pack ps5 x 2 1.000.000"),
        ("de", "Tür Tuer Steuer Quelle 1.000 g 5,5 mm", "tur tur steuer quelle 1000g 5.5mm"),
        ("fr", "L'huile d’olive aujourd'hui", "huile olive aujourdhui"),
        ("ja", "りんご ﾘﾝｺﾞ ５００ｍｌ iPhoneケース", "リンゴ リンゴ 500ml iphone ケース"),
        ("fa", "کیف ۱۲۸ عـطـر", "كيف 128 عطر"),
        ("none", "Acme™ İzmir Straße", "acme izmir strasse"),
        ("format 1", "12 oz C++ Tuer", "12 oz c tuer"),
    ],
)
def test_normal_words(language, typed, normal):
    assert analyzer_for(language).normalised(typed) == normal


@pytest.mark.parametrize(
    ("language", "same", "other"),
    [
        ("en", "red shoes|RED shoe!", "shoe red"),
        ("en", "beds|bed", "bedding"),
        ("en", "knives|knife", "knit"),
        ("en", "cookies|cookie", "cook"),
        ("en", "batteries|battery", "batter"),
        ("en", "boxes|box", "boxing"),
        ("en", "lenses|lens", "lent"),
        ("en", "mens|men's|men|man", "mane"),
        ("en", "news", "new"),
        ("en", "12oz mug|12 ounce mugs", "120 oz mug"),
        ("en", "c#|C#", "c++"),
        ("de", "Schuhe|Schuhen|schuh", "Schule"),
        ("de", "Käse|Kaese|kase", "Kasse"),
        ("fr", "chevaux|cheval", "cheveux"),
        ("es", "lápices|lapiz", "lapis"),
        ("es", "bolsos|bolso", "bolsa"),
        ("pt", "limões|limão", "lima"),
        ("none", "shoe|Shoe", "shoes"),
    ],
)
def test_a_key_is_shared_by_spellings_and_plurals_alone(language, same, other):
    key = analyzer_for(language).key
    assert len(set(map(key, same.split("|")))) == 1
    assert key(other) != key(same.split("|")[0])


def test_golden_keys():
    keys = [analyzer_for(code).key("Red shoes").hex() for code in ("en", "format 1")]
    assert keys == ["e395673e18c106af", "e63da38725af28f9"]


@given(
    st.sampled_from([*LANGUAGES, "ar", "none"]),
    st.text() | st.text("019 .,/x-_\"'+#%½inmlgé٣"),
)
def test_any_text_gives_words_without_spaces(language, typed):
    analyzer = analyzer_for(language)
    words = analyzer.words(typed)
    assert [word.text for word in words] == analyzer.normalised(typed).split()
    assert all(part and " " not in part for word in words for part in word.parts)
    assert len(analyzer.key(typed)) == 8


def test_a_language_is_checked_and_kept(path):
    for wrong in ("german", "xx", "format 1", 5):
        with pytest.raises(InputError, match="ISO 639-1"):
            Store.create(path, language=wrong)
    Store.create(path, language="de-CH").close()
    with Store(path) as store:
        assert store.status().language == "de"
