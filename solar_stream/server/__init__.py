"""The gRPC service, and a client for it."""
