"""Dialects, which each say how one shop system or analytics schema lays out its rows.

The first one that recognises a file's columns reads it. Read `variants` first for catalogs, and
`ubi` for click logs.
"""

from solar_stream.formats.dialects import (
    bigcommerce,
    magento,
    metarank,
    prestashop,
    shopify,
    ubi,
    vendure,
    woocommerce,
)
from solar_stream.formats.dialects.variants import Dialect

CATALOGS: tuple[Dialect, ...] = tuple(
    each.DIALECT
    for each in (shopify, woocommerce, magento, bigcommerce, prestashop, vendure, metarank)
)
"""The exports of shop systems. Each is a `variants.Dialect`."""

CLICK_LOGS = {"UBI": ubi.roles_of, "Metarank": metarank.roles_of}
"""The click log dialects, by name.

Each function takes a row's names, and the column that would usually fill each role. It returns the
roles in its dialect, or None if the row is not in that dialect.
"""
