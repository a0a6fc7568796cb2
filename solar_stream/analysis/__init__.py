"""Text analysis: from a query or a product's text to words, index terms and hashed features.

Read `analyzer` first. It splits text into normal words, with the help of `text`, `quantities` and
`languages`. `terms` builds on it for the lexical index, and `vectors` for the networks.
"""
