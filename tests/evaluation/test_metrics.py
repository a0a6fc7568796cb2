import math

import pytest

from solar_stream import Event, InputError
from solar_stream.evaluation import metrics
from solar_stream.evaluation.history import History
from solar_stream.util import hashing
from tests.support import shop


def test_a_worked_example():
    found = metrics.of_query(["x", "a", "y", "b"], {"a", "b", "c"}, [1, 5])
    ideal = 1 + 1 / math.log2(3) + 1 / 2
    assert (found["P@1"], found["nDCG@1"], found["Recall@1"]) == (0, 0, 0)
    assert found["P@5"] == 2 / 5
    assert found["Recall@5"] == 2 / 3
    assert found["nDCG@5"] == pytest.approx((1 / math.log2(3) + 1 / math.log2(5)) / ideal)


def test_an_empty_answer_counts_as_zero():
    evaluation = metrics.mean([(["a"], ["a"]), ([], ["a"])], [10], History(0, {}))
    assert (evaluation.queries, evaluation.empty) == (2, 1)
    assert evaluation.metrics == {"P@10": 0.05, "nDCG@10": 0.5, "Recall@10": 0.5, "PSP@10": 0.5}


def test_propensities_and_segments():
    counts = {"head": 500} | {f"tail{n}": 2 for n in range(19)}
    history = History(1_000, {hashing.key(id_): count for id_, count in counts.items()})
    judged = [(["head"], ["head", "new"]), (["tail0"], ["tail0"])]
    evaluation = metrics.mean(judged, [1], history)
    head, tail, new = (1 + (math.log(1_000) - 1) * (2.5 / (n + 1.5)) ** 0.55 for n in (500, 2, 0))
    assert evaluation.metrics["PSP@1"] == pytest.approx((head + tail) / (new + tail))
    recalls = {
        name: (each["queries"], each["Recall@1"]) for name, each in evaluation.segments.items()
    }
    assert recalls == {"head": (1, 1), "tail": (1, 1), "never_clicked": (1, 0)}


def test_evaluating_a_store(trained):
    assert trained.evaluate(shop.EVENTS, at=[1]).metrics["P@1"] > 0.95
    assert trained.evaluate([Event("red shoes", ["absent"])]).metrics["Recall@100"] == 0
    with pytest.raises(InputError, match="no events"):
        trained.evaluate([])
