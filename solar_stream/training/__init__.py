"""Trains the models from the log. This is the only package that imports torch.

Read `catch_up` first: it is the `train` command, and calls all the rest. `solar` and `ranker` learn
as events arrive, and `builder` makes the built matchers in batches.
"""
