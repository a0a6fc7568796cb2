"""Writes to the log: from callers, from users' files, and from topics that someone else owns.

Read `catalog_writer` and `event_writer` first. `product_files`, `event_files` and `bridge` build on
them.
"""
