import struct
import tracemalloc

import numpy as np

from solar_stream.analysis.vectors import vectorise
from solar_stream.training.solar.examples import Answers, buckets_of, pack_query, query_of
from solar_stream.training.solar.replay import ReplayBuffer
from solar_stream.util import hashing
from tests.support.examples import example_of


def packed(query):
    return pack_query(vectorise(query))


def add(buffer, query, weights, rng):
    buffer.add(packed(query), example_of(query, weights), rng)


def weights_of(example):
    start = len(query_of(example)) + 4
    count = (len(example) - start) // 8
    words = struct.unpack_from(f"<{count}I{count}f", example, start)
    return dict(zip(words[:count], words[count:], strict=True))


def filled(capacity, count):
    buffer, rng = ReplayBuffer(capacity), np.random.default_rng(0)
    for n in range(count):
        add(buffer, f"q{n}", {n: 1}, rng)
    return buffer, rng


def held(buffer, rng):
    return {bucket for example in buffer.draw(5_000, rng) for bucket in weights_of(example)}


def test_it_is_bounded_and_keeps_both_old_and_new():
    buffer, rng = filled(100, 600)
    kept = held(buffer, rng)
    assert len(buffer) == len(kept) == 100
    assert min(kept) < 100 < 500 < max(kept)


def test_a_repeated_query_takes_one_place():
    buffer, rng = filled(50, 49)
    for _ in range(1_000):
        add(buffer, "bot", {999: 1}, rng)
    assert held(buffer, rng) == {*range(49), 999}


def test_a_querys_new_answers_replace_its_old_ones():
    buffer, rng = filled(5, 0)
    query = packed("shoes")
    assert query not in buffer
    add(buffer, "shoes", {1: 1, 2: 0.5}, rng)
    assert held(buffer, rng) == {1, 2}
    add(buffer, "shoes", {3: 1}, rng)
    assert (query in buffer, held(buffer, rng)) == (True, {3})


def test_a_bucket_is_as_strong_as_its_strongest_product():
    strengths = [{f"p{n}": n / 64 for n in range(1, 20)}, {}, {"p3": 0.5}]
    queries = [packed(query) for query in ("shoes", "hats", "socks")]
    examples = Answers(queries, strengths).examples(seed=7, buckets=5)
    for query, own, example in zip(queries, strengths, examples, strict=True):
        expected = dict(sorted(zip(hashing.buckets(own, 7, 5), own.values(), strict=True)))
        assert (query_of(example), weights_of(example)) == (query, expected)
        assert list(buckets_of(example)) == list(expected)


def test_it_restores_into_a_smaller_capacity():
    smaller = ReplayBuffer(10)
    smaller.restore(filled(20, 20)[0].to_arrays())
    assert held(smaller, np.random.default_rng(0)) == set(range(10))


def test_restored_buffers_share_their_queries_and_keep_their_own_answers():
    first, other, rng = ReplayBuffer(200), ReplayBuffer(200), np.random.default_rng(0)
    queries = [" ".join(f"word{n}x{m}" for m in range(20)) for n in range(100)]
    for n, query in enumerate(queries):
        add(first, query, {n: 1}, rng)
    for n, query in enumerate(["its own", *reversed(queries)]):
        add(other, query, {1_000 + n: 1}, rng)
    saved = other.to_arrays()
    tracemalloc.start()
    other.restore(saved)
    before = tracemalloc.get_traced_memory()[0]
    other.share_queries(first)
    freed = before - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert freed >= sum(len(packed(query)) for query in queries)
    assert all(np.array_equal(saved[name], each) for name, each in other.to_arrays().items())
    add(other, queries[0], {7: 1}, rng)
    assert held(other, rng) == {7, *range(1_000, 1_100)}
