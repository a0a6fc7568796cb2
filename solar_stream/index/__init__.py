"""The views of the log that live in LMDB, local to each host."""
