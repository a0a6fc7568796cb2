"""Stored models depend on these values. If one must change, so must ANALYSIS_VERSION."""

from dataclasses import replace

import numpy as np
import pytest

from solar_stream import DenseVector, SparseVector
from solar_stream.analysis import text
from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.analysis.vectors import vectorise
from solar_stream.config import Config
from solar_stream.util import hashing


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("Men's RED-shoes, size 9!", "mens red shoes size 9"),
        ("Crème BRÛLÉE İzmir Straße Łódź", "creme brulee izmir strasse lodz"),
        ("ＡＢＣ１２ ﬁt Acme™ soft\u00adware", "abc12 fit acme software"),
        ("東京バナナ ﾊﾞﾅﾅ 서울", "東京バナナ バナナ 서울"),
        ("हिन्दी किताब น้ำ", "हिन्दी किताब น้ํา"),
        ("tea🍵 ... \x00", "tea 🍵"),
    ],
)
def test_words(given, expected):
    assert text.words(given) == expected.split()


def test_grams():
    assert text.grams("red") == [" re", "red", "ed "]
    assert set(text.grams("東京")) == {" 東京", "東京 ", "東京", "東", "京"}


def test_golden_vectors():
    assert np.frombuffer(
        vectorise(analyzer_for("en").normalised("Go é")).features, "<u4"
    ).tolist() == [
        589893117,
        896609197,
        2927057225,
        3263705983,
        3684860899,
        3870687054,
    ]
    config = replace(Config.sized_for(10_000, {}), language="format 1")
    assert replace(config, language="en").model_id == "k8-b1024-d8f5dc336474"
    assert (config.model_id, config.seeds[:2]) == (
        "k8-b1024-423ce21e86b5",
        (2893166218, 4011020074),
    )
    # MurmurHash3's published value for "foo" with seed 0.
    assert hashing.buckets(["foo"], 0, 2**32) == [4_138_058_784]
    mixed = hashing.mix(np.array([12345], np.uint64), np.uint64(7))
    assert (hashing.row(mixed, np.uint64(1000))[0], hashing.signature(mixed)[0]) == (522, 0x801000C)


@pytest.mark.parametrize("query", [SparseVector([9, 2], [3, -4]), DenseVector([1e30, 0, 2])])
def test_vectors_have_unit_length(query):
    vector = vectorise(query)
    assert len(vector.features) == len(vector.values)
    assert np.linalg.norm(np.frombuffer(vector.values, "<f4")) == pytest.approx(1)


@pytest.mark.parametrize("query", ["", SparseVector([], []), DenseVector([0, 0])])
def test_a_query_may_have_no_features(query):
    assert vectorise(query).features == b""
