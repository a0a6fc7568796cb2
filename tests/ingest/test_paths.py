"""Values inside objects, and the weights of fields."""

import pytest

from solar_stream import InputError, Product, Range
from tests.support.shop import top

SIZES = [{"size": 38, "colour": "Green", "cost": 5}, {"size": 44, "colour": "navy", "cost": 6}]


@pytest.fixture
def shop(store):
    store.add_products(
        [
            Product("a", "Sweater", {"options": SIZES, "maker": {"name": "Alder", "secret": "x1"}}),
            Product(
                "b", "Sweater", {"options": SIZES[1:], "maker": {"name": "Birch", "eco": True}}
            ),
        ]
    )
    return store


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"options.colour": "green"}, "a"),
        ({"options.colour": ["green", "navy"]}, "ab"),
        ({"options.size": Range(lt=40)}, "a"),
        ({"options.size": "44"}, "ab"),
        ({"maker.eco": "true"}, "b"),
    ],
)
def test_a_filter_takes_a_path(shop, filters, expected):
    assert sorted(top(shop.search("sweater", filters=filters))) == list(expected)


def test_a_mistyped_path_is_an_error(shop):
    with pytest.raises(InputError, match=r"Did you mean 'options\.colour'"):
        shop.search("sweater", filters={"options.color": "green"})
    with pytest.raises(InputError, match=r"holds objects.* such as 'maker\.eco'"):
        shop.search("sweater", filters={"maker": "Alder"})


def test_text_and_sizes_are_searched_but_not_keys_or_other_numbers(shop):
    found = [top(shop.search(query, strict=True)) for query in ("green", "38", "colour", "5")]
    assert found == [["a"], ["a"], [], []]


def test_indexes_follow_a_change_within_an_object(shop):
    shop.update_products([{"id": "a", "options": [{"colour": "red"}]}])
    assert shop.search("sweater", filters={"options.colour": "green"}).hits == []
    assert (top(shop.search("red")), shop.verify()) == (["a"], [])


def test_hits_are_grouped_by_a_path(shop):
    shop.add_products([Product("c", "Sweater", {"maker": {"name": "Birch"}})])
    assert len(shop.search("sweater", group_by="maker.name").hits) == 2


def test_a_hidden_path_is_neither_returned_nor_searched_nor_filtered(shop):
    shop.set_field("options.cost", returned=False)
    shop.set_field("maker.secret", returned=False)
    (hit,) = shop.search("alder", strict=True).hits
    assert hit.fields["options"][0] == {"size": 38, "colour": "Green"}
    assert (hit.fields["maker"], shop.search("x1").hits) == ({"name": "Alder"}, [])
    with pytest.raises(InputError, match="not filtered"):
        shop.search("sweater", filters={"options.cost": 5})
    assert shop.verify() == []


def test_a_hidden_object_stays_out_of_reach(shop):
    shop.set_field("maker", returned=False)
    assert shop.search("alder", strict=True).hits == []
    with pytest.raises(InputError, match="not filtered"):
        shop.search("sweater", filters={"maker.name": "Alder"})


def test_a_brand_outweighs_a_description_until_told_otherwise(store):
    store.add_products(
        [
            Product("a", "Coat", {"description": "Alder", "brand": "Birch"}),
            Product("b", "Coat", {"description": "Birch", "brand": "Alder"}),
        ]
    )
    assert top(store.search("alder")) == ["b", "a"]
    assert store.set_field("description", weight=5).weight == 5
    assert (top(store.search("alder")), store.verify()) == (["a", "b"], [])
    with pytest.raises(InputError, match="from 1 to 15"):
        store.set_field("brand", weight=0)
