"""Searches as if the store had other rules or synonyms, so that a change can be tried out first."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from solar_stream.analysis.synonyms import Rule as Synonym
from solar_stream.log.rules import Rule
from solar_stream.search.context import Context
from solar_stream.search.reading.reader import Reader
from solar_stream.search.reading.synonyms import thesaurus_of
from solar_stream.search.rules import Rulebook


class Draft(NamedTuple):
    """All the rules, and all the synonyms, to search with. None keeps the store's own."""

    rules: Sequence[Rule] | None = None
    synonyms: Sequence[Synonym] | None = None

    def applied_to(self, context: Context) -> Context:
        products, analyzer = context.products, context.products.reader.analyzer
        if self.rules is not None:
            products = products._replace(rules=Rulebook(self.rules, analyzer))
        if self.synonyms is not None:
            reader = Reader(analyzer, thesaurus_of(self.synonyms, analyzer))
            products = products._replace(reader=reader)
        return replace(context, products=products)
