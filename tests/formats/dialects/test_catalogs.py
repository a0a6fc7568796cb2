"""Shop systems' exports, and keeping the catalog in step with a file."""

import csv
import gzip

import pytest

from solar_stream import Event, InputError, Layout, Product
from tests.support import shop
from tests.support.shop import best

OLD = (
    "Handle,Title,Body (HTML),Vendor,Type,Tags,Published,Option1 Name,Option1 Value,Variant SKU,"
    "Variant Inventory Qty,Variant Price,Variant Barcode,Image Src,Cost per item,Status"
)
NEW = (
    "URL handle,Title,Description,Vendor,Type,Tags,Published on online store,Option1 name,"
    "Option1 value,SKU,Inventory quantity,Price,Barcode,Product image URL,Cost per item,Status"
)
SHOPIFY = """
tee,Tee,"<style>p{}</style><p>Soft &amp; <b>li</b>ght</p>
<p>Cotton</p>",Acme,Shirts,"summer, sale",TRUE,Size,S,TEE-S,3,21.00,'0123,https://a.example/1,9,active
mug,Mug,,Acme,,,TRUE,Title,Default Title,7001,,5.50,,,2,active
tee,,,,,,,,M,TEE-M,4,19.50,,,9,
tee,,,,,,,,,,,,,https://a.example/2,,
soon,Soon,,,,,TRUE,,,S-1,,1,,,,draft
soon,,,,,,,,,S-2,,1,,,,
off,Off,,,,,FALSE,,,O-1,,1,,,,active
"""
WOO = r"""ID,Type,SKU,Name,Published,Visibility in catalog,Description,In stock?,Stock,Sale price,Regular price,Categories,Parent,Attribute 1 name,Attribute 1 value(s)
12,variation,HOOD-R,Hoodie - Red,1,visible,,1,2,40,45,,HOOD,Color,Red
10,variable,HOOD,Hoodie,1,visible,Warm\n<em>wool</em>,1,,,,"Clothing > Tops, Hats\, caps",,Color,"Red, Blue"
13,variation,,Hoodie - Blue,1,visible,,0,0,,42,,id:10,Color,Blue
14,variation,HOOD-X,Hoodie - Pink,0,visible,,1,9,,1,,HOOD,Color,Pink
20,"simple, virtual",,Gift &amp; card,1,visible,,1,,,10,,,,
30,variable,CAP,Cap,-1,visible,,1,,,,,,,
31,variation,CAP-1,Cap - One,1,visible,,1,,,3,,CAP,,
40,simple,SECRET,Secret,1,hidden,,1,,,3,,,,
"""  # noqa: E501
MERCHANT = {
    "tsv": "id\ttitle\tdescription\tlink\tavailability\tprice\titem group id\tgtin\n"
    '007\t27" screen\tFlat &amp; wide\thttps://a.example/7\tin_stock\t1,299.00 USD'
    "\t70\t4006381333931",
    "rss": """<?xml version="1.0"?>
<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>
<item><g:id>007</g:id><title>27" screen</title><link>https://a.example/7</link>{}
<description><![CDATA[<p>Flat &amp; wide</p>]]></description></item></channel></rss>""",
    "atom": """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0">
<entry><id>tag:1</id><g:id>007</g:id><title>27" screen</title><link href="https://a.example/7"/>
<summary>Flat &amp; wide</summary>{}</entry></feed>""",
}
ATTRIBUTES = """<g:availability>in_stock</g:availability><g:price>1299.00 USD</g:price>
<g:item_group_id>70</g:item_group_id><g:gtin>4006381333931</g:gtin>
<g:cost_of_goods_sold>800 USD</g:cost_of_goods_sold>"""


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "f").write_text(content)
        return tmp_path / "f"

    return write


@pytest.mark.parametrize("header", [OLD, NEW], ids=["old", "new"])
def test_shopify(store, file, header):
    imported = store.import_products(file(header + SHOPIFY))
    assert "Shopify as CSV" in imported.mappings[0]
    assert imported.left_out == {"products that are not published": 2}
    fields = {"description": "Soft & light Cotton", "vendor": "Acme", "type": "Shirts"}
    fields |= {"tags": ["summer", "sale"], "sku": ["TEE-S", "TEE-M"], "barcode": ["0123"]}
    fields |= {"price": 19.5, "stock": 7, "image": "https://a.example/1", "size": ["S", "M"]}
    assert list(store.products()) == [
        Product("mug", "Mug", {"vendor": "Acme", "sku": ["7001"], "price": 5.5}),
        Product("tee", "Tee", fields),
    ]
    assert (best(store, "TEE-M"), best(store, "7001")) == (["tee"], ["mug"])
    with pytest.raises(InputError, match="line 2: no row with this handle has a title"):
        store.import_products(file(f"{header}\nlost,,,,,,,,M,L-1"))


def test_woocommerce(store, file):
    imported = store.import_products(file(WOO))
    assert sum(imported.left_out.values()) == 2
    fields = {"description": "Warm wool", "categories": ["Clothing > Tops", "Hats, caps"]}
    fields |= {"sku": ["HOOD", "HOOD-R"], "variant_id": ["12", "13"], "price": 40, "stock": 2}
    assert list(store.products()) == [
        Product("10", "Hoodie", fields | {"in_stock": True, "color": ["Red", "Blue"]}),
        Product("20", "Gift & card", {"price": 10, "in_stock": True}),
    ]
    with pytest.raises(InputError, match="line 2: the variation's parent 'HOOD' is not in"):
        store.import_products(file("\n".join(WOO.splitlines()[:2])))


@pytest.mark.parametrize("kind", MERCHANT)
def test_google_merchant(store, file, kind):
    imported = store.import_products(file(MERCHANT[kind].format(ATTRIBUTES)))
    assert "Google Merchant" in imported.mappings[0]
    fields = {"description": "Flat & wide", "link": "https://a.example/7", "group": "70"}
    fields |= {"availability": "in_stock", "price": 1299, "currency": "USD"}
    assert list(store.products()) == [
        Product("007", '27" screen', fields | {"gtin": "4006381333931"})
    ]


@pytest.mark.parametrize(
    ("columns", "rows", "expected"),
    [
        ("Tracker,Qty,Policy", [",0,deny"], {"in_stock": True}),
        ("Tracker,Qty,Policy", ["shopify,0,continue"], {"stock": 0, "in_stock": True}),
        ("Tracker,Qty,Policy", ["shopify,0,deny"], {"stock": 0, "in_stock": False}),
        ("Tracker,Qty,Policy", ["shopify,2,deny", ",-9,deny"], {"stock": 2, "in_stock": True}),
        ("Tracker,Policy", ["shopify,deny"], {}),
    ],
)
def test_whether_a_shopify_product_can_be_bought(store, file, columns, rows, expected):
    header = ",".join(f"Variant Inventory {name}" for name in columns.split(","))
    lines = [f"Handle,Title,Variant Price,{header}", *(f"tee,Tee,5,{row}" for row in rows)]
    store.import_products(file("\n".join(lines)))
    assert store.get_product("tee").fields == {"price": 5, **expected}


def test_shopifys_metafields(store, file):
    columns = {
        "Material (product.metafields.custom.material)": "Merino",
        "Color (product.metafields.shopify.color-pattern)": "green; navy",
        "Metafield: specs.watts [number_integer]": "40",
        "Care (product.metafields.custom.care)": '{"children": [{"value": "Hand wash"}]}',
        "Landed (product.metafields.custom.unit_cost)": "31.00",
        "Maker (product.metafields.custom.maker)": "gid://shopify/Metaobject/1",
        "With (product.metafields.shopify--discovery--product_recommendation.related)": "cap",
    }
    rows = [["Handle", "Title", "Variant Price", *columns], ["top", "Top", "9", *columns.values()]]
    (said,) = store.import_products(file("\n".join("\t".join(row) for row in rows))).mappings
    fields = {"material": "Merino", "color": ["green", "navy"], "watts": 40, "care": "Hand wash"}
    assert store.get_product("top").fields == {"price": 9, **fields}
    assert [name in said for name in columns] == [False] * 4 + [True] * 3
    assert best(store, "merino") == ["top"]


def test_woocommerces_backorders_and_gtins(store, file):
    header = 'ID,Type,Name,Published,"GTIN, UPC, EAN, or ISBN",In stock?,Regular price,Meta: _cost'
    rows = "1,simple,Hat,1,04006381333931,backorder,5,2\n2,simple,Cap,1,,0,5,2"
    assert "left out: Meta: _cost" in store.import_products(file(f"{header}\n{rows}")).mappings[0]
    assert [product.fields for product in store.products()] == [
        {"gtin": ["04006381333931"], "price": 5, "in_stock": True},
        {"price": 5, "in_stock": False},
    ]


@pytest.mark.parametrize(
    ("period", "price"),
    [
        ("", 15),
        ("2020-01-01T13:00-0800/2099-01-01T00:00Z", 15),
        ("2020-01-01T13:00-0800/2020-02-01T00:00Z", 20),
        ("2099-01-01/2099-02-01", 20),
    ],
)
def test_googles_price_is_what_a_shopper_pays(store, file, period, price):
    header = (
        "id,link,availability,price,sale price,sale price effective date,auto pricing min price"
    )
    imported = store.import_products(file(f"{header}\na,u,in_stock,20 USD,15 USD,{period},9 USD"))
    fields = store.get_product("a").fields
    assert (fields["price"], fields.get("compare_at_price")) == (price, 20 if price < 20 else None)
    assert "auto_pricing_min_price" not in fields
    assert imported.mappings[0].endswith("left out: auto_pricing_min_price")


def test_a_cost_in_a_file_of_no_known_kind_is_warned_of(store, file, caplog):
    store.import_products(file("id,wholesale price,shipping cost\na,3,1"))
    (warning,) = caplog.messages
    assert "Searchers will see the field 'wholesale_price'" in warning


def test_flags_apply_to_whole_products(store, file):
    layout = Layout(columns={"cost": "Cost per item"}, where=["Type=shirts"])
    store.import_products(file(OLD + SHOPIFY), layout=layout)
    (tee,) = store.products()
    assert (tee.title, tee.fields["sku"], tee.fields["cost"]) == ("Tee", ["TEE-S", "TEE-M"], 9)
    store.import_products(file(WOO), layout=Layout(columns={"id": "SKU"}))
    assert [product.id for product in store.products()] == ["tee", "HOOD", "20"]


def test_a_column_of_skus_is_not_taken_for_ids(store, file):
    store.add_products([{"id": 10, "sku": "11"}, {"id": 11, "sku": "12"}])
    store.import_events(file("query,sku\nmug,11"))
    store.import_events(file("query,product_id\nhat,11.0"))
    assert [best(store, query, "clicks") for query in ("mug", "hat")] == [["10"], ["11"]]


def test_a_click_on_a_sku_counts_for_its_product(store, file):
    store.import_products(file(OLD + SHOPIFY))
    imported = store.import_events(file("query,sku\ntop,TEE-M\ntop,S-1\ncup,mug\ncup,gone"))
    store.add_events([Event("beaker", ["7001"])])
    store.update_products([{"id": "tee", "sku": ["TEE-L"]}])
    store.add_events([Event("vest", ["TEE-M"])])
    store.train(device="cpu")
    found = [best(store, query, "clicks") for query in ("top", "beaker", "vest")]
    assert found == [["tee"], ["mug"], []]
    assert (imported.unknown, store.status().unknown_share) == (2, 0.5)
    store.add_products([Product("gone")])
    assert store.status().unknown_share == pytest.approx(2 / 6)
    assert store.verify() == []


def test_replace_removes_what_the_file_lacks_but_asks_past_a_tenth(cli, store, tmp_path):
    def replace(products, *flags, more="", code=0):
        file = shop.write_lines(tmp_path / "f", products)
        file.write_text(file.read_text() + more)
        done = cli.run("import-products", file, "--replace", *flags, code=code)
        return done.stdout + done.stderr, store.status().products

    store.add_products(shop.PRODUCTS)
    said, left = replace(shop.PRODUCTS[4:], "--dry-run")
    assert ("Would import 36 products, and remove 4" in said, left) == (True, 40)
    said, left = replace([*shop.PRODUCTS[5:], Product("new")], code=2)
    assert ("remove 5 of the 40" in said, "--allow-removals" in said, left) == (True, True, 40)
    assert replace(shop.PRODUCTS[1:], "--skip-invalid", more='{"id": "sh0', code=2)[1] == 40
    # The product of a bad row stays as it was.
    bad = '{"id": "sh0", "price": "free"}'
    assert replace(shop.PRODUCTS[5:], "--skip-invalid", more=bad)[1] == 36
    assert store.get_product("sh0") == shop.PRODUCTS[0]
    assert replace([], "--allow-removals")[1] == 0


def test_a_dry_run_lists_every_bad_row_and_writes_nothing(cli, store, file):
    content = "id,title\na,A\n,B\nb,C,D\na,E\n"
    said = cli.run("import-products", file(content), "--dry-run", code=2).stderr
    assert ("line 3" in said, "line 4" in said, "bad rows: 2" in said) == (True,) * 3
    found = cli.json("import-products", file(content), "--dry-run", "--skip-invalid")
    assert (found["records"], found["skipped"], found["repeated"]) == (2, 2, 1)
    assert (store.status().products, store.status().products_lag) == (0, 0)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.tsv.gz", "-"])
def test_an_export_gives_the_catalog_back(cli, other, store, tmp_path, name):
    products = [
        Product("04433", '=HYPERLINK("x")', {"price": -1.5, "tags": ["a,b", "c"], "note": "'+1"}),
        Product("-7", 'Café\t"x"\ny', {"size": {"eu": 42}, "sale": True, "note": "@a;=1"}),
        Product("NA"),
    ]
    store.add_products(products)
    file = tmp_path / name
    if name == "-":
        file.write_text(cli.run("export-products").stdout)
    else:
        assert "3 products" in cli.run("export-products", file).stdout
    if "sv" in name:
        content = gzip.decompress(file.read_bytes()) if "gz" in name else file.read_bytes()
        rows = csv.reader(content.decode().splitlines(), delimiter="\t" if "gz" in name else ",")
        risky = [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
        assert risky == ["-1.5"]
    other.run("init", *shop.SMALL_FLAGS)
    other.run("import-products", file)
    with shop.opened(other.store) as node:
        assert list(node.catalog.products()) == products
