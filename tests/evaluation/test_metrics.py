import math

import pytest

from solar_stream import Event, InputError
from solar_stream.evaluation import metrics
from tests.support import shop


def test_a_worked_example():
    found = metrics.of_query(["x", "a", "y", "b"], {"a", "b", "c"}, [1, 5])
    ideal = 1 + 1 / math.log2(3) + 1 / 2
    assert (found["P@1"], found["nDCG@1"], found["Recall@1"]) == (0, 0, 0)
    assert found["P@5"] == 2 / 5
    assert found["Recall@5"] == 2 / 3
    assert found["nDCG@5"] == pytest.approx((1 / math.log2(3) + 1 / math.log2(5)) / ideal)


def test_an_empty_answer_counts_as_zero():
    evaluation = metrics.mean([(["a"], ["a"]), ([], ["a"])], [10])
    assert (evaluation.queries, evaluation.empty) == (2, 1)
    assert evaluation.metrics == {"P@10": 0.05, "nDCG@10": 0.5, "Recall@10": 0.5}


def test_evaluating_a_store(trained):
    assert trained.evaluate(shop.EVENTS, at=[1]).metrics["P@1"] > 0.95
    assert trained.evaluate([Event("red shoes", ["absent"])]).metrics["Recall@100"] == 0
    with pytest.raises(InputError, match="no events"):
        trained.evaluate([])
