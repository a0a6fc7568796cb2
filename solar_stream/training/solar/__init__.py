"""Online training of SOLAR: one small network for each chunk, fed from the log."""
