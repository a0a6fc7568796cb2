import random
from contextlib import closing

import numpy as np
import pytest
import torch

from solar_stream import Event, Product, Store
from solar_stream.index.clicks import tally
from solar_stream.kernels import evidence
from solar_stream.kernels.ranker import HIDDEN, Weights
from solar_stream.kernels.ranker import scores as kernel
from solar_stream.search import ranker
from solar_stream.search.features import FEATURES, FIXED, MARKS, OF_OPTIONAL
from solar_stream.search.loader import ModelLoader
from solar_stream.training import catch_up
from solar_stream.training.builder import Builder
from solar_stream.training.ranker import fit, selection
from solar_stream.training.ranker.fit import Example
from solar_stream.training.ranker.follower import RankerFollower
from solar_stream.training.ranker.learner import RankerLearner
from solar_stream.training.solar.trainer import Trainer
from solar_stream.util.progress import silent
from tests.support import shop
from tests.support.shop import opened, top

EXACT, NEW = MARKS
SETTINGS = shop.SMALL | {"training.replays": 4, "training.checkpoint_seconds": 600}


def scores(rows, weights, clicks=None, boost=0.0):
    clicks = np.zeros((len(rows), evidence.WIDTH), np.float32) if clicks is None else clicks
    values = rows.T.astype(np.float32, order="C")
    return kernel(values, Weights(*weights), MARKS, boost, clicks)


def random_rows(seed):
    rows = np.random.default_rng(seed).normal(size=(30, len(FEATURES))).astype(np.float32)
    rows[:, EXACT] = 0
    return rows


def test_the_kernel_equals_the_torch_model_which_starts_at_the_blend():
    rows, generator = random_rows(0), torch.Generator().manual_seed(0)
    model = fit.Model(torch.rand(len(FEATURES)), torch.rand(len(FEATURES)) + 0.5, generator)

    def both():
        with torch.no_grad():
            weights = [tensor.detach().numpy().copy() for tensor in model.weights()]
            expected = model(torch.from_numpy(rows)[None], torch.zeros(1, 30))[0]
        np.testing.assert_allclose(scores(rows, weights), expected, atol=1e-3)
        return expected

    start = both()
    np.testing.assert_allclose(scores(rows, ranker.UNFITTED), start, atol=1e-4)
    assert np.ptp(start.numpy() - rows @ FIXED) < 1e-4
    for parameter in model.parameters():
        parameter.data.normal_(generator=generator)
    assert not np.allclose(both(), start, atol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_an_exact_title_wins_whatever_was_learnt_and_five_clicks_win_over_that(seed):
    rng, rows = np.random.default_rng(seed), random_rows(seed)
    counts = np.zeros((len(rows), tally.WIDTH), np.float32)
    counts[0, [tally.VOTES, tally.WORTH, tally.UNPLACED]] = 5
    shapes = len(FEATURES), (len(FEATURES), HIDDEN), HIDDEN, HIDDEN
    weights = [rng.normal(0, 9, shape).astype(np.float32) for shape in shapes]
    rows[1, EXACT] = 1
    assert scores(rows, weights).argmax() == 1
    assert scores(rows, weights, evidence.weighed(counts, 5.0, 5.0, 1.0)[:-1]).argmax() == 0


@pytest.mark.parametrize(("boost", "lifts"), [(1.0, [0.325, 1, 0]), (3.0, [2.325, 3, 0])])
def test_a_boost_lifts_a_new_product_less_near_the_top(boost, lifts):
    rows = np.zeros((4, len(FEATURES)), np.float32)
    rows[:, FEATURES.index("lexical")], rows[1:3, NEW] = np.array([8, 7.5, 3, 2]) / 8, 1
    gains = scores(rows, ranker.UNFITTED, boost=boost) - scores(rows, ranker.UNFITTED)
    np.testing.assert_allclose(gains[1:] - gains[0], lifts, atol=1e-4)


def accessories(count, seed=0):
    """Shoppers who name a device want its charger, never the device that their words match."""
    rng = random.Random(seed)
    names = [
        f"{a}{b}"
        for a in ("zor", "mil", "tak", "vex", "qua", "bry")
        for b in ("on", "ix", "ule", "ath")
    ]
    products = [Product(f"d-{n}", f"{n} device") for n in names] + [
        Product(f"c-{n}", "Plug") for n in names
    ]
    chosen = rng.choices(names, k=count)
    return products, [
        Event(f"{name} device {rng.randrange(10**6)}", [f"c-{name}"]) for name in chosen
    ]


def precision(store):
    return store.evaluate(accessories(100, seed=1)[1], at=[1]).metrics["P@1"]


def test_train_fits_a_ranker_that_overrules_the_blend(tmp_path):
    products, events = accessories(1_500)
    found = []
    for examples in (0, 4_000):
        with Store.create(
            tmp_path / str(examples), settings=SETTINGS | {"ranker.examples": examples}
        ) as store:
            store.add_products(products)
            store.add_events(events)
            store.train(device="cpu")
            assert {(c.events_learnt, c.lag) for c in store.status().chunks} == {(1_500, 0)}
            found.append(precision(store))
    assert found[0] + 0.3 < found[1] > 0.9


def random_clicks(start, count):
    """Nothing predicts these but a leak. Each query has every product among its candidates."""
    rng = random.Random(start)
    return [
        Event(f"item {rng.randrange(10**9)}", [rng.choice(shop.PRODUCTS).id]) for _ in range(count)
    ]


def check_no_leak(examples, features=("solar", "log popularity", "log queries")):
    assert len(examples) > 100
    for column in map(FEATURES.index, features):
        assert all(np.ptp(example.rows[:, column]) for example in examples)
        assert np.mean([each.answers[each.rows[:, column].argmax()] for each in examples]) < 0.12


@pytest.mark.parametrize("built_first", [False, True])
@pytest.mark.slow
def test_train_shows_the_ranker_no_answer(store, path, built_first):
    store.enable(["tree", "elias"])
    store.add_products(shop.PRODUCTS)
    store.add_events(random_clicks(0, 800) * 2)  # Both events of a query must be held out.
    with opened(path) as node:
        if built_first:
            Builder(node, node.log.end("events"), "cpu", silent).publish(["tree"], wait=False)
        store.train(device="cpu")
        check_no_leak(RankerLearner(node).window.examples, ["solar", "tree margin", "elias margin"])
    # They can learn these by heart, so a leak would have shown.
    for name in ("solar", "tree", "elias"):
        assert store.evaluate(random_clicks(0, 800), at=[1], matchers=[name]).metrics["P@1"] > 0.5


def example_of(rows, clicked, number):
    seen, new = np.ones(len(rows), np.float16), np.zeros(len(rows), np.bool_)
    return Example(rows, clicked.astype(np.float16), seen, new, checks=number % 3 == 0)


def test_a_network_that_fails_its_check_does_not_serve():
    """SOLAR's score gives the answer away where it is fitted, and misleads where it is checked."""
    examples = []
    for number in range(150):
        rows, clicked = np.zeros((10, len(FEATURES)), np.float16), np.arange(10) == number % 10
        rows[:, FEATURES.index("lexical")] = clicked / 100
        rows[:, FEATURES.index("solar")] = clicked if number % 3 else ~clicked
        examples.append(example_of(rows, clicked, number))
    weights, check = selection.choose(examples, ranker.UNFITTED, len(examples))
    assert weights.direct is ranker.UNFITTED.direct
    assert check.serving == check.previous == check.words == pytest.approx(1)
    misled = fit.fit([each for each in examples if not each.checks])
    _, check = selection.choose(examples, misled, 0)
    assert check.previous < 0.5 < check.words <= check.serving


@pytest.mark.parametrize(
    ("fresh", "misleading", "replaced"), [(1_000, 2, True), (999, 2, False), (1_000, 90, False)]
)
def test_a_well_fed_network_replaces_a_bolder_blend_unless_clearly_worse(
    fresh, misleading, replaced
):
    """SOLAR's liking is always right. Popularity is louder, and misleads in some of the checks."""
    examples = []
    for number in range(1_000):
        rows, clicked = np.zeros((10, len(FEATURES)), np.float16), np.arange(10) == number % 10
        misled = number % 3 == 0 and number < 3 * misleading
        rows[:, FEATURES.index("lexical")] = np.roll(clicked, 1) / 1e4
        rows[:, FEATURES.index("solar liking")] = clicked / 1e3
        rows[:, FEATURES.index("log popularity")] = np.roll(clicked, misled)
        examples.append(example_of(rows, clicked, number))
    weights, check = selection.choose(examples, selection._BOLDER[0], fresh)
    assert bool(len(weights.hidden)) == replaced
    assert (check.serving < check.previous) == replaced


@pytest.mark.parametrize(("with_tree", "used"), [(150, False), (300, True)])
def test_a_build_gets_weights_of_its_own_once_most_examples_have_it(with_tree, used):
    """The tree's margin gives the answer away, and the lexical score hints at it."""
    rng, tree, examples = np.random.default_rng(0), OF_OPTIONAL["tree"], []
    for number in range(400):
        rows, clicked = np.zeros((10, tree.stop), np.float16), np.arange(10) == number % 10
        rows[:, FEATURES.index("lexical")] = clicked + rng.normal(0, 0.4, 10)
        rows[:, tree.start], rows[:, FEATURES.index("tree margin")] = 1, clicked
        rows = rows if number < with_tree else rows[:, : tree.start]
        examples.append(example_of(rows, clicked, number))
    fitted, _ = selection.choose_each(fit.widened(examples), {}, len(examples))

    def right(some, builds):
        weights = ranker.weights_for(fitted, builds)
        return np.mean([each.answers[scores(each.rows, weights).argmax()] for each in some])

    assert list(fitted) == [("tree",)] * used + [()]
    assert (right(examples[:150], {"tree", "elias"}) == 1) == used
    assert 0.7 < right(examples[300:], set()) < 1


def test_the_worker_shows_the_ranker_no_answer_and_resumes(store, path, monkeypatch):
    # Or a quick round would not see the last one's checkpoint.
    monkeypatch.setattr(ModelLoader, "poll", ModelLoader.refresh)
    store.add_products(shop.PRODUCTS)
    with (
        opened(path) as node,
        closing(Trainer(node, range(4), "cpu")) as trainer,
        closing(RankerFollower(node)) as follower,
    ):
        for start in range(4):
            store.add_events(random_clicks(start, 100))
            assert not follower.step()  # It waits for the click index, which the trainers move.
            while trainer.step(wait=0) or trainer.learners[0].replays_pending:
                pass
            trainer.checkpoint(everything=True)  # The trainers get there first.
            while follower.step():
                pass
        check_no_leak(follower.learner.window.examples)
        assert follower.checkpoint(everything=True)
        with closing(RankerFollower(node)) as resumed:
            assert not resumed.step()
            assert len(resumed.learner.window.examples) == store.status().ranker_examples > 100


def test_a_checkpoint_writes_only_the_new_examples(path):
    def example(n):
        ones = np.ones(2, np.float16)
        return fit.Example(np.full((2, len(FEATURES)), n, np.float16), ones, ones, ones < 0, True)

    with Store.create(path, settings=shop.SMALL | {"ranker.examples": 300}), opened(path) as node:
        files = frozenset()
        for start, end, written in [(0, 290, 3), (290, 300, 1), (300, 390, 2), (390, 700, 3)]:
            learner = RankerLearner(node)
            for n in range(start, end):
                learner.window.add(example(n))
            learner.publish()
            before, files = files, node.model.ranker.latest().files
            assert sum("window" in name for name in files - before) == written
            kept = [each.rows[0, 0] for each in RankerLearner(node).window.examples]
            assert kept == [*range(end)][-300:]


@pytest.mark.parametrize("by_worker", [False, True])
def test_held_out_events_survive_a_crash(path, monkeypatch, by_worker):
    products, events = accessories(700)
    with Store.create(path, settings=SETTINGS) as store:
        store.add_products(products)
        store.add_events(events)
        with monkeypatch.context() as patch:
            patch.setattr(catch_up, "RankerLearner", None)
            with pytest.raises(TypeError):
                store.train(device="cpu")
        chunk = store.status().chunks[0]
        assert (chunk.events_learnt + chunk.lag, chunk.lag > 100) == (700, True)
        if by_worker:
            with opened(path) as node, closing(Trainer(node, range(4), "cpu")) as trainer:
                trainer.step(wait=0)
                trainer.checkpoint(everything=True)
        else:
            store.train(device="cpu")
        status = store.status()
        assert {(c.events_learnt, c.lag) for c in status.chunks} == {(700, 0)}
        assert bool(status.ranker_examples) != by_worker
        assert store.verify() == []


def test_a_new_product_is_found_by_its_title_on_the_first_search(trained):
    trained.add_products([Product("new", "Red Zephyr kite")])
    assert top(trained.search("zephyr kite", 1)) == ["new"]
    trained.remove_products(["new"])
    assert "new" not in top(trained.search("zephyr kite"))


def test_a_blend_that_trusts_solar_does_not_bury_a_new_product(path, monkeypatch):
    """SOLAR likes every old kettle, and the new one has only the better words."""
    boldest = selection._BOLDER[-1], selection.Check(0, 0, 0, 0)
    monkeypatch.setattr(selection, "choose", lambda *_: boldest)
    kettles = [Product(f"k{n}", f"Steel kettle {n}") for n in range(12)]
    with Store.create(path, settings=SETTINGS | {"training.replays": 30}) as store:
        store.add_products([*kettles, *shop.PRODUCTS])
        ids = [kettle.id for kettle in kettles]
        store.add_events([*shop.EVENTS, *(Event(f"kettle {n}x", ids) for n in range(300))])
        store.train(device="cpu")
        assert store.status().ranker_examples
        store.add_products([Product("new", "Large copper kettle"), Product("tent", "Large tent")])
        assert "new" in top(store.search("copper kettle", 3))
        assert set(top(store.search("kettle", 12))) == set(ids)
