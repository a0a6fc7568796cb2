"""The exports of Magento, BigCommerce, PrestaShop, Vendure and Metarank, in several versions.

The products are made up.
"""

import json
from pathlib import Path

import pytest

from solar_stream import InputError, Layout, Product
from tests.support.shop import top

EXPORTS = Path(__file__).with_name("exports")


@pytest.fixture
def load(store, tmp_path):
    """Import a sample or a text, and return what the import said and each product's fields."""

    def imported(source, **options):
        if "\n" in source:
            (tmp_path / "f").write_text(source)
        said = store.import_products(
            tmp_path / "f" if "\n" in source else EXPORTS / source, **options
        )
        return said, {p.id: {"title": p.title, **p.fields} for p in store.products()}

    return imported


def test_a_configurable_product_of_magentos(store, load):
    said, found = load("magento-configurable.csv")
    assert found["RH01"] == {
        "title": "Ridge Hoodie",
        "description": "Brushed fleece.",
        "categories": ["Men > Hoodies", "Sale"],
        "sku": ["RH01", "RH01-S-Blue", "RH01-M-Blue"],
        "price": 52,
        "stock": 13,
        "in_stock": True,
        "url_key": "ridge-hoodie",
        "color": ["Blue"],
        "size": ["S", "M"],
        "material": "Cotton",
    }
    assert (found["BT07"]["price"], found["BT07"]["compare_at_price"], len(found)) == (15, 18, 2)
    assert (
        top(store.search("hoodie", strict=True)) == top(store.search("RH01-M-Blue", 1)) == ["RH01"]
    )
    assert said.mappings[0].endswith("related_skus, cost")
    assert said.left_out == {"products that are disabled": 1}


def test_magentos_store_views(load):
    said, found = load("magento-store-views.csv")
    assert (found["LP20"]["title"], found["LP20"]["price"]) == ("Harbour Lamp", 74)
    assert said.left_out == {"rows of other store views": 2}


def test_more_of_magento_2(load):
    said, found = load(
        "sku,store_view_code,name,product_online,visibility,price,special_price,"
        "special_price_to_date,skin_type,cost,additional_attributes,associated_skus\n"
        'A,,Cream,1,"Catalog, Search",10,8,1/31/20,Dry,3,'
        '"use=""Day""|""Night"",note=""Rich, ""Oh"""" so"",has_options=0",\n'
        "B,,Balm,1,Not Visible Individually,6,5,2099-01-31 00:00:00,,2,,\n"
        "B,de,Balsam,,,,,,,,,\n"
        'K,,Kit,1,"Catalog, Search",,,,,,,"A=1.0000,B=1.0000"\n'
        "L,,Listed,1,Catalog,1,,,,,,\n"
        "M,en,Only English,1,Search,2,1,soon,,,,\n"
    )
    assert found.keys() == {"A", "K", "M"}
    assert (found["A"]["price"], found["A"]["skin_type"]) == (10, "Dry")
    assert found["A"]["use"] == ["Day", "Night"]
    assert (found["K"]["sku"], found["K"]["price"]) == (["K", "A", "B"], 5)
    assert found["M"] == {"title": "Only English", "price": 2}
    assert said.left_out["sale prices whose dates are unclear"] == 1
    assert said.mappings[0].endswith("left out: cost, has_options")


def test_flags_and_barcodes_that_were_saved_as_decimals(load):
    assert list(load("sku,product_online\nA,1.0\nB,2.0\nC,2.00E+00\n")[1]) == ["A"]
    _, found = load("ID,Active (0/1),Name *,EAN13\n1,1.0,Pot,2004518730216.0\n2,0.0,Off,\n")
    assert (found["1"]["barcode"], "2" in found) == (["2004518730216"], False)


def test_magento_1(load):
    _, found = load(
        "sku,_store,_attribute_set,_type,_category,name,status,visibility,price,cost,qty,"
        "_super_products_sku,_super_attribute_code,_super_attribute_option\n"
        "T-S,,Top,simple,,Tee S,1,1,9,4,2,,,\n"
        "T-M,,Top,simple,,Tee M,1,1,9,4,3,,,\n"
        "T,,Top,configurable,Men/Tops,Tee,1,4,9,,0,T-S,size,S\n"
        ",,,,Sale,,,,,,,T-M,size,M\n"
        ",fr,,,,Maillot,,,,,,,,\n"
        "X,,Top,simple,,Gone,2,4,9,4,1,,,\n"
    )
    fields = {"categories": ["Men > Tops", "Sale"], "sku": ["T", "T-S", "T-M"], "size": ["S", "M"]}
    assert found == {"T": {"title": "Tee", "price": 9, "stock": 5, **fields}}


def test_bigcommerce(store, load):
    said, found = load("bigcommerce-v3.csv")
    assert found.keys() == {"111", "113"}
    assert found["111"] == {
        "title": "Tide Beach Towel",
        "description": "Quick drying.",
        "category_ids": ["23", "18"],
        "keywords": ["swim"],
        "sku": ["TW", "TW-RD", "TW-BL"],
        "variant_id": ["201", "112"],
        "barcode": ["2004518730216", "2007730155428"],
        "price": 29,
        "stock": 13,
        "in_stock": True,
        "image": "https://example.com/towel.jpg",
        "color": ["Red", "Blue"],
    }
    assert "Cost Price" in said.mappings[0].partition("left out")[2]


def test_bigcommerces_legacy_layout(load):
    said, found = load(
        "Item Type,Product ID,Product Name,Product Code/SKU,Brand Name,Price,Cost Price,Sale Price,"
        "Product Visible?,Track Inventory,Current Stock Level,Category,Product Custom Fields\n"
        'Product,5,Tote,CT,Birk,25,9,20,Y,by option,0,Bags/Totes;Sale,"Fabric=Canvas;Cost=9"\n'
        '  SKU,71,"[RB]Size=S,[CS]Colour=Black:#000000",CT-S,,,9,,,,4,,\n'
        "  Rule,3,,CT-S,,[ADD]2,,,Y,,,,\n"
        "Product,6,Card,GC,,10,0,0,Y,none,0,,\n"
        "Product,7,Old,OL,,10,0,0,N,none,0,,\n"
    )
    assert found["5"] == {
        "title": "Tote",
        "brand": "Birk",
        "categories": ["Bags > Totes", "Sale"],
        "sku": ["CT", "CT-S"],
        "variant_id": ["71"],
        "price": 20,
        "compare_at_price": 25,
        "stock": 4,
        "in_stock": True,
        "size": ["S"],
        "colour": ["Black"],
        "fabric": "Canvas",
    }
    assert (found["6"], len(found)) == (
        {"title": "Card", "sku": ["GC"], "price": 10, "in_stock": True},
        2,
    )
    assert said.mappings[0].endswith("left out: Cost Price, Cost")


def test_prestashop(store, load):
    said, found = load("prestashop.csv")
    for query in ("carafe", "2004518730216", "604417"):
        assert top(store.search(query, strict=True)) == ["1"]
    assert (found["1"]["price"], found["1"]["tags"]) == (19.9, ["eau", "table"])
    assert (found["1"]["matière"], found["1"]["short_description"]) == ("Verre", "Verre soufflé.")
    assert "Wholesale price" in said.mappings[0].partition("left out")[2]
    assert "7.35" not in json.dumps(found)


def test_prestashops_other_files(load):
    _, found = load(
        "ID;Active (0/1);Name *;Price tax excluded or Price tax included;Discount percent;"
        "Discount to (yyyy-mm-dd);Quantity;Out of stock;Feature (Name:Value:Position:Customized)\n"
        "1;1;Pot;20,50;10;2099-01-01;0;1;Ratio:16:9:1:0,Colour:Red, matt:2:0\n"
    )
    fields = {"stock": 0, "in_stock": True, "ratio": "16:9", "colour": "Red, matt"}
    assert found["1"] == {"title": "Pot", "price": 18.45, "compare_at_price": 20.5, **fields}
    _, found = load(
        "Product ID;Image;Name;Reference;Category;Price (tax excl.);Price (tax incl.);"
        "Quantity;Status\n"
        "2;u.jpg;Mug;0071;Home;10.000000;12.000000;3;1\n3;u.jpg;Off;0072;Home;1;1;3;0\n"
    )
    assert (found["2"]["price"], found["2"]["sku"], "3" in found) == (12, ["0071"], False)
    with pytest.raises(InputError, match="line 2: this is a combination"):
        load("Product ID*;Attribute (Name:Type:Position)*;Wholesale price\n1;Size:select:0;3\n")


def test_vendure(store, load):
    _, found = load("vendure.csv")
    assert found["NB-A4-D"] == {
        "title": "Field Notebook",
        "group": "field-notebook",
        "description": "Lies flat when open.",
        "price": 14,
        "stock": 10,
        "in_stock": True,
        "image": "notebook.jpg",
        "size": "A4",
        "ruling": "dotted",
        "category": "Stationery",
        "brand": "Birk",
        "colour": "green",
    }
    assert (len(found), len(store.search("notebook", strict=True).hits)) == (4, 1)


def test_vendure_in_two_languages_with_custom_fields(load):
    said, found = load(
        "name:en , name:de , facets:en , optionGroups:en , optionValues:en , sku , price , "
        "trackInventory , stockOnHand , product:pageType , variant:costPrice\n"
        "Desk Lamp , Lampe , use:Home|use:Office , size:sz , S , L-S , 20 , false , 0 , wide , 7\n"
        " , , , , M , L-M , 25 , true , 0 , , 8\n"
    )
    shared = {
        "title": "Desk Lamp",
        "group": "desk-lamp",
        "use": ["Home", "Office"],
        "page_type": "wide",
    }
    assert found == {
        "L-S": {**shared, "price": 20, "in_stock": True, "size": "S"},
        "L-M": {**shared, "price": 25, "stock": 0, "in_stock": False, "size": "M"},
    }
    assert said.mappings[0].endswith("left out: name:de, cost_price")


def test_variants_never_join_the_product_before_a_row_that_cannot_be_read(load):
    rows = "name,optionValues,sku\nPen,,P\nInk,x,I-1,too many\n,y,I-2\n"
    said, found = load(rows, skip_invalid=True)
    assert (list(found), said.skipped) == (["P"], 2)


def test_a_named_column_is_each_variants_own(load):
    rows = "name,optionValues,sku,weight\nPen,a,P-1,1\n,b,P-2,2\n"
    said, found = load(rows, layout=Layout(columns={"grams": "weight"}))
    assert [each["grams"] for each in found.values()] == ["1", "2"]
    assert "left out" not in said.mappings[0]


def test_metaranks_items(store, load):
    said, _ = load("metarank-mixed.jsonl")
    assert list(store.products()) == [
        Product("sku-1", "Harbour desk lamp", {"price": 74}),
        Product("sku-2", "Meadow wool rug", {"price": 120}),
    ]
    assert list(said.left_out.values()) == [2]


def test_an_items_later_event_changes_the_fields_that_it_names(load):
    def event(time, **fields):
        listed = [{"name": name, "value": value} for name, value in fields.items()]
        return json.dumps({"event": "item", "timestamp": time, "item": 7, "fields": listed}) + "\n"

    later, earlier = (
        event("1767225602000", price=5),
        event(1767225601000, title="Mug", price=6, cost=2),
    )
    assert load(later + earlier)[1] == {"7": {"title": "Mug", "price": 5}}
