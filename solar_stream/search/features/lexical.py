"""Features of how well the query's words match the title and the searched text."""

from solar_stream.kernels import bm25
from solar_stream.kernels.arrays import SCORE, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.search.features.group import Group, log1p

_SCORES = ("lexical", "log title", "title share", "log text", "text share")
_SHARES = ("query in title", "query in text", "title in query", "best query in title")
_NAMES = (*_SCORES, *_SHARES, "exact title", "words covered")


@kernel
def _fill_scores(signals: Floats, out: Floats) -> None:
    (lexical, log_title, title_share, log_text, text_share), top_title, top_text = out, 1e-9, 1e-9
    for i in range(len(signals)):
        top_title = max(top_title, signals[i, bm25.TITLE_SCORE])
        top_text = max(top_text, signals[i, bm25.TEXT_SCORE])
    for i in range(len(signals)):
        title, text = signals[i, bm25.TITLE_SCORE], signals[i, bm25.TEXT_SCORE]
        lexical[i], log_title[i], log_text[i] = signals[i, SCORE], log1p(title), log1p(text)
        title_share[i], text_share[i] = title / top_title, text / top_text


@kernel
def fill(signals: Floats, out: Floats) -> None:
    _fill_scores(signals, out[: len(_SCORES)])
    query_in_title, query_in_text, title_in_query, best, exact, covered = out[len(_SCORES) :]
    top = 0.0
    for i in range(len(signals)):
        query_in_title[i] = signals[i, bm25.QUERY_IN_TITLE]
        query_in_text[i] = signals[i, bm25.QUERY_IN_TEXT]
        title_in_query[i], top = signals[i, bm25.TITLE_IN_QUERY], max(top, query_in_title[i])
        exact[i], covered[i] = signals[i, bm25.EXACT], signals[i, bm25.COVERED]
    best.fill(top)


GROUP = Group(
    _NAMES,
    lambda c, out: fill(c.signals["lexical"], out),
    {"lexical": 8.0, "exact title": 4.0},
    "lexical",
)
