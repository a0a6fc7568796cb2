"""Reads products and events from users' files, in many formats and schemas, and writes exports.

`sources` gives bytes and lines, `readers` makes rows of them, and `products` and `events` say what
the rows mean, with the help of `dialects`. Read `reading` first, through which both get their rows.
A *role* is what a column holds, such as the id or the query. In a click log, `click_columns` finds
the roles, `click_rows` reads each row, and `joining` links the rows of one search.
"""
