"""Users' files and event schemas.

`sources` gives bytes and lines, `readers` makes rows of them, and `products` and `events` say what
the rows mean, with the help of `dialects`.
"""
