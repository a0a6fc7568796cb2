"""The inner loops of a search, compiled by numba, and the byte layouts that they read."""
