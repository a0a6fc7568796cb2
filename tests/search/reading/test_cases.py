"""Small searches on which engines often fail. The catalogs are made up, and model-written."""

import csv
import json

import pytest

from solar_stream import Store
from tests.support.processes import ROOT
from tests.support.shop import SMALL, top

CASES = list(map(json.loads, (ROOT / "tests/fixtures/searches.jsonl").read_text().splitlines()))


def written(case, file):
    with file.open("w", newline="") as out:
        if case.get("via") == "csv":
            writer = csv.DictWriter(out, {name: 0 for each in case["products"] for name in each})
            writer.writeheader()
            writer.writerows(case["products"])
        else:
            out.writelines(f"{json.dumps(each)}\n" for each in case["products"])
    return file


@pytest.mark.parametrize("case", CASES, ids=[f"{c['kind']} {n}" for n, c in enumerate(CASES)])
def test_case(case, path, tmp_path):
    with Store.create(path, settings=SMALL, language=case["language"]) as store:
        store.import_products(written(case, tmp_path / f"products.{case.get('via', 'jsonl')}"))
        filters = dict([case["filter"].split("=")]) if "filter" in case else {}
        found = top(store.search(case["query"], filters=filters, group_by=case.get("group_by")))
    assert found[0] == case.get("first", found[0])
    assert set(case.get("includes", ())) <= set(found[:5])
    assert not set(case.get("excludes", ())) & set(found)
