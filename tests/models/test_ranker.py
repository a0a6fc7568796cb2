"""Stored weights and examples follow their features' names."""

import numpy as np
import pytest

from solar_stream import StoreError
from solar_stream.kernels import evidence
from solar_stream.kernels.ranker import HIDDEN, Weights, scores
from solar_stream.models.ranker import read_weights, rearranged
from solar_stream.search.features import FEATURES

STORED = ["a", "b", "c"]


def random(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


WEIGHTS = Weights(random(3), random(3, HIDDEN), random(HIDDEN), random(1, HIDDEN)[0])


def scored(names, weights):
    values = dict(zip("abcxy", random(5, 9), strict=True))
    features = np.array([values[n] for n in names])
    features[exact := names.index("a")] = np.arange(9) == 4
    return scores(features, weights, (exact, exact), 0.0, np.zeros((9, evidence.WIDTH), np.float32))


@pytest.mark.parametrize("known", ["abc", "cab", "xabc", "axybc", "abcx"])
def test_scores_stay_the_same_wherever_a_feature_is_added(known):
    found = scored(
        known, read_weights(WEIGHTS.to_arrays(), STORED, list(known), np.zeros(len(known)))
    )
    np.testing.assert_allclose(found, scored(STORED, WEIGHTS), atol=1e-4)
    assert np.ptp(found) > 1


def test_only_a_feature_that_is_new_takes_its_fixed_weight():
    found = read_weights(WEIGHTS.to_arrays(), STORED, ["x", *STORED], np.full(4, 7))
    assert found.direct.tolist() == [7, *WEIGHTS.direct]


def test_weights_of_a_feature_that_is_gone_are_refused_by_name():
    with pytest.raises(StoreError, match="feature 'b'"):
        read_weights(WEIGHTS.to_arrays(), STORED, ["a", "c"], np.zeros(2))


def test_format_1s_correction_is_added_to_its_blend_without_the_querys_own_clicks():
    stored, known, fixed = ["blend", "clicks", "a"], ["a", "blend"], np.full(2, 7)
    output = random(2, HIDDEN + 3)
    arrays = {"hidden": WEIGHTS.hidden, "hidden_bias": WEIGHTS.hidden_bias, "output": output}
    found = read_weights(arrays, stored, known, fixed)
    assert found.direct == pytest.approx([output[0, -1], output[0, -3] + 1])
    np.testing.assert_array_equal(found.hidden, WEIGHTS.hidden[[2, 0]])
    np.testing.assert_array_equal(found.output, output[0, :HIDDEN])
    unfitted = read_weights(arrays | {"output": 0 * output}, stored, known, fixed)
    assert (unfitted.direct.tolist(), unfitted.hidden.size) == ([7, 7], 0)


def test_examples_keep_the_features_that_are_still_known():
    rows = np.array([[1, 2, 3], [4, 5, 6]], np.float16)
    assert rearranged(rows, STORED, ["c", "x", "a", "y"]).tolist() == [[3, 0, 1], [6, 0, 4]]


def test_no_two_features_share_a_name():
    assert len(set(FEATURES)) == len(FEATURES)
