"""The matchers, which each propose products for a query."""
