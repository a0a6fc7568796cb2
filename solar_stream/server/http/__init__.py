"""The HTTP API: the gRPC calls as JSON, InstantSearch's routes, the console and the metrics.

`app` lists the routes, `gateway` admits a call, and `server` runs an app on uvicorn.
"""
