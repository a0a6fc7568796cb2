import string

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from solar_stream.analysis import terms
from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.kernels import tokens

ENGLISH = analyzer_for("en")
PLAIN = st.text(string.ascii_letters, min_size=1, max_size=18)
TOKENS = st.lists(PLAIN | st.text("aZ@`{[.,('-7é\n", max_size=6), max_size=12)


def suspects(text, wanted):
    return tokens.suspects(text, np.array(sorted(wanted), np.uint64))


@given(TOKENS, st.data())
def test_no_token_with_a_wanted_term_is_left_out(found, data):
    chosen = [token for token in found if data.draw(st.booleans())]
    wanted = {term for token in chosen for term in terms.of_token(ENGLISH, token)}
    assert set(chosen) <= set(suspects(" ".join(found), wanted)) <= {*found, ""}


def test_plain_words_that_are_not_wanted_are_left_out():
    wanted = map(terms.text_word, ["tea", "breakfasts"])
    found = suspects("Black (Tea), for breakfasts: teas, café 50g or XL.", wanted)
    assert found == ["(Tea),", "breakfasts:", "café", "50g", "XL.", ""]
