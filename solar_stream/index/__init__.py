"""The views of the log that each node keeps in LMDB: the catalog and the click counts.

Read `view` first, which applies the log to both, and then `catalog` and `clicks`. Most other
modules are indexes that the catalog maintains.
"""
