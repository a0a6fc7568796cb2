import pytest

from solar_stream import Event
from tests.support.clicks import DAY, THEN

HONEST = [Event(f"honest {n}", [f"p{n}"], user=f"user {n}") for n in range(300)]
FLOODS = {
    "product": [Event(f"flood {n}", ["junk"]) for n in range(500)],
    "user": [Event(f"flood {n}", [f"junk {n}"], user="bot") for n in range(500)],
}


def answered(index, events):
    return [event for event in events if index.answers(event.query)]


@pytest.mark.parametrize("kind", FLOODS)
def test_the_models_learn_little_of_a_flood_and_it_is_noticed(index, kind):
    assert index.send(HONEST).ask("floods", THEN) == []
    index.send(FLOODS[kind])
    assert len(answered(index, FLOODS[kind])) < 100
    assert answered(index, HONEST) == HONEST
    assert [flood.kind for flood in index.ask("floods", THEN)] == [kind]
    assert index.ask("floods", THEN + 7 * DAY) == []


def test_a_pair_that_was_past_a_cap_is_learnt_once_another_shopper_agrees(index):
    index.send(HONEST + FLOODS["product"])
    last = next(each for each in FLOODS["product"][::-1] if not index.answers(each.query))
    assert index.send([last]).answers(last.query) == {"junk": 1}


@pytest.mark.parametrize("by", ["product", "user"])
def test_a_sorted_file_is_no_flood(index, by):
    events = [
        Event(f"query {run} {n}", [f"p{run}"] if by == "product" else [f"p{run} {n}"], user=user)
        for run in range(30)
        for n in range(40)
        for user in [f"u{run}" if by == "user" else None]
    ]
    index.send(HONEST + events)
    assert len(answered(index, events)) > 0.9 * len(events)
    assert index.ask("floods", THEN) == []


def test_a_product_that_was_always_popular_keeps_its_share(index):
    events = [Event(f"query {n}", [f"p{n}" if n % 5 else "staple"]) for n in range(2_000)]
    assert len(answered(index.send(events), events[::5])) > 0.8 * len(events[::5])
