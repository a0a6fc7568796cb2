"""The inner loops of a search, compiled by numba, and the byte layouts that they read.

Read `arrays` first for the shared types, then `jit` for how a function becomes a kernel. `bm25`,
`solar`, `tree` and `elias` each serve one matcher, and `ranker` computes the final scores.
"""
