"""Google Merchant Center's feeds. They have one row for each product, so nothing is folded."""

from solar_stream.analysis import markup
from solar_stream.formats import cells, columns
from solar_stream.formats.dialects.variants import Values

MARKS = {"link", "availability"}


def tidied(record: Values, row: Values) -> Values:
    """Tidy a feed's record: strip the description's HTML, and add the price's currency.

    The cost of goods is left out, as every searcher would be shown it.
    """
    record.pop("cost_of_goods_sold", None)
    if "description" in record:
        record["description"] = markup.text_of(record["description"])
    price = cells.numeral(str(columns.value_at(row, "price")), quantity=True)
    return {"currency": price.currency, **record} if price and price.currency else record
