import msgpack
import pytest

from solar_stream import Event
from solar_stream.index.clicks.tally import DEEP, LOOKS, VOTES, WORTH, Tally, chances


def test_a_product_that_is_shown_and_passed_over_loses_ground(index):
    index.send([Event("q", [id_], shown=[id_]) for id_ in "ab"] * 10)
    assert index.answers("q") == pytest.approx({"a": 1, "b": 1})
    strengths = [index.send([Event("q", shown=["a"])] * 3).answers("q") for _ in range(2)]
    assert 1 > strengths[0]["a"] > strengths[1]["a"]
    assert index.send([Event("q", shown=["a"])] * 200).answers("q") == {"b": 1}
    assert index.column("q", VOTES) == pytest.approx({"a": 10, "b": 10})


def test_a_choice_far_down_the_page_outweighs_more_at_its_top(index):
    shown = list("abcdefghij")
    index.send([Event("q", ["a"], shown=shown)] * 6 + [Event("q", ["j"], shown=shown)] * 5)
    looks, answers = index.column("q", LOOKS), index.answers("q")
    assert index.column("q", DEEP) == pytest.approx({"j": 5})
    assert looks["a"] == pytest.approx(11)
    assert looks["j"] < looks["a"] / 2
    assert answers["j"] == 1 > answers.get("a", 0)


def test_carts_and_purchases_are_worth_more_but_are_one_vote_each(index):
    index.send(Event("q", [action], action=action) for action in ("click", "cart", "purchase"))
    worth, answers = index.column("q", WORTH), index.answers("q")
    assert worth["purchase"] > worth["cart"] > worth["click"] == 1
    assert answers["purchase"] > answers["cart"] > answers["click"]
    assert set(index.column("q", VOTES).values()) == {1}


def test_without_pages_an_answer_is_as_strong_as_its_share_of_the_clicks(index):
    index.send([Event("q", ["a"], weight=8), Event("q", ["b"]), Event("q", ["b"])])
    assert index.answers("q") == pytest.approx({"a": 1, "b": 0.25})


def test_a_page_with_no_choice_has_no_answer(index):
    index.send([Event("q", shown=["a", "b"]), Event("nothing found", shown=[])])
    assert index.answers("q") == index.ask("counts", "q") == index.answers("nothing found") == {}


@pytest.mark.parametrize(("unplaced", "expected"), [(0, 15), (2, 57.5), (4, 100)])
def test_votes_with_no_page_are_set_against_all_of_the_shoppers(unplaced, expected):
    assert chances(votes=4, looks=10, unplaced=unplaced, shoppers=100, pageless=5) == expected


def test_a_newcomer_gets_into_a_full_query(index):
    index.send(Event("q", [f"old {n}"], weight=2) for n in range(300))
    size = len(index.column("q", VOTES))
    votes = index.send([Event("q", ["new"])] * 3).column("q", VOTES)
    assert (votes["new"], len(votes)) == (3, size)
    assert size < 300


@pytest.mark.parametrize("key", ["shown", "products"])
def test_one_long_event_does_not_push_out_what_many_have_chosen(index, key):
    index.send([Event("q", ["best"], shown=["best"])] * 20)
    sizes = set()
    for page in range(4):
        index.send([Event("q", **{key: [f"{page}-{n}" for n in range(300)]})])
        sizes.add(len(index.ask("tally", "q").counts))
    assert index.column("q", VOTES).get("best") == 20
    assert max(sizes) < 400


def test_a_row_of_format_1_keeps_its_counts_as_answers():
    tally = Tally.unpack(msgpack.packb([5.0, {"a": 4.0, "b": 1.0}]))
    assert (tally.time, tally.answers()) == (5, pytest.approx({"a": 1, "b": 0.25}))
    assert Tally.unpack(tally.pack()) == tally
