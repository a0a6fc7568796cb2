"""Each part beside a plain or an independent version of it."""

from collections import Counter

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import random_array

from solar_stream import DenseVector, SparseVector
from solar_stream.analysis import text
from solar_stream.kernels import linear, tfidf
from solar_stream.training.builds import clustering, svm
from solar_stream.training.builds import vectors as features
from solar_stream.training.builds.matrices import unit_rows
from tests.support.corpora import POOL, corpus_of, topical

QUERIES = [
    "red red shoes",
    "Red hat",
    "東京 shoes",
    SparseVector([1, 9], [2, -1]),
    DenseVector([1, 3]),
]


def dense(row, width):
    vector = np.zeros(width)
    vector[row[0]] = row[1]
    return vector


def test_tf_idf_is_the_same_for_one_query_and_for_many():
    vocabulary, learnt = features.learn(QUERIES)
    others = ["red boots", "qqq", "", SparseVector([9, 77], [1, 1])]
    many = np.vstack([learnt.toarray(), features.vectors(vocabulary, others).toarray()])
    single = [dense(tfidf.row_of(vocabulary, query), many.shape[1]) for query in QUERIES + others]
    np.testing.assert_allclose(single, many, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(many, axis=1), [1] * 6 + [0, 0, 1], atol=1e-6)


def test_tf_idf_follows_its_formula():
    vocabulary, learnt = features.learn(["red red hat", "red", "cap"])
    common, rare = 1 + np.log(4 / 3), 1 + np.log(4 / 2)
    words, grams = np.array([2 * common, rare, rare, rare]), np.repeat([2 * common, rare], 3)
    expected = np.concatenate([each / np.linalg.norm(each) for each in (words, grams)]) / 2**0.5
    np.testing.assert_allclose(np.sort(learnt[[0]].data), np.sort(expected), rtol=1e-5)
    assert vocabulary.grams.sum() == len(
        {*text.grams("red"), *text.grams("hat"), *text.grams("cap")}
    )


def problem(children):
    rng = np.random.default_rng(0)
    vectors = unit_rows(random_array((300, 80), density=0.1, rng=rng, dtype=np.float32).tocsr())
    labels = np.where(vectors @ rng.normal(size=(80, children)) > 0.7, 1, -1).astype(np.int8)
    labels[rng.random(labels.shape) < 0.2] = 0
    return vectors, labels


def margins(family, vectors):
    table = svm.joined([svm.fit(vectors, np.arange(9), np.ones((9, 1), np.int8), 0), family], 1)
    found = np.empty((vectors.shape[0], len(family.biases)), np.float32)
    for row, out in zip(vectors, found, strict=True):
        linear.margins(table, 1, (row.tocsr().indices.astype(np.uint32), row.data), out)
    return found


def test_the_classifiers_reach_the_optimum_of_the_squared_hinge():
    vectors, labels = problem(children=19)
    labels[:, 3] = -1
    found = margins(svm.fit(vectors, np.arange(300), labels, threshold=0), vectors)
    inputs = np.hstack([vectors.toarray(), np.ones((300, 1))])
    assert (found[:, 3] == -1).all()
    for child in (0, 4, 16, 18):

        def objective(weights, signs=labels[:, child]):
            short = np.maximum(0, 1 - signs * (inputs @ weights)) * (signs != 0)
            return weights @ weights / 2 + short @ short, weights - 2 * (signs * short) @ inputs

        best = minimize(objective, np.zeros(81), jac=True).x
        np.testing.assert_allclose(found[:, child], inputs @ best, atol=0.08)


def test_pruning_drops_exactly_the_small_weights():
    vectors, labels = problem(children=5)
    whole, pruned = (svm.fit(vectors, np.arange(300), labels, t).entries for t in (0, 0.5))
    sizes = np.abs(whole.astype(np.int16)) / linear.STEPS
    assert set(whole[sizes > 0.501]) <= set(pruned) <= set(whole[sizes > 0.499]) < set(whole)


@pytest.mark.parametrize("products", [1, 2, 3, 100, 101, 777])
@pytest.mark.parametrize("most", [2, 100])
def test_clusters_are_balanced_and_none_is_empty(products, most):
    sizes = np.diff(clustering.bounds(products, clustering.halvings(products, most)))
    assert sizes.sum() == products
    assert 1 <= sizes.min() <= sizes.max() <= min(most, sizes.min() + 1)


def test_clustering_finds_the_topics():
    events = topical(queries=1)
    order = clustering.order(features.learn([e.query for e in events])[1], 3, POOL)
    assert sorted(order) == list(range(len(corpus_of(events).keys)))
    purest = [Counter(part // 25).most_common(1)[0][1] for part in np.split(order, 8)]
    assert sum(purest) >= 130  # By chance it is about 50.
