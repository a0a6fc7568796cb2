"""The published form of each model: what training writes and search reads."""
