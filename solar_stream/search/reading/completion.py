"""Finds the words that an unfinished one may become."""

from solar_stream.index.lexicon import SPAN
from solar_stream.kernels import clauses, postings, word_list
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.strings import Text
from solar_stream.search.reading import language as lang
from solar_stream.search.reading.hashes import text_word
from solar_stream.search.reading.tables import Tables

_READ, _KEPT = 5_000, 50
_UNFINISHED = 0.7  # The weight of a word that the last one is the start of.


@kernel
def add_commonest(out: list[int], tables: Tables, start: Text) -> None:
    """Add an alternative for each of the words that start so and that most products have."""
    language, vocabulary, _, (tree, _, count, _, _), _ = tables
    if lang.is_unspaced(language, start):
        return
    terms = [text_word(word) for word in word_list.starting(vocabulary, start, _READ)]
    counts = postings.heads(tree, clauses.array(terms), 0, -(-count // SPAN))[1]
    for _ in range(min(_KEPT, len(terms))):
        best = counts.argmax()
        if counts[best]:
            out.append(clauses.single(terms[best], _UNFINISHED, clauses.WORD))
        counts[best] = 0
