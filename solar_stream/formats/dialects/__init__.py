"""Dialects, which each say how one shop system or analytics schema lays out its rows.

The first one that recognises a file's columns reads it. Read `variants` first for catalogs, and
`ubi` for click logs.
"""

from solar_stream.formats.dialects import metarank, shopify, ubi, woocommerce

CATALOGS = (shopify.DIALECT, woocommerce.DIALECT)
"""Exports in which one product has several rows. Each is a `variants.Dialect`."""

CLICK_LOGS = {"UBI": ubi.roles_of, "Metarank": metarank.roles_of}
"""The click log dialects, by name.

Each function takes a row's names, and the column that would usually fill each role. It returns the
roles in its dialect, or None if the row is not in that dialect.
"""
