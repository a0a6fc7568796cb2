"""The gRPC transport, which is all in `server`."""
