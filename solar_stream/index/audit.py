"""Checks that every index over the catalog holds exactly what its products call for."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.index import aliases, columns, lexicon, vocabulary
from solar_stream.index.catalog import Catalog
from solar_stream.index.postings import head_key
from solar_stream.index.products import Unpacked, indexed
from solar_stream.util import hashing
from solar_stream.util.database import Transaction


def problems(catalog: Catalog, txn: Transaction) -> Iterator[str]:
    """Yield a message for each index that does not match the products.

    An index is compared by the sum of its entries' hashes, so that memory stays bounded.
    """
    schema, count = catalog.schema(txn), catalog.doc_id_count(txn)
    keys = catalog.keys.read(txn, count)
    indexes = [i for model in catalog.versions.listed(txn) if (i := catalog.buckets(txn, model))]
    balance: Counter[str] = Counter()
    lengths = np.array(catalog.lexicon.lengths(txn))
    analyzer, words = catalog.lexicon.analyzer(txn), catalog.lexicon.vocabulary.words(txn)
    encoded = catalog.vectors.count(txn)
    unused = set(words)
    records = ((doc_id, Unpacked.of(stored)) for doc_id, stored in catalog.records(txn))
    while products := dict(islice(records, 4_096)):
        doc_ids, ids = np.array(list(products)), [product.id for product in products.values()]
        known = [catalog.doc_id(txn, id_) for id_ in ids], keys[doc_ids].tolist()
        balance["doc ids"] += known != (doc_ids.tolist(), list(map(hashing.key, ids)))
        for index in indexes:
            codes, first_slots = index.hash(ids), np.arange(len(index.seeds)) * index.count
            balance["codes"] += not np.array_equal(index.codes.read(txn, count)[doc_ids], codes)
            balance["bucket postings"] += _digest(codes + first_slots, doc_ids[:, None])
        documents, values = indexed(products, schema)
        for each in lexicon.analyse(analyzer, documents):
            balance["term postings"] += _digest(head_key(each.segment, each.names), each.entries)
            balance["terms by product"] += _row_digest(each.forward)
            lengths -= each.lengths
            unused -= (listed := set(filter(vocabulary.is_listed, each.words.values())))
            balance["words"] += not listed <= words
        for doc_id, product in products.items():
            skus = aliases.of(product.fields)
            balance["SKUs"] += sum(hashing.key(aliases.key(sku, product.id)) for sku in skus)
            balance["product codes"] += _code_digest(doc_id, documents[doc_id].codes)
            if encoded:
                balance["vectors"] += catalog.vectors.is_of(txn, doc_id, product.summary(schema))
        for name, own in values.items():
            packed = b"".join(starmap(columns.cells, own.items()))
            balance[f"values of {name!r}"] += _cell_digest(np.frombuffer(packed, columns.CELL))

    for slots, posted in chain.from_iterable(index.everything(txn) for index in indexes):
        balance["bucket postings"] -= _digest(slots, posted)
    for segment, term, entries in catalog.lexicon.postings.everything(txn):
        balance["term postings"] -= _digest(head_key(segment, np.array([term], np.uint64)), entries)
    balance["terms by product"] -= _row_digest(catalog.lexicon.forward(txn))
    balance["SKUs"] -= _row_digest(txn.cursor(catalog.db.tables[aliases.TABLE]))
    balance["term totals"] = int(lengths.any())
    balance["words"] += len(unused)
    balance["vectors"] -= encoded
    balance["product codes"] -= sum(starmap(_code_digest, catalog.lexicon.codes.everything(txn)))
    for name in catalog.columns.names(txn):
        balance[f"values of {name!r}"] -= _cell_digest(catalog.columns.read(txn, name, count))
    for what, difference in balance.items():
        if difference % 2**64:
            yield f"the index's {what} do not match its products."


def _digest(keys: NDArray[Any], values: NDArray[Any]) -> int:
    mixed = hashing.mix(keys.astype(np.uint64), np.uint64(0)) + values.astype(np.uint64)
    return int(hashing.mix(mixed, np.uint64(0)).sum())


def _row_digest(rows: Iterable[tuple[bytes, bytes]]) -> int:
    return sum(hashing.key(key + value) for key, value in rows)


def _code_digest(doc_id: int, codes: Iterable[str]) -> int:
    return sum(hashing.key(f"{doc_id} {code}") for code in codes)


def _cell_digest(cells: NDArray[Any]) -> int:
    return sum(hashing.key(cell) for cell in cells.view(f"V{cells.itemsize}").tolist())
