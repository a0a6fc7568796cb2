"""Text analysis: from a query or a title to words, index terms and hashed features.

Read `text` first, which splits text into words. `terms` builds on it for the lexical index,
`vectors` for the networks, and `query_keys` for the click counts.
"""
