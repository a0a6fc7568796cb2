"""The words that the catalog has. A search looks here for a word's other forms and its typos."""

from collections.abc import Iterable, Mapping

from solar_stream.analysis import text
from solar_stream.analysis.analyzer import Analyzer
from solar_stream.util.database import Database, Transaction

TABLE = "vocabulary"
LONGEST = 48

WORD, STEM = "w", "s"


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
                    key = STEM + stem[::-1]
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
                key = (STEM + stem[::-1]).encode()
                forms = txn.get(key, b"", self._table).decode().split()
                if others := [each for each in forms if each != word]:
                    txn.put(key, " ".join(others).encode(), db=self._table)
                else:
                    txn.delete(key, db=self._table)

    def words(self, txn: Transaction) -> set[str]:
        keys = map(bytes.decode, txn.cursor(self._table).iternext(values=False))
        return {key[1:] for key in keys if key[0] == WORD}

    def _get(self, txn: Transaction, keys: Iterable[str]) -> dict[str, str]:
        found = txn.cursor(self._table).getmulti(list(map(str.encode, keys)))
        return {key.decode(): value.decode() for key, value in found}
