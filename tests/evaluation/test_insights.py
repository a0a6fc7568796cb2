import time
from random import Random

import pytest

from solar_stream import Event, Figures, InputError, Product
from tests.support.shop import count_clicks, top

PAGE = {"shown": ["a", "b"]}


def names(figures):
    return [each.name for each in figures]


def test_the_figures_of_a_period(store, path, cli):
    store.add_events(
        [
            Event(search_id="1", products=["a"], action="purchase"),  # Before its page.
            Event("Lamp", search_id="1", **PAGE),
            Event("Lamp", search_id="1", **PAGE),  # A page may be logged twice.
            Event(search_id="1", products=["a"]),
            Event("lamps", ["b"], action="cart", **PAGE),
            Event("lamp", **PAGE),
            Event("lamp", later_page=True, **PAGE),
            Event("lamp", ["a"]),
            Event("kettle", weight=2, **PAGE),
            Event("sofa", matches=0, **PAGE),
            Event("bed", shown=[], weight=2),
            Event("sledge", time=time.time() - 40 * 86_400, **PAGE),
        ]
    )
    assert "must still be counted" in cli.run("insights").stderr
    count_clicks(path)
    found = store.insights()
    assert found.overall == Figures("", 9, 8, 3 / 8, 2 / 8, 2 / 8, 1 / 8)
    assert found.top_queries[0] == Figures("Lamp", 4, 3, 0, 2 / 3, 2 / 3, 1 / 3)
    assert (names(found.no_match), names(found.no_click)) == (["bed", "sofa"], ["kettle"])
    assert names(found.days) == [found.until]
    earlier = cli.json("insights", "--since=50d", "--until=2d")
    assert [each["name"] for each in earlier["top_queries"]] == ["sledge"]
    with pytest.raises(InputError, match="start before"):
        store.insights(since="2026-02-01", until="2026-01-01")


def test_what_is_rolled_back_or_forgotten_is_gone(store, path):
    store.add_events([Event(f"{user}'s secret", user=user, **PAGE) for user in ("ann", "bo", "cy")])
    count_clicks(path)
    store.rollback(user="ann")
    store.forget("bo")
    count_clicks(path)
    assert names(store.insights().top_queries) == ["cy's secret"]


def test_intervals_compare_users_and_not_searches(store, path):
    """Some users always click, and the others never. Only B has more of the first kind."""
    rng, same = Random(1), [f"A{n}" for n in range(12)]
    rates = dict.fromkeys(["control", *same], 0.3) | {"B": 0.7, "few": 1}
    store.add_events(
        Event("lamp", ["a"] * clicks, user=f"{name} {user}", variant=name, **PAGE)
        for name, rate in rates.items()
        for user in range(5 if name == "few" else 100)
        for clicks in [rng.random() < rate] * 8
    )
    count_clicks(path)
    found = {each.variant: each for each in store.insights().differences if each.rate == "click"}
    assert 0 < found["B"].low < 0.4 < found["B"].high < 0.7
    assert sum(found[name].low < 0 < found[name].high for name in same) >= 11
    assert (found["few"].low, found["few"].high) == (-1, 1)


def test_a_listing_is_ordered_by_what_shoppers_choose_there(store, path):
    fields = {"category": "Toys", "price": 5}
    store.add_products(Product(str(n), f"Toy {n}", fields) for n in range(30))
    store.add_events([Event(f"gift {n}", ["7"]) for n in range(4)])
    count_clicks(path)
    assert top(store.browse(1, where="category:Toys")) == ["7"]
    liked = top(store.browse(where="category:Toys"))[8]
    for user in map(str, range(12)):
        page = store.browse(where="category:toys AND price < 9", track=True, user=user)
        store.add_events([Event(search_id=page.search_id, products=[liked], user=user)])
    store.train(device="cpu")
    assert top(store.browse(1, filters={"category": "Toys"})) == [liked]
    assert top(store.browse(1)) == ["7"]
    assert store.search("browse toys", matchers=["solar", "clicks"]).total == 0
    found = store.insights()
    assert (names(found.listings), len(found.top_queries)) == (["toys"], 4)
    assert (store.search(" ").hits, "use browse" in store.search(" ").notice) == ([], True)
