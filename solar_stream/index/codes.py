"""Every product's codes as plain text, which is scanned for a part of one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from solar_stream.util.database import Database, Transaction

TABLE = "codes"

PAGE = 256


class Codes:
    """Maps a page of doc ids to a line for each, in which every code has a space on both sides."""

    def __init__(self, db: Database) -> None:
        self._table = db.tables[TABLE]

    def change(self, txn: Transaction, codes: Mapping[int, Sequence[str]]) -> None:
        """Set the squashed codes of each doc id."""
        pages: dict[int, list[int]] = defaultdict(list)
        for doc_id in codes:
            pages[doc_id // PAGE].append(doc_id)
        for page, doc_ids in pages.items():
            key = page.to_bytes(4)
            lines = txn.get(key, b"\n" * (PAGE - 1), self._table).decode().split("\n")
            for doc_id in doc_ids:
                lines[doc_id % PAGE] = f" {' '.join(own)} " if (own := codes[doc_id]) else ""
            txn.put(key, "\n".join(lines).encode(), db=self._table)

    def everything(self, txn: Transaction) -> Iterator[tuple[int, list[str]]]:
        """Yield each doc id that has codes, with them."""
        for key, page in txn.cursor(self._table):
            lines = enumerate(page.decode().split("\n"), PAGE * int.from_bytes(key))
            yield from ((doc_id, line.split()) for doc_id, line in lines if line)
