import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from solar_stream.kernels.selection import argsort_descending, distinct, highest, leading

SCORES = st.floats(width=32, allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 1.0])


@given(st.lists(SCORES, min_size=1, max_size=30), st.integers(1, 2_000), st.integers(1, 120))
def test_highest_and_falling_equal_a_sort(values, size, k):
    rng = np.random.default_rng(size)
    scores = np.where(rng.random(size) < 0.5, rng.choice(values, size), rng.normal(size=size))
    scores = scores.astype(np.float32)
    assert highest(scores, k).tolist() == np.flatnonzero(scores >= np.sort(scores)[-k:][0]).tolist()
    assert argsort_descending(scores).tolist() == np.argsort(-scores, kind="stable").tolist()


@given(st.lists(st.integers(0, 2**32 - 1) | st.integers(0, 9)))
def test_distinct_keeps_the_first_of_each(values):
    assert distinct(np.array(values, np.uint32)).tolist() == list(dict.fromkeys(values))


@given(st.lists(st.integers(0, 3), max_size=40), st.integers(1, 12))
def test_leading_takes_the_highest_scores_and_then_the_lowest_keys(given_scores, k):
    scores = np.array(given_scores, np.float32)
    keys = np.random.default_rng(0).integers(2**64, size=len(scores), dtype=np.uint64)
    doc_ids = np.arange(len(scores), dtype=np.uint32)[1::2].copy()
    expected = sorted(doc_ids, key=lambda n: (-scores[n], keys[n]))[:k]
    assert sorted(leading(doc_ids, scores, keys, k)) == sorted(expected)
