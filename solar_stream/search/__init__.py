"""Answers queries: everything between a query's text and its hits. Nothing here imports torch.

Read `searcher` first. It opens a `context` for the query, `matching` has the matchers propose
candidates, `ranker` orders them, and `results` has the `collectors` make a page of hits.
"""
