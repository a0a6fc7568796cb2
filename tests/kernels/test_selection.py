import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from solar_stream.kernels.selection import argsort_descending, distinct, highest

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
