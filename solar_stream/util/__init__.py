"""General helpers that know nothing of search: files, locks, hashes, LMDB, threads and progress.

The modules are independent. Read `database` first, as the index and the embedded log are built on
it.
"""
