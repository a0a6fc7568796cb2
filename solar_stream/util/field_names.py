"""What a field's name says about its values, in the languages that shops' exports mostly use."""

import re
from functools import lru_cache

_CAMEL, _NOT_A_LETTER = re.compile(r"(?<=[a-z])(?=[A-Z])"), re.compile(r"[\W\d_]+")
_THING = "art|article|artikel|catalog|catalogue|item|model|oem|part|product|stock|style|variants?"
_CODE = re.compile(
    r"(^|_)(skus?|eans?|upc[ae]?|gtins?|isbns?|issn|mpn|asin|pzn|bar_?codes?|oem|plu)($|_)"
    rf"|(^|_)({_THING})_?(code|ids?|no|nr|num|number|nummer|ref)$"
    r"|(^|_)(ref|r[eé]f[eé]rence|referen[cz]i?a)$"
    r"|^(code|c[oó]digo|codice|kod|jan|model|variants|артикул)$"
)
_LABEL = re.compile(
    r"(^|_)(brands?|mar(ca|ka|ke|que)|manufacturer|hersteller|vendor|authors?|artists?|[ck]at[eé]gor\w*"
    r"|type|tags?|keywords?|name|subtitle)($|_)"
)
_CATEGORY = re.compile(
    r"(^|_)([ck]at[eé]gor\w*|breadcrumbs?|taxonomy|departments?|collections?|product_type)($|_)"
)
_COST = re.compile(
    r"(^|_)((?<!shipping_)(?<!delivery_)costs?|cogs?|wholesale|margin|markup|profit|suppliers?"
    r"|internal|private|(purchase|purchasing|buy|buying|pricing_min|floor)_price"
    r"|einkaufs?preis|ek_preis|prix_d_achat|(?<!shipping_)(?<!delivery_)cost[eo]|inkoopprijs)($|_)"
)
_WORDLIKE = re.compile(r"(^|_)(year|jahr|jahrgang|ann[eé]e|vintage|size|sizes)$")


def _words(name: str) -> str:
    return _NOT_A_LETTER.sub("_", _CAMEL.sub("_", name).lower()).strip("_")


@lru_cache(maxsize=8_192)
def holds_codes(name: str) -> bool:
    """Whether a field holds codes of the product itself, as `EAN13` and `variants.sku` do."""
    return bool(_CODE.search(_words(name)))


def holds_categories(name: str) -> bool:
    """Whether a field places a product in the shop's aisles, as `sub_category` does."""
    return bool(_CATEGORY.search(_words(name)))


@lru_cache(maxsize=8_192)
def holds_costs(name: str) -> bool:
    """Whether a field says what the shop pays, or to whom, as `wholesale_price` does."""
    return bool(_COST.search(_words(name)))


def holds_labels(name: str) -> bool:
    """Whether a field says what a product is or who made it, as a category and a brand do."""
    return bool(_LABEL.search(_words(name)))


@lru_cache(maxsize=8_192)
def holds_searched_numbers(name: str) -> bool:
    """Whether shoppers type a field's numbers, as they do a code, a year or a size."""
    return holds_codes(name) or bool(_WORDLIKE.search(_words(name)))
