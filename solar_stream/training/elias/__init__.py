"""Batch training of ELIAS."""
