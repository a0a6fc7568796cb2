from dataclasses import replace
from itertools import permutations

import pytest

from solar_stream import Event, SparseVector
from solar_stream.index.clicks.tally import LOOKS, UNPLACED, VOTES, WORTH
from solar_stream.records import ACTIONS
from tests.support.clicks import DAY, THEN

PAGE = Event("q", shown=["a", "b", "c"], search_id="s")
CLICK = Event(products=["b"], search_id="s")


def counts(index, query="q"):
    tally = index.ask("tally", query)
    return [tally.shoppers, tally.unplaced, *(n for id_ in "abc" for n in tally.counts[id_])]


@pytest.mark.parametrize("batch", [1, 9])
@pytest.mark.parametrize("user", [None, "ann"])
def test_a_searchs_events_count_as_one_in_any_order(make_index, user, batch):
    whole = Event("q", ["b"], shown=PAGE.shown, action="cart", user=user)
    expected = counts(make_index().send([whole]))
    for events in permutations([replace(PAGE, user=user), CLICK, replace(CLICK, action="cart")]):
        index = make_index().send(events, batch=batch)
        assert counts(index) == pytest.approx(expected)
        assert index.ask("query_of", CLICK) == "q"
        assert list(index.totals()[1].values()) == [1]


def test_a_click_counts_for_nothing_until_its_page_has_come(index):
    index.send([CLICK])
    assert (index.ask("queries"), index.ask("query_of", CLICK)) == (0, "")
    assert index.send([PAGE]).ask("counts", "q") == {"b": 1}


def test_a_click_that_has_its_query_counts_at_once_and_is_placed_later(index):
    assert index.send([replace(CLICK, query="q")]).column("q", UNPLACED) == {"b": 1}
    assert index.send([PAGE]).column("q", UNPLACED) == {}
    assert (index.column("q", VOTES), index.ask("tally", "q").shoppers) == ({"b": 1}, 1)


def test_a_repeated_page_or_click_counts_once(index):
    once = counts(index.send([PAGE, CLICK]))
    index.send([PAGE, CLICK, CLICK, replace(PAGE, shown=["c", "z"])])
    assert counts(index) == pytest.approx(once)
    assert "z" not in index.column("q", LOOKS)


@pytest.mark.parametrize("order", [1, -1])
def test_an_id_alone_cannot_choose_what_was_not_on_the_page(index, order):
    index.send([PAGE, replace(CLICK, products=["b", "junk"])][::order])
    assert index.column("q", VOTES) == {"b": 1}


def test_an_id_that_is_used_again_for_another_query_leaves_the_first_alone(index):
    index.send([PAGE, CLICK, Event("other", ["a"], search_id="s")])
    assert (index.ask("counts", "q"), index.ask("counts", "other")) == ({"b": 1}, {"a": 1})


def test_a_click_finds_a_page_whose_query_is_a_vector(index):
    query = SparseVector([3, 7], [1, 0.5])
    index.send([replace(PAGE, query=query), CLICK], batch=1)
    assert index.ask("counts", query) == {"b": 1}


def test_a_late_click_takes_back_only_what_is_left_of_its_page(make_index):
    others = [Event("q", ["a"], shown=["a"], time=THEN + n * DAY / 2) for n in range(1, 9)]
    page, click = replace(PAGE, shown=["b"], time=THEN), replace(CLICK, time=THEN)
    early, late = (
        make_index(half_life_days=20).send(events, batch=3)
        for events in ([page, click, *others], [page, *others, click])
    )
    assert late.column("q", VOTES)["b"] < 0.9
    for column in (VOTES, LOOKS):
        assert late.column("q", column) == pytest.approx(early.column("q", column), rel=0.02)


@pytest.mark.parametrize("shown", [None, ["junk"]])
@pytest.mark.parametrize(("weight", "times"), [(1e6, 1), (1, 200), (1e6, 200)])
def test_a_user_is_one_shopper_whatever_they_send(index, weight, times, shown):
    bot = Event("q", ["junk"], weight=weight, shown=shown, user="bot", action="purchase")
    honest = [Event("q", ["a"], user=f"user {n}") for n in range(10)]
    index.send(honest + [bot] * times, batch=64)
    assert index.column("q", VOTES) == pytest.approx({"a": 10, "junk": 1})
    assert index.column("q", WORTH)["junk"] == pytest.approx(ACTIONS["purchase"])
    assert index.ask("tally", "q").shoppers == pytest.approx(11)


def test_a_user_who_comes_back_counts_with_their_mean(index):
    chose, passed = Event("q", ["a"], shown=["a"], user="ann"), Event("q", shown=["a"], user="ann")
    index.send([chose, passed, passed, passed])
    assert (index.column("q", VOTES), index.column("q", LOOKS)) == ({"a": 0.25}, {"a": 1})


def test_a_choice_counts_however_much_the_user_has_scrolled_past(index):
    pages = [[f"{page}-{n}" for n in range(50)] for page in range(6)]
    index.send(Event("q", shown=page, user="ann") for page in pages)
    index.send([Event("q", ["a"], shown=["b", "a"], user="ann")])
    assert index.column("q", VOTES) == {"a": 1}


def test_events_with_no_user_count_in_full(index):
    assert index.send([Event("q", ["a"], weight=7)] * 3).column("q", VOTES) == {"a": 21}
