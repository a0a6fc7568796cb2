import random

import pytest

from solar_stream import Event
from solar_stream.index.clicks.calendar import Calendar
from tests.support.clicks import DAY, THEN


def daily(start, days):
    return [Event("other", ["z"], time=THEN + n * DAY) for n in range(start, start + days + 1)]


def test_counts_halve_in_a_half_life_of_traffic_and_idle_time_decays_nothing(make_index):
    index = make_index(half_life_days=30).send([Event("q", ["a"], weight=8, time=THEN)])
    assert index.send(daily(0, 30)).ask("counts", "q") == pytest.approx({"a": 4})
    assert index.send(daily(1_000, 0)).ask("counts", "q") == pytest.approx({"a": 4})
    assert index.send(daily(1_000, 30)).ask("counts", "q") == pytest.approx({"a": 2})


def test_an_event_with_no_weight_does_not_move_the_clock(index):
    index.send([Event("q", ["a"]), Event("q", ["a"], weight=0, time=THEN + DAY)])
    assert index.ask("clock") == THEN


def test_times_may_come_in_any_order_and_fill_a_gap():
    times = [*range(10), *range(50, 60), *range(200, 210)]
    random.Random(0).shuffle(times)
    calendar = Calendar([], half_life=100)
    for time in times:
        calendar.add([time])
    assert (calendar.spans, calendar.now) == ([[0, 9], [50, 59], [200, 209]], 209)
    assert calendar.decay(-5, 999) == pytest.approx(0.5**0.27)
    assert calendar.decay(20, 40) == calendar.decay(209, 0) == 1
    calendar.add(range(60, 200))
    assert calendar.decay(50, 150) == pytest.approx(0.5)


def test_it_is_bounded_and_keeps_the_newest_gaps():
    calendar = Calendar([], half_life=1)
    calendar.add(range(5_000))
    assert len(calendar.spans) < 2_000
    assert calendar.decay(4_900, 4_999) == 1


def test_the_clock_of_format_1_goes_on(index):
    with index.db.write() as txn:
        index.db.put(txn, "clock", THEN)
    calendar = index.send(daily(1_000, 0)).ask("calendar")
    assert calendar.decay(THEN - calendar.half_life, calendar.now) == pytest.approx(0.5)
