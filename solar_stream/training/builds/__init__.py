"""What the built matchers share for training in batches. None of it needs torch.

Read `corpus` first, for what a build learns from. `schedule` decides when to build, and the other
modules hold the TF-IDF vectors, the clustering and the linear classifiers.
"""
