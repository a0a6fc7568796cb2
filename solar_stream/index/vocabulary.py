"""The words that the catalog has. A search looks here for a word's other forms and its typos."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, takewhile

from solar_stream.analysis import text
from solar_stream.analysis.analyzer import Analyzer
from solar_stream.util.database import Database, Transaction

TABLE = "vocabulary"
LONGEST = 48

WORD, _STEM = "w", "s"


def is_listed(word: str) -> bool:
    """Whether a word is of the kind that has forms and typos. Numbers and codes are not."""
    if word.isascii():
        return word.isalpha() and len(word) <= LONGEST
    return len(word) <= LONGEST and not (text.is_unspaced(word) or any(map(str.isdigit, word)))


class Vocabulary:
    """Two sorted lists in one table, whose values are words with spaces between.

    | Key | Value | Next to it are |
    |---|---|---|
    | `w`, a word | its spellings that differ from it | words that start alike |
    | `s`, a stem backwards | the words that have that stem | compounds that end alike |
    """

    def __init__(self, db: Database) -> None:
        self._table = db.tables[TABLE]

    def add(self, txn: Transaction, analyzer: Analyzer, met: Mapping[str, str]) -> None:
        """Add any of these words that are new. `met` maps each spelling to its normal form."""
        listed = [(word, spelling) for spelling, word in met.items() if is_listed(word)]
        known, stems = self._get(txn, [WORD + word for word, _ in listed]), analyzer.stemming.stems
        rows: dict[str, str] = {}
        forms: dict[str, str] = {}
        for word, spelling in listed:
            before = known.get(key := WORD + word)
            if before is None or (spelling != word and spelling not in before.split()):
                row = "" if spelling == word else spelling
                known[key] = rows[key] = f"{before} {row}" if before else row
                for stem in stems(word, spelling):
                    key = _STEM + stem[::-1]
                    forms[key] = f"{forms[key]} {word}" if key in forms else word
        for key, before in self._get(txn, forms).items():
            forms[key] = " ".join(dict.fromkeys(f"{before} {forms[key]}".split()))
        for part in (forms, rows):
            txn.cursor(self._table).putmulti([(k.encode(), part[k].encode()) for k in sorted(part)])

    def remove(self, txn: Transaction, analyzer: Analyzer, words: Iterable[str]) -> None:
        """Remove words that no product has any more."""
        for word in filter(is_listed, words):
            spellings = (txn.pop((WORD + word).encode(), self._table) or b"").decode().split()
            for stem in {
                s for each in (word, *spellings) for s in analyzer.stemming.stems(word, each)
            }:
                key = (_STEM + stem[::-1]).encode()
                if others := [each for each in self.with_stem(txn, stem) if each != word]:
                    txn.put(key, " ".join(others).encode(), db=self._table)
                else:
                    txn.delete(key, db=self._table)

    def among(self, txn: Transaction, words: Iterable[str]) -> set[str]:
        """Return those of the words that the catalog has."""
        keys = f" {WORD}".join(["", *words]).encode().split()  # Far quicker than one at a time.
        return {key[1:].decode() for key, _ in txn.cursor(self._table).getmulti(keys)}

    def spelling(self, txn: Transaction, word: str) -> str:
        """Return a word as the catalog writes it, with its accents if it ever has them."""
        return max(txn.get((WORD + word).encode(), b"", self._table).decode().split() or [word])

    def has_start(self, txn: Transaction, start: str) -> bool:
        """Return whether any word starts so."""
        cursor, key = txn.cursor(self._table), (WORD + start).encode()
        return cursor.set_range(key) and cursor.key().startswith(key)

    def starting(self, txn: Transaction, start: str, most: int | None = None) -> list[str]:
        """Return the first words that start so."""
        return [key[1:].decode() for key in islice(self._keys(txn, WORD + start), most)]

    def with_stem(self, txn: Transaction, stem: str) -> list[str]:
        return txn.get((_STEM + stem[::-1]).encode(), b"", self._table).decode().split()

    def stems_ending(self, txn: Transaction, end: str, most: int) -> list[str]:
        """Return the first stems that end so."""
        return [key.decode()[:0:-1] for key in islice(self._keys(txn, _STEM + end[::-1]), most)]

    def _get(self, txn: Transaction, keys: Iterable[str]) -> dict[str, str]:
        found = txn.cursor(self._table).getmulti(list(map(str.encode, keys)))
        return {key.decode(): value.decode() for key, value in found}

    def _keys(self, txn: Transaction, prefix: str) -> Iterator[bytes]:
        cursor, start = txn.cursor(self._table), prefix.encode()
        keys = cursor.iternext(values=False) if cursor.set_range(start) else iter(())
        return takewhile((start + b"\xff").__gt__, keys)
