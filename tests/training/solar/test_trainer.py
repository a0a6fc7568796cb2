from contextlib import closing
from statistics import fmean

import numpy as np
import pytest

from solar_stream import ConflictError, Event, SolarStreamError, Store
from solar_stream.log.interface import Message
from solar_stream.training.solar.trainer import Trainer
from tests.support import shop
from tests.support.shop import opened, state_of


def finish(trainer):
    trainer.step(wait=0)
    while any(learner.replays_pending for learner in trainer.learners):
        trainer.step(wait=0)
    trainer.checkpoint(everything=True)


def test_a_chunk_learns_the_same_alone_and_across_a_restart(tmp_path):
    """Every byte of the weights, optimiser and replay buffer, so nothing is left unsaved."""
    results = []
    for chunks, restart in (([0, 1, 2, 3], False), ([2], True)):
        path = tmp_path / str(restart)
        with (
            Store.create(path, settings=shop.SMALL | {"training.replays": 80}) as store,
            opened(path) as node,
        ):
            store.add_events(shop.EVENTS)
            if restart:
                with closing(Trainer(node, chunks, "cpu")) as trainer:
                    trainer.step(wait=0)
                    assert trainer.learners[0].replays_pending
                    trainer.checkpoint(everything=True)
            with closing(Trainer(node, chunks, "cpu")) as trainer:
                finish(trainer)
            with closing(Trainer(node, [2], "cpu")) as trainer:
                results.append(state_of(trainer.learners[0]))
    np.testing.assert_equal(*results)


def test_chunks_at_different_places_each_learn_every_event_once(store, path):
    store.add_events(shop.EVENTS[:50])
    with opened(path) as node, closing(Trainer(node, [1], "cpu")) as trainer:
        finish(trainer)
    store.add_events(shop.EVENTS[50:])
    assert [chunk.lag for chunk in store.status().chunks] == [120, 70, 120, 120]
    store.train(device="cpu")
    assert {(c.events_learnt, c.lag, c.replays_pending) for c in store.status().chunks} == {
        (120, 0, 0)
    }


def test_an_idle_trainer_writes_nothing(trained):
    trained.train(device="cpu")
    assert {chunk.generation for chunk in trained.status().chunks} == {1}


def test_checkpoints_by_event_count(path):
    settings = shop.SMALL | {"training.checkpoint_events": 10, "training.checkpoint_seconds": 9_999}
    with (
        Store.create(path, settings=settings) as store,
        opened(path) as node,
        closing(Trainer(node, [0], "cpu")) as trainer,
    ):
        for events, expected in ((shop.EVENTS[:9], 0), (shop.EVENTS[9:10], 10)):
            store.add_events(events)
            trainer.step(wait=0)
            trainer.checkpoint()
            assert store.status().chunks[0].events_learnt == expected


def test_odd_events_are_counted_and_bad_ones_passed_over(store, path):
    retried = Event("q", ["a"], source="till", seq=1)
    store.add_events([Event("?!", ["a"]), Event("q", ["a"], weight=0), retried, retried])
    store.add_events([Event("tiny", ["a"], weight=1e-300), Event("huge", ["a"], weight=1e6)])
    with opened(path) as node:
        node.log.append("events", [Message(None, b"junk")])
    store.train(device="cpu")
    status = store.status()
    assert (status.events, status.duplicate_events, status.rejected_events) == (5, 1, 1)
    assert {(chunk.events_learnt, chunk.lag) for chunk in status.chunks} == {(5, 0)}


def test_a_chunk_has_one_trainer(store, path):
    with opened(path) as node, closing(Trainer(node, [1], "cpu")):
        with pytest.raises(ConflictError, match="chunk 1 already"):
            Trainer(node, [0, 1], "cpu")
        Trainer(node, [0], "cpu").close()


def test_a_diverged_network_is_not_published(trained, path):
    trained.add_events(shop.EVENTS[:1])
    with opened(path) as node, closing(Trainer(node, [0], "cpu")) as trainer:
        trainer.learners[0]._network.layers["hidden_bias"].weights[0, 0] = float("nan")
        with pytest.raises(SolarStreamError, match="diverged"):
            finish(trainer)
    assert trained.status().chunks[0].generation == 1


def test_accuracy_is_of_events_before_they_are_learnt(store):
    def accuracy_after(events):
        store.add_events(events)
        store.train(device="cpu")
        return fmean(chunk.accuracy for chunk in store.status().chunks)

    assert accuracy_after(shop.EVENTS[:20]) < 0.1
    assert 0.35 < accuracy_after(shop.EVENTS[:20]) < 0.6  # Now right, beside those it got wrong.
