"""A query's path, from its text to its hits. Nothing here imports torch."""
