"""Stored weights and examples follow their features' names."""

import numpy as np
import pytest

from solar_stream import StoreError
from solar_stream.kernels.ranker import HIDDEN, OUTPUTS, Weights, scores
from solar_stream.models.ranker import read_weights, rearranged
from solar_stream.search.features import FEATURES

STORED = ["a", "b", "c"]


def random(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


WEIGHTS = Weights(random(3, HIDDEN), random(HIDDEN), random(OUTPUTS, HIDDEN + 3), random(OUTPUTS))


@pytest.mark.parametrize("known", ["abc", "cab", "xabc", "axybc", "abcx"])
def test_scores_stay_the_same_wherever_a_feature_is_added(known):
    values = dict(zip("abcxy", random(5, 9), strict=True))

    def scored(names, weights):
        features, fixed = np.array([values[n] for n in names]), np.zeros(len(names), np.float32)
        return scores(features, fixed, weights, np.arange(9, dtype=np.float32) // 6)

    found = scored(known, read_weights(WEIGHTS._asdict(), STORED, list(known)))
    np.testing.assert_allclose(found, scored(STORED, WEIGHTS), atol=1e-4)
    assert np.ptp(found) > 1


def test_weights_of_a_feature_that_is_gone_are_refused_by_name():
    with pytest.raises(StoreError, match="feature 'b'"):
        read_weights(WEIGHTS._asdict(), STORED, ["a", "c"])


def test_examples_keep_the_features_that_are_still_known():
    rows = np.array([[1, 2, 3], [4, 5, 6]], np.float16)
    assert rearranged(rows, STORED, ["c", "x", "a", "y"]).tolist() == [[3, 0, 1], [6, 0, 4]]


def test_no_two_features_share_a_name():
    assert len(set(FEATURES)) == len(FEATURES)
