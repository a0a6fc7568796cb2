"""A catalog gives the same products in every format, however it was saved."""

import csv
import gzip
import json
from datetime import datetime
from decimal import Decimal

import pyarrow
import pytest

from solar_stream import InputError, Layout, Product
from tests.support.sheets import parquet, workbook

EXPECTED = [
    Product("04433", "Café; “crème”, 1 l", {"price": 1059.9, "stock": 3, "tags": ["a", "b"]}),
    Product("NA", "Two\nlines", {"price": 5, "sale": True}),
    Product("123", "1984", {"price": 0.5, "stock": 1200, "sale": False}),
]
CSV = """id,title,price,stock,tags,sale
04433,"Café; “crème”, 1 l",1059.90,3,"a, b",
NA,"Two
lines",5,,,true
123,1984,0.5,1200,,false
"""
GERMAN = """Artikel vom 1.2.2026;;;;;
;;;;;
SKU;Product Name;PRICE;Stock;Tags;Sale
04433;"Café; “crème”, 1 l";1.059,90 €;3;a|b;
;;;;;
NA;"Two
lines";5,00 €;n/a;;TRUE
123;1984;0,50 €;1.200;;FALSE
"""
PADDED = """ Product_ID , Name , Price , Stock , Tags , Sale ,,
 ="04433" , "Café; “crème”, 1 l" , "$1,059.90" , 3 , "[""a"", ""b""]" , ,,

 NA , "Two
lines" , 5 , , , true
 Product_ID , Name , Price , Stock , Tags , Sale ,,
 123 , 1984 , .5 , "1,200" , , false
"""
TSV = "id\ttitle\tprice\tstock\ttags\tsale\n04433\tCafé; “crème”, 1 l\t1059.9\t3\ta,b\n"
TSV += 'NA\t"Two\nlines"\t5\t\t\ttrue\n123\t1984\t0.5\t1200\t\tfalse'
RECORDS = [product.to_record() for product in EXPECTED[:2]]
RECORDS += [EXPECTED[2].to_record() | {"id": 123, "title": 1984}]


SHEET = [
    ["Products"],
    [],
    ["ID", "Title", "Price", "Stock", "Tags", "Sale"],
    [4433, EXPECTED[0].title, 1059.9, 3.0, "a, b"],
    ["NA", "Two\nlines", "5", "#N/A", None, True],
    [123.0, 1984, 0.5, 1200, None, False],
]
FILES = {
    "csv": CSV.encode(),
    "bom and crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CSV.replace("\n", "\r").encode(),
    "utf-16 tsv": TSV.encode("utf-16"),
    "utf-16 without a mark": TSV.encode("utf-16-le"),
    "german": GERMAN.encode("cp1252"),
    "sep": f"sep=,\n{CSV}".encode(),
    "padded": PADDED.encode(),
    "json": json.dumps(RECORDS).encode(),
    "json in 1252": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("cp1252"),
    "wrapped": json.dumps({"links": [{"next": 1}], "data": {"products": RECORDS}}).encode(),
    "from jq": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "xlsx": workbook([["Notes"], ["None"]], SHEET),
    "parquet": parquet(
        sku=["04433", "NA", "123"],
        name=[product.title for product in EXPECTED],
        price=[Decimal("1059.90"), Decimal("5.00"), Decimal("0.50")],
        stock=[3, float("nan"), 1200],
        tags=[["a", "b"], None, None],
        sale=[None, True, False],
    ),
}


@pytest.fixture
def read(store, tmp_path):
    def products(content, merge=False, **layout):
        (file := tmp_path / "f").write_bytes(content.encode() if type(content) is str else content)
        store.import_products(file, layout=Layout(**layout), merge=merge)
        return list(store.products())

    return products


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_products(read, name):
    assert read(FILES[name]) == EXPECTED
    assert read(gzip.compress(FILES[name])) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id;price\na;1.234\n", "line 2: '1.234' may be in thousands or have decimals.*--decimal"),
        ('id,title\na,"x\ny"\nb,c,d\n', "line 4: the row has 3 cells, and the header 2"),
        ('id,title\na,"open\nb,"x"y\nc,z\n', "line 2: a quote is opened and not closed"),
        ('id,title\na,"open\nb,c\n', "line 2: a quote is opened and not closed"),
        ("id,price\na,1\nb,2\nc,free\n", "line 4: the column 'price' holds numbers, which 'free'"),
        ("id,title,price\na,A,2\nTotal,,2\n", "line 3: the last row looks like a total"),
        ("id,title\n,x\n", "line 2: the row has no 'id'"),
        ("id\n4.00638E+12\n", "line 2: .*a spreadsheet has rounded"),
        ("Liste\nArtikel;Titel\n1;x, y, z\n", "has the columns .*'Artikel'.*--column id=NAME"),
        ('{"ref": 1}\n{"ref": 2}', "has the keys .*'ref'.*--column id=NAME"),
        ("id,Price,price\na,1,2\n", "two columns called 'Price'"),
        ('[\n{"id": 1},\n{"id": 2\n', "line 3: not valid JSON"),
        ('[\n{"id": 1},\n7]', "line 3 .*record 2.*must be an object"),
        (workbook(SHEET, SHEET), "Choose with --sheet"),
        (workbook([*SHEET, [None, "No id"]]), "row 7: the row has no 'ID'"),
        (FILES["xlsx"][:-99], "no whole xlsx workbook"),
        (FILES["parquet"][:-9], "cannot be read as Parquet"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "is not CSV"),
        ("<html><p>Not found</p></html>", "not a feed"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><rss>&b;</rss>', "defines entities"),
    ],
    ids=lambda value: "",
)
def test_what_is_bad_or_ambiguous_is_named_and_nothing_is_written(read, store, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)
    assert list(store.products()) == []


def test_quotes_in_a_tsv_may_be_only_text(read):
    titles = ['"Big" mug', '"Tall lamp', "Rug", 'TV 55"']
    content = "id\ttitle\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(titles))
    assert [product.title for product in read(content)] == titles


def test_flags_settle_what_is_ambiguous(read):
    assert read("id;price\na;1.234\n", decimal=",")[0].fields == {"price": 1234}
    assert read("id;price\na;1.234\n", decimal=".")[0].fields == {"price": 1.234}
    assert read("id,title\na,Чайник\n".encode("cp1251"), encoding="cp1251")[0].title == "Чайник"
    assert read(workbook([["id"], ["x"]], SHEET), sheet="Sheet 2")[1:] == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("Windows-1250", "Łóżko dębowe, ręcznik kąpielowy i krzesło składane"),
        ("Windows-1251", "Электрочайник"),
        ("Windows-1252", "Crème brûlée à l’érable, 5 €"),
        ("cp932", "ステンレス製の電気ケトルと急須"),
        ("UTF-16", "Kettle"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 60])
def test_another_encoding_is_detected_and_named(read, caplog, encoding, title, plain_rows):
    content = ("id;title\n" + f"a;{'Mug ' * 1_000}\n" * plain_rows + f"b;{title}\n").encode(
        encoding
    )
    assert read(content)[-1].title == title
    assert f"read as {encoding}. If that is wrong, --encoding".lower() in caplog.text.lower()
    caplog.clear()
    assert (read(content, encoding=encoding)[-1].title, caplog.text.count("Windows")) == (title, 0)


def test_columns_and_rows_are_chosen(read):
    content = "Artikel,ID,Titel,Land\n7,1,Tee,de\n8,2,Thé,fr\n"
    assert read(content, columns={"id": "artikel", "title": "Titel"}, where=["land=DE"]) == [
        Product("7", "Tee", {"id_in_file": "1", "land": "de"})
    ]
    nested = '{"item": {"ref": 7, "cost": {"net": 2}}}'
    (found,) = read(nested, columns={"id": "item.ref", "price": "item.cost.net"})
    assert (found.id, found.fields["price"]) == ("7", 2)
    for layout in ({"columns": {"title": "Titl"}}, {"where": ["lnd=de"]}):
        with pytest.raises(InputError, match=r"has no column '(Titl|lnd)'"):
            read(content, **layout)


def test_codes_stay_text_and_a_merge_follows_the_stores_fields(read, store):
    fields = {"ean": "4006381333931", "zip": "04433", "sizes": "38,40", "year": 2001}
    assert read('id,EAN,Zip,Sizes,Year\na,4006381333931,04433,"38,40",2001')[0].fields == fields
    store.update_products([{"id": "a", "releaseNote": "1.20", "netPrice": 1.0}])
    (merged,) = read("id;releasenote;NetPrice;year\na;1.10;2,5;\n", merge=True)
    assert merged.fields == fields | {"releaseNote": "1.10", "netPrice": 2.5}


def test_times_in_typed_files_become_text(read):
    moment = datetime(2026, 1, 31, 12)
    added = pyarrow.array([int(1769860800e9) + 1], pyarrow.timestamp("ns"))
    for content in (workbook([["id", "added"], ["a", moment]]), parquet(id=["a"], added=added)):
        assert read(content)[0].fields == {"added": "2026-01-31T12:00:00"}


def test_the_callers_csv_limit_is_neither_changed_nor_applied(store, tmp_path):
    (file := tmp_path / "long.csv").write_text(f'id,about\na,"{"x" * 200_000}"\n')
    usual = csv.field_size_limit(100)
    try:
        during = []
        store.import_products(file, progress=lambda *_: during.append(csv.field_size_limit()))
        assert {*during, csv.field_size_limit()} == {100}
    finally:
        csv.field_size_limit(usual)
    assert len(store.get_product("a").fields["about"]) == 200_000
