"""Finds the product that a query names outright, by its id or by a code."""

import numpy as np

from solar_stream import limits
from solar_stream.index.lexicon import DOC_SHIFT, SPAN
from solar_stream.kernels import btree, postings, strings, word_list
from solar_stream.kernels.btree import BTree
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import big_endian, u32
from solar_stream.kernels.strings import Text
from solar_stream.search.reading import hashes
from solar_stream.search.reading import language as lang
from solar_stream.search.reading.language import BLANK, DIGIT, NUMERIC, Word
from solar_stream.search.reading.tables import Tables, doc_freq, heads

_LONGEST_WORDLIKE = 4  # 3d, ps5 and usb3 are words, though they hold digits.
_POINT = ord(".")


@kernel
def named_product(
    tables: Tables, ids: BTree, records: BTree, query: Text, words: list[Word]
) -> int:
    """Return the doc id of the product whose id or code is the query, unless the query is also an
    ordinary word or number in the catalog's text. If there is none, return -1."""
    language = tables[0]
    while len(query) and lang.kind(language, query[0]) & BLANK:
        query = query[1:]
    while len(query) and lang.kind(language, query[-1]) & BLANK:
        query = query[:-1]
    if not 0 < len(strings.encoded(query)) <= limits.ID_BYTES:
        return -1
    (upper, lower), doc_id = lang.in_both_cases(language, query), -1
    for each in (query, upper, lower):
        doc_id = _with_id(ids, records, each) if doc_id < 0 else doc_id
    digits = lang.kinds(language, query)[0] & NUMERIC != 0
    if doc_id < 0 and digits:
        doc_id = _only_one_with_code(tables, query)
    number = lang.kinds(language, query)[0] & DIGIT != 0
    for code in query:
        number = number and (code == _POINT or lang.kind(language, code) & DIGIT != 0)
    if doc_id < 0 or not words or (len(query) > _LONGEST_WORDLIKE and digits and not number):
        return doc_id
    for word in words:
        # A number in a description is chance, but a word in a field is a real match.
        if not doc_freq(
            tables, hashes.title_word(word[0]) if number else hashes.text_word(word[0])
        ):
            return doc_id
    return -1


@kernel
def _with_id(ids: BTree, records: BTree, id_: Text) -> int:
    at, size = word_list.value(ids, strings.encoded(id_))
    if size and btree.find(records, np.full(1, big_endian(at), np.uint64))[1][0]:
        return int(np.int64(big_endian(at)))
    return -1


@kernel
def _only_one_with_code(tables: Tables, query: Text) -> int:
    code = lang.squashed(tables[0], query)
    if lang.is_distinctive(tables[0], code):
        runs, counts = heads(tables, hashes.code(code))
        if counts[0] == 1:
            entry = u32(runs[0, postings.ADDRESS])
            return int(runs[0, postings.SEGMENT] * SPAN + (entry >> DOC_SHIFT))
    return -1
