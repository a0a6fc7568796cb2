"""`evaluate` warns of the events that a store has, and not of ones that are only like them."""

import random
from dataclasses import replace

import pytest

from solar_stream import Event, Store
from solar_stream.evaluation import held_out, leakage
from solar_stream.formats.reading import Reading
from solar_stream.util.progress import silent
from tests.support import shop
from tests.support.analytics import NOON
from tests.support.shop import opened


def sample(count, pairs, step=None, seed=0):
    """Clicks that repeat as a shop's do, within three hours, with times rounded to `step`."""
    rng = random.Random(seed)
    drawn = rng.choices(range(pairs), [1 / (n + 1) for n in range(pairs)], k=count)
    times = sorted(NOON + rng.uniform(0, 10_800) for _ in drawn)
    return [
        Event(f"query {n // 2}", [f"p{n}"], time=step and time // step * step)
        for n, time in zip(drawn, times, strict=True)
    ]


def learnt(path, events):
    with opened(path) as node:
        if not isinstance(events, list):
            with Reading(events) as reading:
                events = held_out.read(node, reading)
        return held_out.warn_if_learnt(node, events, held_out.scorable(events), silent)


@pytest.mark.parametrize("step", [None, 0.001, 1, 60, 86_400])
@pytest.mark.parametrize("pairs", [6, 600])
def test_a_slice_is_noticed_and_a_fresh_sample_is_not(store, path, pairs, step):
    store.add_events(log := sample(1_000, pairs, step))
    for size in (5, 200, 1_000):
        assert learnt(path, sample(size, pairs, step, seed=size)) == 0
    assert learnt(path, log) == 1_000
    assert learnt(path, log[400:500]) == 100
    if pairs > 6 or step in (0.001, 1):
        assert learnt(path, random.Random(0).sample(log, 200)) == 200
    assert 300 <= learnt(path, log[:300] + sample(500, pairs, step, seed=1)) < 700


def test_sorted_logs_are_not_alike_for_being_sorted(store, path):
    old, new = (sorted(sample(1_500, 100, seed=n), key=lambda e: e.products) for n in (0, 1))
    store.add_events(old)
    assert (learnt(path, new), learnt(path, old[700:1_200])) == (0, 500)


def test_a_file_or_a_seq_is_known_beyond_what_is_read_of_the_log(
    store, path, tmp_path, monkeypatch
):
    monkeypatch.setattr(leakage, "_NEWEST", 0)
    store.add_events(numbered := [replace(shop.EVENTS[0], source="web", seq=n) for n in range(3)])
    store.import_events(file := shop.write_lines(tmp_path / "f", shop.EVENTS[:20]))
    assert learnt(path, [*numbered, replace(numbered[0], seq=3)]) == 3
    assert (learnt(path, shop.EVENTS[:20]), learnt(path, file)) == (0, 20)


def test_order_is_followed_within_each_partition(path, on_kafka):
    with Store.create(path, settings=shop.SMALL | on_kafka) as store:
        store.add_events(log := sample(2_000, 30))
    assert learnt(path, log[500:900]) > 350
    assert learnt(path, sample(400, 30, seed=1)) == 0


def test_pages_are_not_scored_and_give_their_query_to_a_click(trained, caplog):
    events = [
        Event(products=["sh0"], search_id="1", action="cart"),
        Event("red shoes", shown=["sh1", "sh0"], search_id="1"),
        Event(products=["sh0"], search_id="2"),
    ]
    found = trained.evaluate(events, at=[1])
    assert (found.queries, found.metrics["P@1"]) == (1, 1)
    assert [record.getMessage()[-18:] for record in caplog.records] == ["gives its query: 1"]
