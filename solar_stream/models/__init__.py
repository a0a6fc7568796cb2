"""The published form of each model: what training writes and search reads.

Read `published` first, for the set of models that answers a request. `build` is the interface that
the model of every built matcher implements.
"""
