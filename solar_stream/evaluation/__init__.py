"""Measuring results against held-out events."""
