import struct

from solar_stream import Event, SparseVector
from solar_stream.index.clicks import PRODUCTS, products
from solar_stream.index.clicks.caps import Budget
from solar_stream.index.clicks.products import History, filter_of


def has(bits, word):
    return bits & filter_of(word) == filter_of(word)


def test_a_history_knows_the_words_of_one_query_from_those_of_two(index):
    index.send(Event(query, ["a"]) for query in ("red kettle", "Red Kettle", "steel kettles"))
    (history,) = map(History.unpack, index.rows(PRODUCTS).values())
    assert (history.popularity, history.events, history.queries) == (3, 3, 2)
    words = ["red", "steel", "kettle", "tent"]
    assert [has(history.once, word) for word in words] == [True, True, True, False]
    assert [has(history.twice, word) for word in words] == [False, False, True, False]
    assert index.ask("last_query", "a") == "steel kettles"
    assert filter_of(SparseVector([1], [1])) == 0


def test_the_offsets_that_kernels_read_match_the_layout():
    history = History(1.5, 2.5, 3, 4, 5, 6, Budget(7.5, 8))
    packed = history.pack()
    offsets = [products.COUNT_AT, products.TIME_AT, products.EVENTS_AT, products.QUERIES_AT]
    offsets += [products.ONCE_AT, products.TWICE_AT]
    found = [
        struct.unpack_from(f"<{k}", packed, at)[0] for k, at in zip("ddQQBB", offsets, strict=True)
    ]
    assert found == [1.5, 2.5, 3, 4, 5, 6]
    assert History.unpack(packed) == history


def test_a_row_of_format_1_rules_out_no_word():
    history = History.unpack(struct.pack("<ddQ", 1.5, 2.5, 3))
    assert (history.popularity, history.time, history.events) == (1.5, 2.5, 3)
    assert has(history.twice, "anything")
    assert History.unpack(history.pack()) == history
