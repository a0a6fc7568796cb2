"""Serves a store over gRPC and HTTP.

Read `service` first, which implements the calls. Both transports, `grpc` and `http`, reach it
through `dispatch`, which checks API keys and limits the load.
"""
