"""Measures search results against held-out events.

Read `held_out` first, which scores one store with `metrics`. `trial` compares it with other
engines.
"""
