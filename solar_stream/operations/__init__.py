"""What an operator does to a whole store, mostly while it runs.

Each module is one operation, and can be read alone. Start with `status`. A *view* here is anything
that is derived from the log: an index, a chunk, the ranker or a build.
"""
