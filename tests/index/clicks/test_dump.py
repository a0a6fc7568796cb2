from solar_stream.index.clicks import dump
from tests.support.clicks import traffic

EVENTS = traffic(120)
SMALL = {"queries": 4, "products": 6, "searches": 20}
"""So that the sweeps have a place to keep too."""


def state(index):
    """Every row, and every value in the `meta` table, so that one that a dump lacks is noticed."""
    with index.db.read() as txn:
        values = dict(txn.cursor(index.db._meta))
    return values, {name: index.rows(name) for name in index.db.tables}


def test_a_restored_index_goes_on_exactly_as_the_original(make_index, tmp_path):
    original, copy = make_index(**SMALL).send(EVENTS[:100]), make_index(**SMALL).send(traffic(9, 1))
    with original.db.read() as source, copy.db.write() as txn:
        dump.write(original.db, source, tmp_path / "dump")
        dump.restore(copy.db, txn, (tmp_path / "dump").read_bytes())
        copy.set_cursor(txn, original.cursor(source))
    for more in ([], EVENTS[100:]):
        (values, rows), (copied_values, copied_rows) = (
            state(each.send(more)) for each in (original, copy)
        )
        assert copied_rows == rows
        assert copied_values.items() >= values.items()
    assert [name for name in rows if not rows[name]] == ["rejected", "tombstones"]


def test_with_no_dump_it_starts_again_from_nothing(make_index):
    emptied, fresh = make_index(**SMALL).send(traffic(60, 1)), make_index(**SMALL)
    with emptied.db.write() as txn:
        dump.restore(emptied.db, txn)
        emptied.set_cursor(txn, fresh.ask("cursor"))
    (values, rows), (fresh_values, fresh_rows) = (state(e.send(EVENTS)) for e in (emptied, fresh))
    assert rows == fresh_rows
    assert values.items() >= fresh_values.items()
