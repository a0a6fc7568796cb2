"""Reads a query against the catalog: its typos, and what else each of its words may stand for.

Read `reader` first. It takes each word's `alternatives` and `synonyms`, and corrects the `spelling`
of those that have none.
"""
