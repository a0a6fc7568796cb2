"""Collectors, which each compute one thing over a query's scored products. Start with `page`."""
