import pytest

from solar_stream import Product
from tests.support.shop import top


# Each line is a language, a query, the text that it must find, and texts that it must not prefer.
@pytest.mark.parametrize("where", ["title", "description"])
@pytest.mark.parametrize(
    "line",
    [
        "en|shelves|Oak shelf|Shelled peas|Elves",
        "en|leaf|Bay leaves|Leafy greens",
        "en|feet|Foot cream|Fleet toy",
        "en|child|Books for children|Chili",
        "en|women|Woman's coat|Wooden omen",
        "en|lenses|Camera lens|Lentils",
        "en|glass|Glass|Glasses",
        "en|glasses|Glasses|Glass",
        "en|bed|Beds|Bedding",
        "de|Bücher|Buch der Woche|Becher|Tücher",
        "de|stuhl|Stühle|Stahl",
        "de|Museen|Museum|Mus",
        "fr|travaux|Bleu de travail|Travers",
        "fr|yeux|Masque pour oeil|Jeux",
        "fr|arrosage|Tuyau d’arrosage|Arrosoir",
        "es|luces|Luz de noche|Dulces",
        "es|lapices|Lápiz|Tapices",
        "it|uomini|Giacca da uomo|Omini",
        "pt|limões|Limão|Lima",
        "nl|kinderen|Kind|Kinine",
        "sv|böcker|Bok|Socker",
        "ru|стулья|Стул|Стол",
        "en|lunchbox|Lunch box|Lunch bag|Shoe box",
        "en|lunchboxes|Lunch box|Lunch bag|Shoe box",
        "en|lunch boxes|Lunchbox|Lunch bag|Shoe boxes",
        "en|tshirt|T-Shirt|Shirt",
        "en|t shirt|Tshirt|Shirt",
        "en|wi fi|WiFi router|Hi fi",
        "en|brush|Toothbrush|Tooth whitener",
        "de|Fahrrad|Kinderfahrräder|Fahrplan",
        "de|Fahrrad|Fahrradhelm|Fahrplan",
        "de|Kinderfahrrad|Fahrrad für Kinder|Kinder Jacke|Fahrrad Pumpe",
        "de|Geburtstag Kerzen|Geburtstagskerze|Duft Kerzen|Geburtstag Karte",
        "de|Arbeitsschuhe|Schuh für die Arbeit|Schuhe",
        "de|groesse|Größe|Grosso",
        "de|Öl|Oel|Ol e",
        "da|roed|Rød|Roe",
        "ja|りんご|リンゴジュース|リング",
        "ja|コンピューター|コンピュータ|コンビニ",
        "ja|iphone ケース|iPhoneケース|iPadケース",
        "ar|قهوه|قهوة عربية|قهر",
        "hi|5 किलो|चावल ५ किलो|चावल १ किलो",
        "en|c++|C++ primer|C# primer|C primer",
        "en|c|C primer|C# primer|C++ primer",
        "en|c sharp|C# primer|C primer|Sharp knife",
        "en|s24+|Galaxy S24 Plus|Galaxy S24|Galaxy S23 Plus",
        "en|s24|Galaxy S24|Galaxy S24+",
        "en|vitamin c+|Vitamin C|Vitamin D",
        "en|h&m|H&amp;M socks|M socks",
        "en|12 ounce|Mug 12oz|Mug 8 oz, 12 pack",
        "en|12oz|Mug 12 fl. oz|Mug 2 oz",
        "en|0.5l|Flask 500 ML|Flask 5 l",
        "en|1kg|Rice 1,000 g|Rice 1 g",
        'en|1/2"|Pipe ½ inch|Pipe 1 2"|Pipe 1 1/2"',
        'en|1.5 in|Pipe 1-1/2"|Pipe 1/2"|Pipe 15 in',
        "en|55 inch|TV 55″|TV 65″ 55 W",
        "en|160x200|Sheet 160 × 200 cm|Sheet 200 x 160 cm",
        "en|500ml|Cola 6 x 500 ml|Cola 500 g",
        "de|5.5mm|Bohrer 5,5 mm|Bohrer 55 mm|Bohrer 5 mm",
        "en|ps5|PS 5 stand|PS 4 stand",
        "en|iphone 15|iPhone15 case|iPhone 14 case",
        "en|mark 3|Mark III|Mark II",
        "en|strong|Strong glue|<strong>New</strong> scarf",
        "en|cafe|&lt;p&gt;Caf&amp;eacute;&lt;/p&gt;|Cake",
        "en|m|Size <M>|Size <L>",
    ],
)
def test_a_query_finds_another_way_of_writing_it(stocked, line, where):
    language, query, right, *wrong = line.split("|")
    store = stocked(*({where: text} for text in [*wrong, right]), language=language)
    first, *others = store.search(query).hits
    assert first.id == "abc"[len(wrong)]
    assert first.match == ("synonym" if query == "c sharp" else "words")
    assert all(hit.score < first.score for hit in others)
    assert store.verify() == []


def test_a_short_word_is_no_part_of_a_longer_one(stocked):
    assert stocked("Carpet", "Car wax", "Ricotta").search("pet", strict=True).hits == []


def test_with_no_language_a_plural_is_another_word(stocked):
    assert stocked("Optical mouse", language="none").search("mice", strict=True).hits == []


@pytest.mark.parametrize(
    ("fields", "query"),
    [
        ({"EAN": "0012345678905"}, "12345678905"),
        ({"upc": 12345678905}, "0012345678905"),
        ({"barcode": 12345678905.0}, "12345678905"),
        ({"ISBN-13": "9780000412357"}, "978-0-00-041235-7"),
        ({"isbn": "978-0-00-041235-7"}, "9780000412357"),
        ({"isbn": "978-0-00-041235-7"}, "978 0 00 041235 7"),
        ({"Artikelnummer": 7731902}, "77319"),
        ({"partNumber": "ZX-4471/90b"}, "x447"),
        ({"variants": [{"sku": "TEE4471RED"}, {"sku": "TEE4471BLU"}]}, "4471BL"),
        ({"identifiers": {"gtin": 4006381333931}}, "4006381333931"),
        ({"id": "LMP-2040-WH"}, "lmp 2040"),
        ({"id": "LMP-2040-WH"}, "pendant LMP-2040"),
        ({"id": "PEND-BLK"}, "PENDB"),
        ({"id": "000731"}, "731"),
    ],
)
def test_a_code_is_found_however_it_is_written(stocked, fields, query):
    store = stocked({"title": "Pendant", "sku": "AB1000"}, {"title": "Pendant"} | fields, "Lamp 4")
    (hit,) = store.search(query, strict=True).hits
    assert hit.id == fields.get("id", "b")
    assert hit.match in ("code", "words")
    store.remove_products([hit.id])
    assert hit.id not in top(store.search(query))
    assert store.verify() == []


def test_a_whole_code_comes_before_a_prefix_and_that_before_a_part(stocked):
    store = stocked({"sku": "XAB123"}, {"sku": "AB1234"})
    assert top(store.search("ab123")) == ["b", "a"]
    store.add_products([Product("c", "", {"sku": "ab-123"})])
    assert top(store.search("ab123"))[0] == "c"


def test_the_id_of_something_else_is_no_code(stocked):
    assert stocked({"category_id": 731902, "stock": 731902}).search("731902").hits == []
