import random

import pytest

from solar_stream import Event
from solar_stream.index.clicks.positions import RANKS, Positions, places

APPEALS = {"a": 0.6, "b": 0.4, "c": 0.3, "d": 0.2}


def pages(looks, count, *, stop=False):
    """Pages in random order. With `stop`, a shopper leaves after the first choice."""
    rng = random.Random(0)
    for _ in range(count):
        shown = rng.sample(list(APPEALS), len(looks))
        rates = (look * APPEALS[id_] for id_, look in zip(shown, looks, strict=True))
        chosen = [id_ for id_, rate in zip(shown, rates, strict=True) if rng.random() < rate]
        yield Event("q", chosen[:1] if stop else chosen, shown=shown)


def test_a_place_is_a_rank_and_whether_something_above_it_was_chosen():
    assert places("abcd", {"b", "c"}) == [0, 1, RANKS + 2, RANKS + 3]
    assert max(places(range(500), {0})) == 2 * RANKS - 1


def test_before_any_data_the_look_falls_with_the_rank():
    looks = list(map(Positions(None).look, range(RANKS)))
    assert looks == sorted(looks, reverse=True)
    assert looks[0] == 1 > looks[1] > looks[-1] > 0


@pytest.mark.parametrize("looks", [[1, 0.9, 0.8, 0.7], [1, 0.3, 0.6, 0.1]])
def test_it_recovers_the_rates_at_which_shoppers_look(index, looks):
    model = index.send(pages(looks, 4_000)).ask("positions")
    assert list(map(model.look, range(4))) == pytest.approx(looks, abs=0.12)
    assert [model.look(RANKS + n) for n in (1, 2, 3)] == pytest.approx(looks[1:], abs=0.12)


def test_it_learns_that_shoppers_stop_at_their_first_choice(index):
    model = index.send(pages([1, 1, 1], 1_500, stop=True)).ask("positions")
    assert min(model.look(1), model.look(2)) > 0.8
    assert max(model.look(RANKS + 1), model.look(RANKS + 2)) < 0.2


def test_a_user_who_repeats_a_query_teaches_it_nothing(index):
    index.send(pages([1, 0.5, 0.2], 50))
    bot = Event("q", ["c"], shown=["a", "b", "c"], user="bot")
    after_one = index.send([bot]).ask("positions").to_record()
    assert index.send([bot] * 50).ask("positions").to_record() == after_one
