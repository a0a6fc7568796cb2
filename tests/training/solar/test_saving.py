"""Checkpoints that hold only what has changed."""

import random
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from solar_stream import Event, Store
from solar_stream.checkpoints import deltas, publishing
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.models.solar import load_chunk
from solar_stream.training.solar import saving
from solar_stream.training.solar.trainer import Trainer
from tests.support import shop
from tests.support.shop import best, opened, state_of

SETTINGS = shop.SMALL | {
    "model.chunks": 1,
    "model.buckets": 2_048,
    "training.negatives": 16,
    "training.replays": 3,
    "training.replay_capacity": 150,
    "training.checkpoint_events": 1,
    "training.title_share": 0.2,
    "ranker.examples": 0,
}


class Stream:
    """A trained store, whose one chunk goes on to learn an event at a time."""

    def __init__(self, store, node):
        self.store, self.node, self.series = store, node, node.model.chunks[0]
        self.trainer, self._rng = Trainer(node, [0], "cpu"), random.Random(0)

    def learn(self, *events, count=1):
        for _ in range(count):
            word = self._rng.randbytes(3).hex()
            self.store.add_products([{"id": word, "title": word[::-1]}])
            self.store.add_events(events or [Event(word, [word])])
            self.trainer.step(wait=0)
            assert self.trainer.checkpoint()
        return self.series.latest()

    def restart(self):
        self.trainer.close()
        self.trainer = Trainer(self.node, [0], "cpu")

    def state(self):
        return state_of(self.trainer.learners[0])

    def load(self, before=None):
        return load_chunk(self.series.latest(), 0, self.node.config, before)

    def close(self):
        self.trainer.close()


@pytest.fixture
def clock(monkeypatch):
    """It stands still, so that no test meets midnight by chance."""
    made = SimpleNamespace(now=time.time(), time=lambda: made.now)
    monkeypatch.setattr(publishing, "time", made)
    return made


@pytest.fixture
def stream(path, monkeypatch, clock):
    monkeypatch.setattr(deltas, "RADIX", 3)
    with Store.create(path, settings=SETTINGS) as store, opened(path) as node:
        store.add_products(shop.PRODUCTS)
        store.add_events(shop.EVENTS + [Event(f"item {n}", [f"sh{n % 5}"]) for n in range(200)])
        store.train(device="cpu")
        with closing(Stream(store, node)) as made:
            yield made


def served(net):
    """Each trained input row's weights, and the other layers, as floats."""
    rows = np.flatnonzero(net.inputs["signatures"])
    own, embedding = net.inputs[rows], np.concatenate([net.embedding, net.relearnt])
    return {
        "rows": rows,
        "signatures": own["signatures"],
        "embedding": embedding[own["place"]] * own["scale"][:, None],
        "output": net.output * net.output_scale[:, None],
        "output_bias": net.output_bias[:, None],
        "hidden_bias": net.hidden_bias[:, None],
    }


def flip(series, checkpoint, blob):
    with (series.storage.root / series.path(checkpoint.blobs[blob]["file"])).open("r+b") as file:
        file.write(b"\xff")


@pytest.mark.parametrize(
    ("number", "chain"), [(1, []), (15, range(14, 0, -1)), (16, []), (33, [32, 16]), (257, [256])]
)
def test_a_chain_stays_short(number, chain):
    made = deltas.Chain({})
    made.next = number
    assert made.earlier() == [*map(deltas.name_of, chain)]


def test_an_event_writes_a_small_part_of_a_checkpoint(stream):
    full, new = stream.series.latest(), stream.learn()
    assert set(new.blobs) - set(full.blobs) == {"delta-1"}
    assert len(new.content("delta-1")) < sum(len(full.content(b)) for b in full.blobs) / 10
    assert deltas.numbers_in(stream.learn(count=13)) == [9, 12, 13, 14]
    assert stream.store.verify() == []


def test_a_checkpoint_that_is_kept_for_days_keeps_no_chain(stream, clock):
    for _ in range(3):
        assert deltas.numbers_in(stream.learn(count=4))
        clock.now += 86_400
        assert not deltas.numbers_in(stream.learn())
    stream.learn(count=4)
    assert [len(deltas.numbers_in(each)) for each in stream.series.usable()] == [2, 1, 2, 0, 0]


def test_a_server_reads_only_what_is_new_and_follows_the_trainer(stream, monkeypatch):
    chunk, read, content = stream.load(), [], Checkpoint.content
    first = {name: array.copy() for name, array in served(chunk.net).items()}
    monkeypatch.setattr(Checkpoint, "content", lambda c, b: read.append(b) or content(c, b))
    for count, new in [(1, [1]), (1, [2]), (5, [3, 6, 7]), (3, [9, 10]), (1, [11])]:
        stream.learn(count=count)
        read.clear()
        held, chunk = chunk.net, stream.load(chunk)
        assert read == [*map(deltas.name_of, new)]
        assert held.embedding is chunk.net.embedding
        np.testing.assert_equal(served(chunk.net), served(stream.load().net))
    np.testing.assert_equal(served(chunk.full), first)
    own, now = stream.state(), served(chunk.net)
    order = np.argsort(own["rows"])
    np.testing.assert_equal(now["signatures"], own["signatures"][order])
    for name, weights in (("embedding", own["embedding"][order]), ("output", own["output"])):
        steps = np.abs(weights).max(axis=1) / 127
        error = np.sqrt(np.mean((now[name] - weights) ** 2, axis=1))
        assert (error <= np.maximum(steps, steps.mean())).all()


def test_after_a_crash_a_trainer_resumes_from_what_is_served(stream):
    for count in (1, 4, 9):
        stream.learn(count=count)
        before, net = stream.state(), served(stream.load().net)
        stream.restart()
        after = stream.state()
        for name in before.keys() - {n for n in before if n.startswith(("embedding", "output"))}:
            np.testing.assert_equal(after[name], before[name], name)
        np.testing.assert_allclose(after["output"], net["output"], atol=0.005)
        order = np.argsort(after["rows"])
        np.testing.assert_allclose(after["embedding"][order], net["embedding"], atol=0.02)
        np.testing.assert_allclose(after["output"], before["output"], atol=0.02)


def test_after_a_clean_stop_it_resumes_exactly(stream):
    for _ in range(2):
        stream.learn(count=2)
        assert stream.trainer.checkpoint(everything=True)
        assert "exact" in stream.series.latest().blobs
        before = stream.state()
        stream.restart()
        np.testing.assert_equal(stream.state(), before)
        assert not stream.trainer.checkpoint(everything=True)
    assert "exact" not in stream.learn().blobs


def test_a_full_one_is_written_now_and_then_and_the_one_before_is_kept(stream, monkeypatch):
    monkeypatch.setattr(saving, "_DELTAS_A_FULL", 0.08)
    fulls = [stream.learn().blobs["snapshot"]["file"] for _ in range(30)]
    assert 2 < len(set(fulls)) < 15
    while len(deltas.numbers_in(stream.learn())) < 2:
        pass
    kept = {each.blobs["snapshot"]["file"] for each in stream.series.usable()}
    assert 2 <= len(kept) <= 3
    folder = stream.series.storage.root / stream.series.folder
    named = set().union(*(each.files for each in stream.series.usable()))
    assert {file.name for file in folder.glob("*.safetensors")} == named


def test_a_damaged_delta_is_passed_over_and_learnt_again(stream, path):
    chunk = stream.load()
    stream.learn(count=3)
    flip(stream.series, stream.learn(), "delta-4")
    stream.restart()
    assert stream.trainer.learners[0].cursor.events == 323
    latest = stream.learn(*[Event("zebra crossing", ["te1"])] * 9)
    assert (latest.checked().cursor.events, deltas.numbers_in(latest)) == (333, [3, 4])
    np.testing.assert_equal(served(stream.load(chunk).net), served(stream.load().net))
    with Store(path) as store:
        assert best(store, "red shoes", "solar") == best(stream.store, "red shoes", "solar") != []


def test_a_server_drops_the_deltas_that_a_trainer_has_gone_back_on(stream):
    stream.learn(count=3)
    latest = stream.learn(Event("abandoned words", ["te1"]))
    chunk = stream.load()
    stream.store.rollback(query="abandoned words")
    stream.node.refresh(now=True)
    stream.restart()
    stream.series = stream.node.model.chunks[0]
    assert stream.learn().blobs["snapshot"] == latest.blobs["snapshot"]
    np.testing.assert_equal(served(stream.load(chunk).net), served(stream.load().net))
    assert not np.isin(served(chunk.net)["rows"], served(stream.load().net)["rows"]).all()


@pytest.mark.parametrize("lost", [True, False], ids=["deleted", "damaged"])
def test_a_running_trainer_replaces_a_full_checkpoint_that_is_of_no_use(stream, lost):
    first = stream.learn()
    if lost:
        stream.series.storage.delete(stream.series.path(first.blobs["network"]["file"]))
    else:
        flip(stream.series, first, "network")
    assert stream.learn(count=2).checked().files.isdisjoint(first.files)
