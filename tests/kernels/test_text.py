"""The kernels that handle text give what Python and its libraries give."""

from concurrent.futures import ThreadPoolExecutor

import mmh3
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.analysis.languages import LANGUAGES
from solar_stream.kernels import asking, endings, memo, murmur, strings
from solar_stream.kernels.strings import of


def read(text):
    return text.tobytes().decode(strings.CODEC)


@given(st.text())
def test_utf_8_both_ways(text):
    encoded = strings.encoded(of(text))
    assert encoded.tobytes() == text.encode()
    assert read(strings.decoded(encoded.ctypes.data, len(encoded))) == text


@given(st.binary(max_size=70), st.integers(0, 3))
def test_the_hashes_are_those_of_mmh3(data, seed):
    given = np.frombuffer(bytearray(data), np.uint8), np.uint64(seed)
    assert murmur.wide(*given) == mmh3.mmh3_x64_128_utupledigest(data, seed)[0]
    assert murmur.narrow(*given) == mmh3.hash(data, seed, False)


@given(st.text("abя", max_size=7), st.text("abя", max_size=7), st.integers(0, 3))
def test_edits_are_those_of_rapidfuzz(first, second, most):
    found = strings.edits(of(first), of(second), most, np.empty((3, 8), np.int64))
    assert min(found, most + 1) == OSA.distance(first, second, score_cutoff=most)


@pytest.mark.parametrize("code", [code for code in LANGUAGES if LANGUAGES[code].plurals])
def test_endings_change_as_the_regular_expressions_say(code):
    rules = LANGUAGES[code].plurals
    named = "".join(char if char.isalpha() else " " for rule in rules for char in " ".join(rule))
    pieces = ["", "7", "é", *sorted({*named.split(), *named.replace(" ", "")})]
    ends = sorted({ending + more for _, ending, _ in rules for more in ("", "s")})
    words = [a + b + c for a in ("", "k", "ko", "koß") for b in pieces for c in ends]
    table, singular = endings.table(rules), analyzer_for(code).singular
    found = [read(endings.applied(table.ctypes.data, of(word))) for word in words]
    assert found == [*map(singular, words)] != words


def test_a_memo_gives_no_answer_that_is_half_written_or_too_long():
    kept, question = memo.new(), of("why")
    memo.put(kept.ctypes.data, question, of("because"))
    answer, known = memo.get(kept.ctypes.data, question)
    assert (read(answer), known) == ("because", True)
    kept[np.flatnonzero(kept)[-1]] += 1
    assert not memo.get(kept.ctypes.data, question)[1]
    for asked, said in (("why", "so " * 30), ("why " * 30, "")):
        memo.put(kept.ctypes.data, of(asked), of(said))
        assert not memo.get(kept.ctypes.data, of(asked))[1]


def test_a_kernel_asks_python_from_any_thread():
    shout, texts = (lambda text: text.upper()), ["", "straße", "😀\0я"] * 200
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(lambda text: read(asking.ask(id(shout), of(text))), texts)
        assert [*answers] == [*map(str.upper, texts)]
