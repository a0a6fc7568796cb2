"""Checkpoints: immutable, checksummed blobs under a small manifest."""
