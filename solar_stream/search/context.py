"""One consistent view of everything that a query is answered from."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.analyzer import Word, analyzer_for
from solar_stream.analysis.features import of_word
from solar_stream.analysis.vectors import Vector
from solar_stream.config import SearchSettings
from solar_stream.index import codes, lexicon, vectors, vocabulary
from solar_stream.index.catalog import IDS, RECORDS, Catalog
from solar_stream.index.clicks import PRODUCTS, QUERIES, Clicks
from solar_stream.kernels import clicks, memo, nets
from solar_stream.kernels.bm25 import LexiconView
from solar_stream.kernels.btree import NO_TREE, BTree, MappedFile
from solar_stream.kernels.similarity import VectorsView
from solar_stream.kernels.solar import BucketsView
from solar_stream.models.published import Models
from solar_stream.node import Node
from solar_stream.records import Query
from solar_stream.schema import Schema
from solar_stream.search.reading import language
from solar_stream.search.reading.reader import Reader, Reading, Sources
from solar_stream.search.reading.synonyms import Thesaurus, thesaurus_of
from solar_stream.search.reading.tables import Tables
from solar_stream.search.request import Request
from solar_stream.search.rules import Rulebook
from solar_stream.search.values.mirror import Mirror, Values
from solar_stream.search.values.passing import Mask, passing
from solar_stream.util.database import Transaction

_EVERYTHING: NDArray[np.bool_] = np.empty(0, np.bool_)


CatalogTables: TypeAlias = tuple[
    LexiconView, NDArray[np.uint64], NDArray[np.float64], BTree, BTree, BucketsView
]
_NO_BUCKETS: BucketsView = NO_TREE, 1, np.empty((0, 1), np.uint16)


class CatalogView(NamedTuple):
    """The catalog as of one transaction. The arrays have a row for each doc id."""

    version: int
    model: str
    count: int  # type: ignore[assignment]
    """How many doc ids are in use."""
    size: int
    """How many products there are. Unlike `count`, it is the same on every host."""
    schema: Schema
    keys: NDArray[np.uint64]
    added: NDArray[np.float64]
    ids: BTree
    records: BTree
    buckets: BucketsView | None
    """None if the model has no complete index, so that its nets cannot be used."""
    lexicon: LexiconView
    words: Tables
    reader: Reader
    encoded_by: tuple[str, str]
    """The identity of the encoder that made the vectors, if there are any."""
    vectors: VectorsView
    rules: Rulebook | None
    """None if there are no rules."""
    tables: CatalogTables
    """`lexicon`, `keys`, `added`, `ids`, `records` and `buckets`, for a kernel."""

    @property
    def sources(self) -> Sources:
        return self.words, self.reader.thesaurus, self.keys, self.ids, self.records


class ClickState(NamedTuple):
    """The click index as of one transaction."""

    version: int
    tables: clicks.ClickView


@dataclass
class Context:
    """Everything that one search reads: its request, the models, and a read transaction on each
    index.

    The transactions end with the `with` block, and kernels must not use the context after that.
    """

    opener: "Contexts"
    """The `Contexts` that opened this one. Holding it keeps the index files mapped."""
    query: Query
    request: Request
    settings: SearchSettings
    models: Models
    catalog: Catalog
    txn: Transaction
    products: CatalogView
    clicks: Clicks
    clicks_txn: Transaction
    click_view: ClickState
    allowed: NDArray[np.bool_]
    """Which doc ids pass the filters. Empty if there is no filter."""
    passing: int
    """How many products pass the filters."""
    masks: Sequence[Mask] = ()
    """Which pass each of the request's conditions, and then anything else that `allowed` needs."""
    held_out: bool = False
    """Whether the models are known not to have learnt this query, as when fitting the ranker."""
    # In Python 3.11, a `cached_property` would let only one thread at a time read its query.
    _reading: Reading | None = field(default=None, init=False)
    _key: bytes = field(default=b"", init=False)

    @property
    def key(self) -> bytes:
        """The query's key in the click counts."""
        self._key = self._key or self.clicks.keys.of(self.clicks_txn, self.query)
        return self._key

    @property
    def reading(self) -> Reading:
        """The query as the catalog understands it."""
        if self._reading is None:
            query, products = self.query if isinstance(self.query, str) else "", self.products
            self._reading = products.reader.read(query, products.sources, self.request.prefix)
        return self._reading

    @property
    def corrections(self) -> Mapping[Word, Word]:
        """The typos, which are looked for only if the lexical matcher takes part."""
        chosen = self.request.matchers
        return self.reading.corrections if not chosen or "lexical" in chosen else {}

    def normalised(self) -> Query:
        """Return the query as the models take it. A word that they have learnt is not corrected, as
        shoppers may well use one that no product has."""
        query = analyzer_for(self.models.language).normalised(self.query)
        if not (isinstance(query, str) and (corrections := self.corrections)):
            return query
        meant = {a.text: b.text for a, b in corrections.items() if not self._is_learnt(a.text)}
        return " ".join([meant.get(word, word) for word in query.split()])

    def _is_learnt(self, word: str) -> bool:
        vector = Vector(of_word(word), b"").arrays()
        return len(nets.activate(self.models.nets.table, *vector)[nets.ANSWERING]) > 0

    @property
    def values(self) -> Values:
        products = self.products
        return Values(self.opener.mirror, self.catalog, self.txn, products.schema, products.count)

    def narrowed(self, mask: Mask) -> "Context":
        """Return a context that allows only products which are also in this mask."""
        allowed = mask & (self.allowed if len(self.allowed) else self.values.present())
        count = int(np.count_nonzero(allowed))
        return replace(self, allowed=allowed, passing=count, masks=[*self.masks, mask])

    def unfiltered(self) -> "Context":
        return replace(self, allowed=_EVERYTHING, passing=self.products.size, masks=())

    def asking(self, **options: object) -> "Context":
        """Return a context whose request has other values for these options."""
        request = copy.copy(self.request)
        for name, value in options.items():
            setattr(request, name, value)
        return replace(self, request=request)

    def for_query(self, query: Query) -> "Context":
        """Return a context for another query that shares this one's transactions and filters."""
        other = object.__new__(Context)  # `replace` would take ten times as long.
        other.__dict__.update(self.__dict__, query=query, _reading=None, _key=b"")
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.txn.abort()
        self.clicks_txn.abort()


class Contexts:
    """Opens a `Context` for each search, from any thread.

    It caches its view of each index, and reads it again only after a write or a change of model.
    """

    def __init__(self, node: Node) -> None:
        self._catalog, self._clicks, self._settings = node.catalog, node.clicks, node.config.search
        self._catalog_file, self._clicks_file = map(MappedFile, (node.catalog.db, node.clicks.db))
        self.secret = node.config.store_id.encode()
        """The key that hides group names in page tokens. Every node of the store has it, and no
        client does."""
        self.mirror, self._word_memo = Mirror(), memo.new()
        self._rules: tuple[object, Rulebook | None] | None = None
        self._products: CatalogView | None = None
        self._click_view: ClickState | None = None
        self._thesaurus: tuple[object, Thesaurus] | None = None
        self._reader: tuple[object, Reader] | None = None

    def open(self, models: Models, query: Query, request: Request) -> Context:
        """Begin a read transaction on each index, and evaluate the request's filters."""
        txn, clicks_txn = self._catalog.db.read(), self._clicks.db.read()
        try:
            products, click_view = self._products, self._click_view
            if products is None or (products.version, products.model) != (txn.id(), models.id):
                self._products = products = self._read_products(txn, models.id)
            if click_view is None or click_view.version != clicks_txn.id():
                self._click_view = click_view = self._read_clicks(clicks_txn)
            views = self._catalog, txn, products, self._clicks, clicks_txn, click_view
            unfiltered = *views, _EVERYTHING, products.size
            context = Context(self, query, request, self._settings, models, *unfiltered)
            for condition in request.conditions:
                context = context.narrowed(passing(context.values, condition))
        except BaseException:
            txn.abort()
            clicks_txn.abort()
            raise
        return context

    def _read_products(self, txn: Transaction, model: str) -> CatalogView:
        catalog, tree = self._catalog, self._catalog_file.tree
        count, size = catalog.doc_id_count(txn), catalog.size(txn)
        title, text = (length / max(size, 1) for length in catalog.lexicon.lengths(txn))
        buckets = None
        if index := catalog.versions.complete(txn, model, count):
            buckets = tree(txn, index.table), index.span, index.codes.read(txn, count)
        arrays = catalog.keys.read(txn, count), catalog.added.read(txn, count)
        terms = tree(txn, lexicon.POSTINGS), tree(txn, lexicon.FORWARD), count, size, (title, text)
        schema, stored = catalog.schema(txn), (tree(txn, IDS), tree(txn, RECORDS))
        reader = self._reader_for(txn)
        listed = tree(txn, vocabulary.TABLE), tree(txn, codes.TABLE)
        remembered = self._word_memo.ctypes.data, reader.serial
        words = language.view_of(reader.analyzer), *listed, terms, remembered
        indexes = *arrays, *stored, buckets, terms, words, reader
        meaning = tree(txn, vectors.VECTORS), tree(txn, vectors.SIGNS), catalog.vectors.mean(txn)
        encoder = catalog.vectors.state(txn)[:2]
        others = (
            encoder,
            meaning,
            self._rules_for(txn),
            (terms, *arrays, *stored, buckets or _NO_BUCKETS),
        )
        return CatalogView(txn.id(), model, count, size, schema, *indexes, *others)

    def _rules_for(self, txn: Transaction) -> Rulebook | None:
        stored, kept = self._catalog.rules, self._rules
        version = analyzer, _ = self._catalog.lexicon.analyzer(txn), stored.version(txn)
        if kept is None or kept[0] != version:
            rules = stored.all(txn)
            self._rules = kept = version, Rulebook(rules, analyzer) if rules else None
        return kept[1]

    def _reader_for(self, txn: Transaction) -> Reader:
        """Keep the reader, and all that it remembers, through writes that change no word."""
        words, synonyms = self._catalog.lexicon, self._catalog.synonyms
        analyzer, thesaurus, reader = words.analyzer(txn), self._thesaurus, self._reader
        rules = analyzer, synonyms.version(txn)
        if thesaurus is None or thesaurus[0] != rules:
            self._thesaurus = thesaurus = rules, thesaurus_of(synonyms.rules(txn), analyzer)
        version = rules, words.version(txn)
        if reader is None or reader[0] != version:
            self._reader = reader = version, Reader(analyzer, thesaurus[1])
        return reader[1]

    def _read_clicks(self, txn: Transaction) -> ClickState:
        queries, products = (self._clicks_file.tree(txn, name) for name in (QUERIES, PRODUCTS))
        calendar, midpoint = self._clicks.calendar(txn), self._clicks.midpoint(txn)
        spans = np.array([[*calendar.starts, np.inf], calendar.elapsed])
        return ClickState(txn.id(), (queries, products, spans, calendar.half_life, midpoint))
