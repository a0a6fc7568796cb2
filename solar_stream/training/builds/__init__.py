"""Batch learning from the log that needs no torch: the label tree, and parts of ELIAS."""
