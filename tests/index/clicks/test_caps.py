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
