import json

import pytest

from solar_stream import InputError, Product

FILE = "4 10 3\n0,2 1:1 5:0.5\n1 7:2\n 3:1\n2 9:1 5:1\n"


@pytest.mark.slow
def test_it_is_read_by_every_command(cli, store, tmp_path):
    (file := tmp_path / "train.txt").write_text(FILE)
    store.add_products([Product("1", "Kept")])
    assert "3 events" in cli.run("import-events", file).stdout
    assert (store.status().products, store.get_product("1").title) == (3, "Kept")
    store.train(device="cpu")
    results = [
        json.loads(line)["hits"]
        for line in cli.run("search", "--from", file, "--json").stdout.splitlines()
    ]
    assert [hits[0]["id"] if hits else None for hits in results][1:] == ["1", None, "2"]
    assert cli.json("evaluate", file, "--matchers", "solar")["metrics"]["P@1"] == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [("3 1:1", "no label 3"), ("0 10:1", "no feature 10"), ("0 1:x", "expected a row")],
)
def test_a_bad_row_imports_nothing(store, tmp_path, row, cause):
    (file := tmp_path / "train.txt").write_text(FILE + row)
    with pytest.raises(InputError, match=f"line 6: .*{cause}"):
        store.import_events(file)
    assert (store.status().events, store.status().products) == (0, 0)
