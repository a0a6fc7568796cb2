"""The console: the pages in `static/`, and the calls that only those make.

The calls are private, and may change with any release. Read `routes` first.
"""
