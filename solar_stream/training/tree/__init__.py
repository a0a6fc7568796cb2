"""Batch training of the label tree (XR-Linear). It needs no torch."""
