"""Batch training of the label tree (XR-Linear), which is all in `build`. It needs no torch."""
