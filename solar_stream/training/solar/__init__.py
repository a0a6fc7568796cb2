"""Online training of SOLAR: one small network for each chunk, fed from the log.

Each network learns to predict, from a query, the buckets that its clicked products hash to. Read
`trainer` first, which reads the log, and then `learner`, which trains one chunk.
"""
