"""Collectors, which each compute one thing over a query's products.

`matches` says which products answer the query. `page` takes them by relevance, `sorting` by fields
and `listing` by what shoppers choose, all into the same `hits`. `facets` counts their values.
"""
