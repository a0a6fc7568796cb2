from dataclasses import astuple

import numpy as np
import pytest

from solar_stream import Event
from solar_stream.index.clicks import PRODUCTS
from solar_stream.index.clicks.counting import SEARCH_SECONDS, USER_SECONDS
from solar_stream.index.clicks.products import History
from solar_stream.index.clicks.tally import Tally
from tests.support.clicks import THEN, traffic


def numbers(index):
    found = {"positions": np.ravel(index.ask("positions").to_record()).tolist()}
    for key, packed in index.rows("queries").items():
        tally = Tally.unpack(packed)
        found[key] = [tally.time - THEN, *tally.first, tally.shoppers, tally.unplaced]
        found |= {(key, id_): counts for id_, counts in tally.counts.items()}
    for key, packed in index.rows(PRODUCTS).items():
        found[key] = astuple(History.unpack(packed))[:-1]
    return found


@pytest.mark.parametrize("batch", [1, 7])
def test_the_same_events_give_the_same_counts_in_any_batches(make_index, batch):
    """To within rounding, as counts are stored as float32 after each batch."""
    whole, parts = make_index().send(traffic(100)), make_index().send(traffic(100), batch=batch)
    expected = numbers(whole)
    assert len(expected) > 50
    assert numbers(parts) == {key: pytest.approx(e, abs=1e-3) for key, e in expected.items()}
    for table in ("leads", "sample"):
        assert parts.rows(table) == whole.rows(table)


def test_every_table_is_bounded(make_index):
    index = make_index(queries=30, products=20, searches=10).send(
        (
            Event(f"q{n}", [f"p{n}"], shown=[f"p{n}"], user=f"u{n}", search_id=f"s{n}")
            for n in range(400)
        ),
        batch=90,
    )
    sizes = {name: len(index.rows(name)) for name in index.db.tables.keys() - {"sample"}}
    expected = {"queries": 30, PRODUCTS: 20, "leads": 20, "rejected": 0, "tombstones": 0}
    expected |= {"days": 30, "variants": 30, "askers": 30, "popular": 0}
    assert sizes == expected | dict.fromkeys(["searches", "parts", "users"], 10)


def test_no_row_grows_without_bound(index):
    def sizes_after(start):
        names = (f"p{n:04}" for n in range(start, start + 300))
        index.send(Event("q", [id_], shown=[id_], user="bot") for id_ in names)
        return [max(map(len, index.rows(name).values())) for name in ("queries", "parts")]

    assert sizes_after(0) == sizes_after(300)


def test_searches_and_users_are_forgotten_in_time(index):
    def kept_after(seconds):
        index.send([Event("later", ["a"])], at=THEN + seconds)
        return [len(index.rows(name)) for name in ("searches", "parts", "users")]

    index.send([Event("q", ["a"], user="ann", search_id="s")])
    assert kept_after(SEARCH_SECONDS - 1) == [1, 1, 1]
    assert kept_after(SEARCH_SECONDS + 1) == [0, 1, 1]
    assert kept_after(USER_SECONDS + 1) == [0, 0, 0]
    assert index.ask("counts", "q") == pytest.approx({"a": 1})
