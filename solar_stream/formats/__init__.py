"""Users' files and event schemas.

`sources` gives bytes and lines, `tables` picks the reader that makes rows of them, and `products`,
`events` and `rankings` say what the rows mean.
"""
