"""The view of the products topic: each product, its number and its postings."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgpack

from solar_stream.config import Config
from solar_stream.database import Database, Transaction
from solar_stream.errors import InputError, StoreError
from solar_stream.index import buckets
from solar_stream.index.view import View
from solar_stream.log import codec
from solar_stream.log.cursor import Rejection
from solar_stream.log.interface import Batch, Position
from solar_stream.records import Product

_FORMAT = 1


class Catalog(View):
    """`numbers` maps id to number, for good. `records` maps number to product, while it exists."""

    topic = "products"

    def __init__(self, folder: Path, config: Config) -> None:
        tables = ("numbers", "records", "rejected", *buckets.table_names(config))
        super().__init__(Database.open(folder, tables, _FORMAT))
        self._numbers, self._records = self.db.tables["numbers"], self.db.tables["records"]
        self.buckets = buckets.BucketIndex(self.db, config)
        self._model_id = config.model_id
        with self.db.read() as txn:
            built_for = self.db.get(txn, "model", config.model_id)
        if built_for != config.model_id:
            self.close()
            raise StoreError(
                f"{folder} was built for the model {built_for}, but the config now describes "
                f"{config.model_id}. Undo the change, or delete that folder and run `train`."
            )

    def size(self, txn: Transaction) -> int:
        """How many products there are."""
        return txn.stat(self._records)["entries"]

    def numbered(self, txn: Transaction) -> int:
        """How many numbers are in use, those of removed products included."""
        return txn.stat(self._numbers)["entries"]

    def number(self, txn: Transaction, id_: str) -> int | None:
        key = txn.get(id_.encode(), db=self._numbers)
        return None if key is None else int.from_bytes(key)

    def record(self, txn: Transaction, number: int) -> dict[str, Any] | None:
        packed = txn.get(number.to_bytes(4), db=self._records)
        return None if packed is None else dict(msgpack.unpackb(packed))

    def records(self, txn: Transaction) -> Iterator[tuple[int, dict[str, Any]]]:
        for key, packed in txn.cursor(self._records):
            yield int.from_bytes(key), msgpack.unpackb(packed)

    def get(self, id_: str) -> Product | None:
        with self.db.read() as txn:
            number = self.number(txn, id_)
            record = None if number is None else self.record(txn, number)
        return None if record is None else Product.from_record(record)

    def position_in(self, txn: Transaction) -> Position:
        return dict(self.db.get(txn, "position", {}))

    def _apply(self, txn: Transaction, batch: Batch) -> Sequence[Rejection]:
        changes, rejections = {}, []
        for entry in batch.entries:
            try:
                id_, product = codec.decode_product(entry)
                changes[id_] = product
            except InputError as error:
                rejections.append(Rejection(entry, str(error)))
        self._change(txn, changes)
        self.db.put(txn, "position", batch.position)
        self.db.put(txn, "model", self._model_id)
        return rejections

    def _change(self, txn: Transaction, changes: Mapping[str, Product | None]) -> None:
        first = self.numbered(txn)
        numbered: list[str] = []
        added, removed = {}, {}
        for id_, product in changes.items():
            number = self.number(txn, id_)
            if product is None:
                if number is not None and txn.delete(number.to_bytes(4), db=self._records):
                    removed[number] = id_
                continue
            if number is None:
                number = first + len(numbered)
                numbered.append(id_)
                txn.put(id_.encode(), number.to_bytes(4), db=self._numbers)
            packed = msgpack.packb(product.to_record())
            if txn.replace(number.to_bytes(4), packed, db=self._records) is None:
                added[number] = id_
        self.buckets.register(txn, first, numbered)
        self.buckets.add(txn, added)
        self.buckets.remove(txn, removed)
