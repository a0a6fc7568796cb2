"""Text analysis: from a query or a title to words, index terms and hashed features."""
