"""Fields' values in memory, for filters, facets and sorting.

Read `mirror` first. `passing` evaluates filters on it.
"""
