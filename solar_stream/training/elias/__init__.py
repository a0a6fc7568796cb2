"""Batch training of ELIAS. Read `models.elias` for what the model is, and then `build`."""
