"""Makes this node's vectors for the semantic matcher, a few products at a time."""

import logging

from solar_stream.analysis import encoder
from solar_stream.errors import UnavailableError
from solar_stream.index.catalog import Catalog
from solar_stream.index.products import Unpacked
from solar_stream.node import Node
from solar_stream.util import files
from solar_stream.util.database import Transaction
from solar_stream.util.progress import Progress, silent
from solar_stream.util.threads import ThreadPool, cores

_logger = logging.getLogger(__name__)

_A_THREAD = 128  # About a second's work.


def catch_up(node: Node, progress: Progress) -> None:
    """Encode as many products as are waiting now, on every core. A missing model is a warning."""
    try:
        done = step(node, cores())
        total = done + lag(node)
        while done < total and (more := step(node, cores())):
            done += more
            progress("Encoding products", min(done, total), total)
    except UnavailableError as error:
        _logger.warning("%s Search goes on without it", error)


def lag(node: Node) -> int:
    """Return how many products wait for a vector. None does if the matcher is switched off."""
    catalog, model = node.catalog, node.cluster.encoder
    with catalog.db.read() as txn:
        return catalog.vectors.lag(txn, model, catalog.doc_id_count(txn)) if model else 0


def step(node: Node, threads: int) -> int:
    """Encode the next products, and return how many. It downloads the model if need be."""
    catalog, vectors, model = node.catalog, node.catalog.vectors, node.cluster.encoder
    if not model:
        return 0
    loaded = _load(catalog, model)
    with catalog.db.read() as txn:
        current = vectors.state(txn)[:2] == loaded.identity
    if current and not lag(node):
        return 0
    with files.lock(node.path / "locks/vectors"):
        with catalog.db.write() as txn:
            if vectors.state(txn)[:2] != loaded.identity:
                vectors.start(txn, *loaded.identity, loaded.size)
            waiting = vectors.waiting(txn, catalog.doc_id_count(txn), _A_THREAD * threads)
            texts = _texts(catalog, txn, waiting)
        distinct = list({*texts.values()} - {""})
        made = ThreadPool(threads, silent).map("", loaded.of_product, distinct)
        by_text = dict(zip(distinct, made, strict=True))
        with catalog.db.write() as txn:
            vectors.put(txn, {n: (text, by_text.get(text)) for n, text in texts.items()})
            vectors.change(txn, _texts(catalog, txn, waiting))  # Some may have changed meanwhile.
    return len(texts)


def _texts(catalog: Catalog, txn: Transaction, doc_ids: list[int]) -> dict[int, str]:
    schema, found = catalog.schema(txn), {n: catalog.record(txn, n) for n in doc_ids}
    return {n: Unpacked.of(each).summary(schema) if each else "" for n, each in found.items()}


def _load(catalog: Catalog, model: str) -> encoder.Encoder:
    """Load the model, and keep any failure in the index, for `status` to show."""
    problem = ""
    try:
        return encoder.load(model, download=True)
    except UnavailableError as error:
        problem = str(error)
        raise
    finally:
        with catalog.db.read() as txn:
            known = catalog.vectors.problem(txn)
        if problem != known:
            with catalog.db.write() as txn:
                catalog.vectors.set_problem(txn, problem)
