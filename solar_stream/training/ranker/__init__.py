"""Training of the ranker, on events that the matchers have not learnt yet."""
