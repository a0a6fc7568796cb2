"""The HTTP transport: the calls as JSON, the console's files and the metrics.

Read `server` first. `gateway` and `prometheus` are the request handlers that run on it.
"""
