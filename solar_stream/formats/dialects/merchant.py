"""Google Merchant Center's feeds. They have one row for each product, so nothing is folded."""

from solar_stream.analysis import markup
from solar_stream.formats import cells, columns
from solar_stream.formats.dialects import parts
from solar_stream.formats.dialects.export import Export, Values

MARKS = {"link", "availability"}


def tidied(record: Values, row: Values, export: Export) -> Values:
    """Tidy a feed's record: strip the description's HTML, make `price` what a shopper pays now, and
    add its currency."""
    if "description" in record:
        record["description"] = markup.text_of(record["description"])
    price = cells.numeral(str(columns.value_at(row, "price")), quantity=True)
    usual, sale = record.get("price"), record.get("sale_price")
    if isinstance(usual, int | float) and isinstance(sale, int | float):
        start, _, end = str(record.get("sale_price_effective_date", "")).partition("/")
        if (offer := parts.Offer.of(usual, sale)).usual and parts.is_now(start, end, export):
            record |= parts.cheapest([offer])
    return {"currency": price.currency, **record} if price and price.currency else record
