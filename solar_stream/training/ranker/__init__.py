"""Training of the ranker, on events that the matchers have not learnt yet.

Read `learner` first: it turns events into examples, and `fit` fits the weights to them. The events
come from `follower` on a live stream, and from `holdout` during `train`.
"""
