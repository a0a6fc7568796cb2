"""Imports products from files, for `import-products`."""

from array import array
from contextlib import closing
from itertools import islice

import numpy as np

from solar_stream.errors import InputError, shown
from solar_stream.formats.products import ProductReader
from solar_stream.ingest import bulk
from solar_stream.ingest.bulk import Imported, Spool
from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.ingest.files import FileImport, summary
from solar_stream.node import Node
from solar_stream.util import hashing


def run(
    node: Node,
    writer: CatalogWriter,
    job: FileImport,
    merge: bool,
    replace: bool,
    allow_removals: bool,
) -> Imported:
    """Check every product in the files, and then write them unless it is a dry run.

    `merge` keeps the fields that a row does not name. `replace` removes the products that the files
    lack, and needs `allow_removals` to remove over a tenth of the catalog.
    """
    check, met = writer.checker(merge=merge), array("Q")
    with closing(Spool(node)) as spool:
        with job.reading() as reading:
            reader = ProductReader(reading, check.fields(), lambda i: met.append(hashing.key(i)))
            spool.extend(reader.read(check))
        keys = np.unique(np.frombuffer(met, np.uint64))
        if replace and reading.unreadable:
            raise InputError(
                "some rows cannot be read at all, so --replace might remove their products. "
                "Nothing was imported; fix them first."
            )
        absent = _absent(node, keys, allow_removals) if replace else []
        if not job.dry_run:
            bulk.write_all(spool, spool.count, writer.batch_writer(merge=merge), job.progress)
            pending = iter(absent)
            while batch := list(islice(pending, 8_192)):
                writer.remove(batch)
    return summary(reading, records=spool.count, repeated=len(met) - len(keys), removed=len(absent))


def _absent(node: Node, keys: np.typing.NDArray[np.uint64], allow_removals: bool) -> list[str]:
    catalog = node.catalog
    with catalog.db.read() as txn:
        doc_ids = np.flatnonzero(~np.isin(catalog.keys.read(txn, catalog.doc_id_count(txn)), keys))
        ids = [found.id for doc_id in doc_ids.tolist() if (found := catalog.record(txn, doc_id))]
        size = catalog.size(txn)
    if 10 * len(ids) > size and not allow_removals:
        raise InputError(
            f"--replace would remove {len(ids):,} of the {size:,} products, such as "
            f"{shown(ids[0])}, which is over a tenth. Nothing was imported; if that is right, "
            "pass --allow-removals."
        )
    return ids
