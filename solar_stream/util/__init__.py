"""Plumbing that knows nothing of search: files, locks, hashes, LMDB, threads and progress."""
