"""Answers queries: everything between a query's text and its hits. Nothing here imports torch.

Read `searcher` first. It opens a `context` for the query, `matching` has the matchers propose
candidates, `ranker` orders them, and `collectors.page` makes a page of hits.
"""
