"""Measures search results against held-out events.

Read `held_out` first, which scores one store with `metrics`, and asks `leakage` whether the store
already has the events. `trial` compares it with other engines.
"""
