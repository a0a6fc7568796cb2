"""The HTTP server: the calls as JSON, the console's files and the metrics."""
